import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, onTestFinished } from "vitest";
import { newSecret } from "../../src/secret/secret.ts";
import { decides, etcdPidOf, startAgent } from "../support/agents.ts";
import { etcdNodes } from "../support/etcd.ts";
import { serve } from "../support/muster.ts";
import { ask, expectReadiness } from "../support/probes.ts";
import { testWith, versionsOr } from "../support/programs.ts";
import { freePort } from "../support/scratch.ts";

async function probedNodes(version, size, count) {
  const service = await serve();
  const token = await service.newToken(size);
  const nodes = await etcdNodes(version, count, { scheme: "https" });
  const env = { MUSTER_SECRET: newSecret() };
  for (const node of nodes) Object.assign(node, { env, probePort: await freePort() });
  const run = (node, port = node.probePort) =>
    startAgent(node, token.url, ["--dead-after", "5m", "--probe-addr", `127.0.0.1:${port}`]);
  return { service, nodes, run };
}

for (const version of versionsOr("3.6"))
  testWith(`etcd-${version}`)(
    `on ${version}, only a voter that serves now is ready, and every agent is alive`,
    async () => {
      const { service, nodes, run } = await probedNodes(version, 2, 3);
      const [first, second, standby] = nodes;
      run(first);
      await expectReadiness(first, "503 etcd is not running (wait for founders)");
      run(second);
      for (const node of [first, second]) await expectReadiness(node, "200 ok");
      run(standby);
      await expectReadiness(standby, "503 the node is a standby");
      const head = await fetch(`http://127.0.0.1:${first.probePort}/readyz?verbose`, {
        method: "HEAD",
      });
      expect([head.status, await head.text()]).toEqual([200, ""]);
      expect(await ask(first, "/")).toMatch(/^404/);

      // One is frozen and the other has lost its quorum, well before their next turns.
      await service.process.stop();
      const pid = etcdPidOf(second);
      process.kill(pid, "SIGSTOP");
      await Promise.all(
        [first, second].map((node) => expectReadiness(node, "503 etcd answers no read", 5000)),
      ).finally(() => process.kill(pid, "SIGCONT"));
      for (const node of [first, second]) await expectReadiness(node, "200 ok");

      const idle = connect(standby.probePort, "127.0.0.1").on("error", () => {});
      await once(idle, "connect");
      idle.write("GET /livez HTTP/1.1\r\n");
      const start = performance.now();
      await standby.process.stop();
      expect(performance.now() - start).toBeLessThan(4000);
    },
  );

testWith("etcd-3.6")("a taken probe port stops a new node, and not a member", async () => {
  const { nodes, run } = await probedNodes("3.6", 1, 1);
  const [node] = nodes;
  const rival = createServer().listen(node.probePort, "127.0.0.1");
  onTestFinished(() => void rival.close());
  const refused = run(node);
  await refused.logged(/cannot listen for probes at 127.0.0.1:\d+: .*already in use/);
  expect(await refused.exited).toBe(2);
  const clashing = run(node, new URL(node.peerUrl).port);
  await clashing.logged(/etcd listens at .*: give --probe-addr another port/);
  expect(await clashing.exited).toBe(2);

  run(node, await freePort());
  await decides(node, "supervise");
  await node.process.stop();
  run(node);
  await decides(node, "supervise");
  rival.close();
  await expectReadiness(node, "200 ok");
});
