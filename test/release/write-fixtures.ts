import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { adminKey, apiAs, call, newTeam, newToken, tokenAt } from "../support/client.ts";
import { emptyDatabase, ownPostgres } from "../support/database.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { serve } from "../support/muster.ts";
import { output, until } from "../support/processes.ts";
import { pathOf } from "../support/programs.ts";
import { released, releasedCli } from "../support/release.ts";

// Has the last release write its databases and backups, once: it refuses a folder that exists.
//   npx vitest run --config test/release/vitest.config.ts

const folder = join(import.meta.dirname, `../fixtures/release-${released}`);

async function succeed(request) {
  const { status, text } = await request;
  expect(status, text).toBeLessThan(300);
}

/** Teams, names and labels, and clusters with pulses, marks, a drain, a stray, answers and recoveries. */
async function addFleet(origin, tokens) {
  const team = await newTeam(origin, "Payments");
  await newTeam(origin, "gone");
  await succeed(apiAs(origin, adminKey).send("DELETE", "/keys/gone"));
  tokens.renamed = await team.make({ name: "Ledger", labels: { env: "live" } });
  tokens.named = await tokens.renamed.rotate();
  await succeed(tokens.complete.order("read-url"));
  await succeed(tokens.complete.order("edit", { labels: { env: "test" } }));

  const cluster = await madeUpCluster(tokens.named, ["x", "y", "z"]);
  const beatAt = (index, knownStamp?) =>
    cluster.beat("x", {
      knownStamp,
      mark: { term: 2, index, secret: "s".repeat(16) },
      snapshots: { last: { at: 1e12, revision: 7 } },
    });
  await succeed(tokens.named.order("drain", { name: "z", duration: 600_000 }));
  await cluster.beat("w", { clusterId: "f00", cluster: undefined });
  await succeed(tokens.named.order("inquiries/holdings"));
  await beatAt(10);
  // This one is a pulse, so only the pulses have its mark.
  await beatAt(20, (await beatAt(11)).stamp);

  tokens.recovered = await newToken(origin, 1);
  const lost = await madeUpCluster(tokens.recovered, ["r"]);
  await lost.beat("r", { isServing: false, cluster: undefined });
  const [id, node] = ["a".repeat(16), { name: "r", peerUrls: ["http://r.example:2380"] }];
  await succeed(tokens.recovered.order("recovery", { id, nodes: [node], revisionFloor: 0 }));
  for (const step of ["stopped", "restored"])
    await succeed(tokens.recovered.order("recovery/reports", { ...node, id, step }));
  return team.key;
}

/** A token in every state, and with every kind of history. */
async function makeTokens(db, command) {
  const hasty = await serve(["--minage", "1s", "--gcfreq", "100ms"], { db, command });
  const expired = await hasty.newToken();
  await expired.register("gone");
  await until(() => hasty.process.log.includes('"expired"'));
  await hasty.process.stop();

  const service = await serve([], { db, command });
  const { origin } = service;
  const tokens = { expired };
  for (const name of ["unused", "forming", "complete", "rotated", "reset", "adopted", "agents"])
    tokens[name] = await newToken(origin);
  await tokens.forming.fill("waiter", "mistake");
  await succeed(tokens.forming.remove("mistake"));
  await tokens.complete.fill("one", "two", "three", "late");
  await succeed(tokens.complete.order("pin"));
  await succeed(tokens.complete.order("resize", { size: 5 }));
  await tokens.rotated.fill("old1", "old2", "old3");
  tokens.successor = await tokens.rotated.rotate();
  await tokens.reset.fill("first1", "first2", "first3");
  await succeed(tokens.reset.order("reset", { force: true }));
  await tokens.reset.register("second");

  const cluster = await madeUpCluster(tokens.agents);
  await cluster.standBy("spare");
  await succeed(tokens.agents.order("lease", { holder: "a", duration: 30_000 }));
  await succeed(tokens.agents.order("leave", { name: "d", peerUrls: ["http://d.example:2380"] }));
  const members = [cluster.memberOf("foundling")];
  await succeed(tokens.adopted.order("adopt", { clusterId: "abc123", members, raftIndex: 9 }));

  const url = `${origin}/v2/keys/discovery/prod`;
  const made = await call(`${url}/_config/size`, { method: "PUT", form: { value: "3" } });
  tokens.chosen = tokenAt(url, made.headers.get("x-muster-key"));
  await tokens.chosen.register("picked");
  const teamKey = await addFleet(origin, tokens);
  return { service, tokens, teamKey };
}

async function record(db, command) {
  const { service, tokens, teamKey } = await makeTokens(db, command);
  await service.process.stop();
  const { origin, process } = await serve(
    ["--host", "http://discovery.example", "--grpc-host", "discovery.example:8088"],
    { db, command },
  );
  const answers = {};
  const at = Date.now();
  for (const token of Object.values(tokens))
    for (const url of [token.url, token.api, `${token.api}/timeline`]) {
      const path = new URL(url).pathname;
      const { status, body } = await call(origin + path);
      answers[path] = { status, body };
    }
  const { counts } = (await call(`${origin}/api/v1/tokens`, { key: adminKey })).body;
  const audit = (await call(`${origin}/api/v1/audit?limit=200`, { key: adminKey })).body;
  const keys = (await call(`${origin}/api/v1/keys`, { key: adminKey })).body;
  await process.stop();
  const kept = Object.entries(tokens).map(([role, { url, key }]) => [
    role,
    { path: new URL(url).pathname, key },
  ]);
  return { at, counts, audit, keys, teamKey, tokens: Object.fromEntries(kept), answers };
}

test("the release writes its databases and backups", async () => {
  mkdirSync(folder);
  const cli = await releasedCli();
  const databases = { sqlite: await emptyDatabase("sqlite"), postgres: (await ownPostgres()).url };
  for (const [kind, db] of Object.entries(databases)) {
    const recorded = await record(db, [process.execPath, cli]);
    writeFileSync(join(folder, `${kind}.json`), `${JSON.stringify(recorded)}\n`);
    await output(process.execPath, [cli, "backup", join(folder, `${kind}.backup`), "--db", db]);
  }
  copyFileSync(databases.sqlite, join(folder, "sqlite.db"));
  const pgDump = join(dirname(pathOf("postgres")), "pg_dump");
  await output(pgDump, [
    "--inserts",
    "--no-owner",
    "-f",
    join(folder, "postgres.sql"),
    databases.postgres,
  ]);
});
