import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { issue } from "../../src/secret/issue.ts";
import { newSecret } from "../../src/secret/secret.ts";
import { etcdPidOf, rosterIs, startAgent } from "../support/agents.ts";
import { etcdNodes } from "../support/etcd.ts";
import { fetchApplication } from "../support/fetch-programs.ts";
import { grpcClient } from "../support/grpc.ts";
import { muster, serve } from "../support/muster.ts";
import { ask, expectReadiness } from "../support/probes.ts";
import { output, start, until } from "../support/processes.ts";
import { testWith, versionsOr } from "../support/programs.ts";
import { freePort, scratchDir } from "../support/scratch.ts";

// No node has this address, so only `--san` makes its certificates fit.
const front = "127.0.0.77";

async function startBalancer(nodes) {
  const [port, file] = [await freePort(), join(scratchDir(), "haproxy.cfg")];
  const servers = nodes.map(
    ({ name, clientUrl, probePort }) =>
      `  server ${name} ${new URL(clientUrl).host} port ${probePort}\n`,
  );
  writeFileSync(
    file,
    `listen etcd
  bind ${front}:${port}
  mode tcp
  timeout connect 2s
  timeout check 2s
  timeout client 24h
  timeout server 24h
  option redispatch
  option httpchk GET /readyz
  default-server check inter 1s fall 2 rise 1 on-marked-down shutdown-sessions
${servers.join("")}`,
  );
  const path = fetchApplication("haproxy");
  const LD_LIBRARY_PATH = join(dirname(path), "../lib/x86_64-linux-gnu");
  return { port, process: start(path, ["-db", "-f", file], { env: { LD_LIBRARY_PATH } }) };
}

/** Every answer that a node gives from now on. */
function recordAnswers(node, path) {
  const answers = new Set();
  const timer = setInterval(async () => answers.add(await ask(node, path)), 50);
  onTestFinished(() => clearInterval(timer));
  return answers;
}

async function probedCluster(version, count, flags, etcdFlags = []) {
  const service = await serve();
  const token = await service.newToken(3);
  const nodes = await etcdNodes(version, count, { scheme: "https" });
  const env = { MUSTER_SECRET: newSecret(), DISC_KEY: token.key };
  const folder = scratchDir();
  expect((await muster(["cert", "root", "--user", "root", "--out", folder], { env })).code).toBe(0);
  const ctlFlags = Object.entries({ cacert: "ca.crt", cert: "root.crt", key: "root.key" }).map(
    ([flag, name]) => `--${flag}=${join(folder, name)}`,
  );
  for (const node of nodes) Object.assign(node, { env, ctlFlags, probePort: await freePort() });
  const run = (node) =>
    startAgent(
      node,
      token.url,
      ["--probe-addr", `127.0.0.1:${node.probePort}`, ...flags],
      etcdFlags,
    );
  nodes.slice(0, 3).forEach(run);
  await rosterIs(token, nodes.slice(0, 3));
  for (const node of nodes.slice(0, 3)) await expectReadiness(node, "200 ok");
  const command = async (verb, node) =>
    expect(await muster([verb, token.url, "--name", node.name], { env })).toMatchObject({
      code: 0,
    });
  const tls = await issue([env.MUSTER_SECRET], {
    ...{ side: "client", holder: "test", endsAt: new Date("2100") },
  });
  return { service, token, nodes, run, command, tls };
}

