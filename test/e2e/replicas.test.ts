import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { withClient } from "../../src/store/postgres/pool.ts";
import { call, newToken } from "../support/client.ts";
import { emptyDatabase, ownPostgres } from "../support/database.ts";
import { etcdNodes, expectFormed } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { startNginx } from "../support/nginx.ts";
import { output, until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { freePort, scratchDir } from "../support/scratch.ts";

/** Starts a node again whenever it fails, as systemd would. The kill at the end of the test is no failure. */
function keepRunning(node, flags, startsLeft = 40) {
  node.start(...flags).exited.then(async (ending) => {
    if (typeof ending !== "number" || startsLeft === 0) return;
    await sleep(200);
    keepRunning(node, flags, startsLeft - 1);
  });
}

const faults = {
  async "the replica that they wait on is killed"({ replicas }, startLast) {
    const counts = await Promise.all(replicas.map((replica) => replica.openWatches()));
    await replicas[counts[0] > 0 ? 0 : 1].process.kill();
    startLast();
  },
  async "PostgreSQL restarts"({ postgres, replicas }, startLast) {
    await postgres.stop();
    startLast();
    expect((await call(`${replicas[0].origin}/health`)).status).toBe(503);
    await sleep(3000);
    await postgres.start();
  },
};

testWith("etcd-3.5", "nginx", "postgres").each(Object.keys(faults))(
  "nodes form a cluster through nginx and two replicas while %s",
  async (fault) => {
    const postgres = await ownPostgres();
    const replicas = [await serve([], { db: postgres.url }), await serve([], { db: postgres.url })];
    const token = await newToken((await startNginx(replicas.map(({ port }) => port))).origin);
    const nodes = await etcdNodes("3.5", 3);
    const run = (node) => keepRunning(node, ["--discovery", token.url]);
    nodes.slice(0, 2).forEach(run);
    await until(
      async () => (await replicas[0].openWatches()) + (await replicas[1].openWatches()) === 2,
      "two waiters",
    );
    await faults[fault]({ postgres, replicas }, () => run(nodes[2]));
    await expectFormed(token, nodes);
  },
);

testWith("postgres")("replicas share the admin key that the first one made", async () => {
  const db = await emptyDatabase("postgres");
  const homes = [scratchDir(), scratchDir()];
  await serve(["--private"], { db, env: {}, cwd: homes[0] });
  const second = await serve(["--private"], { db, env: {}, cwd: homes[1] });
  const key = readFileSync(join(homes[0], "data/admin.key"), "utf8").trim();
  expect([
    (await call(`${second.origin}/new`, { key })).status,
    existsSync(join(homes[1], "data")),
  ]).toEqual([200, false]);
  expect(await second.process.stop()).toBe(0);
});

testWith("postgres")(
  "a database that cannot be reached is a plain error, without its password",
  async () => {
    const { code, stderr } = await muster([
      "serve",
      "--db",
      `postgres://muster:hunter2@127.0.0.1:${await freePort()}/muster`,
    ]);
    expect([code, stderr.includes("hunter2"), stderr]).toEqual([
      1,
      false,
      expect.stringContaining("ECONNREFUSED"),
    ]);
  },
);

testWith("postgres")(
  "a database that hangs piles up no connections, and does not keep a replica from stopping",
  async () => {
    const postgres = await ownPostgres();
    const replica = await serve([], { db: postgres.url });
    const token = await replica.newToken();
    await withClient(postgres.url, async (client) => {
      await client.query("BEGIN; LOCK muster_tokens");
      expect((await call(token.url)).status).toBe(503);
      // Background work has statements of its own, whose time may not be up yet.
      const { rows } = await client.query(
        "SELECT query FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%WHERE name = $1'",
      );
      expect(rows).toEqual([]);
    });
    const pid = Number.parseInt(readFileSync(postgres.pidFile, "utf8"), 10);
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8")
      .trim()
      .split(" ")
      .map(Number);
    const signalAll = (signal) =>
      output("sh", ["-c", `kill -${signal} ${[pid, ...children].join(" ")}; true`]);
    await signalAll("STOP");
    const ending = await Promise.race([replica.process.stop(), sleep(15_000)]);
    await signalAll("CONT");
    expect(ending).toBe(0);
  },
);