for (const version of versionsOr("3.6"))
  testWith(`etcd-${version}`)(
    `on ${version}, HAProxy keeps its clients on the members that serve`,
    { timeout: 400_000 },
    async ({ annotate }) => {
      const flags = ["--dead-after", "5m", "--san", front];
      const { service, token, nodes, run, command, tls } = await probedCluster(version, 4, flags);
      const [first, second, third, standby] = nodes;
      run(standby);
      await expectReadiness(standby, "standby");
      const liveness = [second, third, standby].map((node) => recordAnswers(node, "/livez"));
      const balancer = await startBalancer(nodes);
      const address = `${front}:${balancer.port}`;
      await balancer.process.logged(/etcd\/n4 is DOWN.*503/);
      const [etcdctl, , options] = first.ctlArgs([]);
      const words = [`--endpoints=https://${address}`, ...first.ctlFlags, "put", "key", "1"];
      expect(await output(etcdctl, words, options)).toBe("OK\n");

      // Each has a connection of its own, so every member has one.
      const writers = [0, 1, 2].map(() => ({
        client: grpcClient(address, 1000, tls),
        wroteAt: performance.now(),
      }));
      let [longest, isDone] = [0, false];
      const writing = writers.map(async (writer) => {
        for (; !isDone; await sleep(50)) {
          if (!(await writer.client.put("key", "1")).header) continue;
          longest = Math.max(longest, performance.now() - writer.wroteAt);
          writer.wroteAt = performance.now();
        }
      });
      onTestFinished(() => {
        isDone = true;
      });
      const allWrite = (since = performance.now()) =>
        until(() => writers.every(({ wroteAt }) => wroteAt > since + 3000), "every writer");
      const through = async (what, step) => {
        await allWrite();
        longest = 0;
        await step();
        await allWrite();
        await annotate(`${what}: the longest pause was ${Math.round(longest)} ms`);
        expect(longest).toBeLessThan(12_000);
      };

      for (const node of [first, second, third])
        await through(`${node.name} is frozen`, async () => {
          const pid = etcdPidOf(node);
          process.kill(pid, "SIGSTOP");
          await expectReadiness(node, "503", 5000);
          await allWrite();
          process.kill(pid, "SIGCONT");
          await expectReadiness(node, "200 ok");
        });
      await through("a crash", async () => {
        process.kill(etcdPidOf(second), "SIGKILL");
        await expectReadiness(second, "503", 2000);
        await expectReadiness(second, "200 ok");
      });
      await through("a drain and a restart", async () => {
        await command("drain", first);
        await expectReadiness(first, "503 the member is drained", 15_000);
        await first.process.stop();
        run(first);
        await expectReadiness(first, "200 ok");
      });
      const joining = recordAnswers(standby, "/readyz");
      await through("a leave", async () => {
        await command("leave", first);
        await rosterIs(token, [second, third, standby]);
        await expectReadiness(standby, "200 ok");
      });
      await annotate(`the joiner said: ${[...joining].join("; ")}`);
      const withoutService = recordAnswers(third, "/readyz");
      await through("no service", () => service.process.stop().then(() => sleep(12_000)));
      expect([...withoutService]).toEqual(["200 ok"]);
      expect(liveness.flatMap((answers) => [...answers])).toEqual(Array(3).fill("200 ok"));
      isDone = true;
      await Promise.all(writing);
    },
  );

for (const version of versionsOr("3.4", "3.7"))
  testWith(`etcd-${version}`)(
    `on ${version}, a member is not ready while it is defragmented or without quorum, also with users, and lives through a recovery`,
    { timeout: 240_000 },
    async () => {
      const quota = [`--quota-backend-bytes=${16 * 1024 ** 2}`];
      const { token, nodes, tls } = await probedCluster(version, 3, ["--dead-after", "10s"], quota);
      const [first, second, third] = nodes;
      const answers = recordAnswers(first, "/readyz");
      const client = grpcClient(new URL(second.clientUrl).host, 5000, tls);
      let revision = 0;
      for (let count = 0; count < 160; count++)
        revision = (await client.put("key", randomBytes(50_000))).header?.revision ?? revision;
      await second.ctlEventually("compact", revision, "--physical");
      // 3.4 counts what that has freed only after the next write.
      await second.ctlEventually("put", "key", "");
      await until(() => answers.has("503 the member is being defragmented"), "its turn", 120_000);

      for (const words of ["user add root:pw", "user grant-role root root", "auth enable"])
        await second.ctlEventually(...words.split(" "));
      for (const node of nodes) await node.process.logged(/defragmented its db/);
      await sleep(1000);
      for (const node of nodes) await expectReadiness(node, "200 ok");
      await Promise.all([second, third].map((node) => node.process.kill()));
      await expectReadiness(first, "503 etcd answers no read", 5000);

      const liveness = recordAnswers(first, "/livez");
      const recover = () => muster(["recover", token.url, "--yes"], { env: first.env });
      await expect.poll(recover, { interval: 2000, timeout: 90_000 }).toMatchObject({ code: 0 });
      await expectReadiness(first, "200 ok");
      expect([...liveness]).toEqual(["200 ok"]);
    },
  );
