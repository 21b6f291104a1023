import { rmSync } from "node:fs";
import { expect } from "vitest";
import { newSecret } from "../../src/secret/secret.ts";
import { startAgent } from "../support/agents.ts";
import { etcdNodes } from "../support/etcd.ts";
import { status } from "../support/health.ts";
import { muster, serve } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { recoverable } from "../support/recovery.ts";
import { freePort } from "../support/scratch.ts";
import { sampleStart } from "../support/starts.ts";

const slow = { timeout: 240_000 };
const byDefault = ["--dead-after", "5m"];

for (const version of ["3.4", "3.7"])
  testWith(`etcd-${version}`)(
    `${version}: no alarm in a founding with a secret, nor after a reset or a rotation`,
    slow,
    async () => {
      const service = await serve();
      const first = await service.newToken(3);
      const nodes = await etcdNodes(version, 3, { scheme: "https" });
      const env = { MUSTER_SECRET: newSecret() };
      const found = async (token) => {
        const samples = sampleStart(service, token, { withCommands: false });
        for (const node of nodes) startAgent(Object.assign(node, { env }), token.url, byDefault);
        await samples.end();
        expect([...samples.states]).toContain("starting");
        await Promise.all(nodes.map((node) => node.kill()));
        for (const { dataDir } of nodes) rmSync(dataDir, { recursive: true });
      };
      await found(first);
      await first.order("reset", { force: true });
      await found(first);
      await found(await first.rotate("?force=true"));
    },
  );

for (const agents of [0, 1, 2])
  testWith("etcd-3.5")(
    `no alarm in a founding with ${agents} of 3 under agents`,
    slow,
    async () => {
      const service = await serve();
      const token = await service.newToken(3);
      const nodes = await etcdNodes("3.5", 3);
      const samples = sampleStart(service, token);
      const ended = samples.end();
      for (const node of nodes.slice(0, agents)) startAgent(node, token.url, byDefault);
      for (const node of nodes.slice(agents)) node.start("--discovery", token.url);
      await ended;
    },
  );

testWith("etcd-3.6")(
  "a recovered cluster is not down while it starts and grows",
  slow,
  async () => {
    const scene = await recoverable("3.6", { flags: ["--dead-after", "30s"] });
    const { token, nodes, service } = scene;
    const { clusterId } = await token.show();
    await scene.kill(nodes[1], nodes[2]);
    scene.run(nodes[3], nodes[4]);
    await scene.heard(nodes[3], nodes[4]);
    await until(async () => (await token.show()).health.status === "down", "the outage");
    const recovered = scene.mustRecover("--yes");
    await until(async () => (await token.show()).clusterId !== clusterId, "the new life");
    const seen = new Set();
    await until(
      async () => {
        const { status, problems } = (await token.show()).health;
        for (const each of [status, ...problems.map(({ code }) => code)]) seen.add(each);
        return status === "healthy";
      },
      "health",
      90_000,
    );
    await recovered;
    expect([...seen].filter((each) => /^(down|no-quorum|member-)/.test(each))).toEqual([]);
    await sampleStart(service, token).end();
  },
);

testWith("etcd-3.6")("founders that cannot reach each other are told in time", slow, async () => {
  const token = await (await serve()).newToken(3);
  for (const node of await etcdNodes("3.6", 3))
    startAgent(node, token.url, [], ["--listen-peer-urls", `http://127.0.0.1:${await freePort()}`]);
  const seen = new Set();
  await until(async () => {
    const { status } = (await token.show()).health;
    return seen.add(status).has("down");
  }, "the verdict");
  expect(Date.now() - Date.parse((await token.show()).completedAt)).toBeLessThan(25_000);
  expect(seen).not.toContain("healthy");
  const { code, problems } = await status(token.url);
  expect([code, problems[0].next]).toEqual([1, 'muster doctor "$URL"']);
  expect(problems[0].message).toMatch(/^The cluster has not come up(?!.*recover)/);
  expect((await muster(["doctor", token.url])).code).toBe(1);
});

testWith("etcd-3.6")("a failed founding is not starting again after a reset", slow, async () => {
  const token = await (await serve()).newToken(2);
  const [lost, left] = await etcdNodes("3.6", 2);
  const hasRegistered = () =>
    until(async () => (await token.show()).members.length === 1, "one registration");
  startAgent(lost, token.url, byDefault);
  await hasRegistered();
  await lost.kill();
  startAgent(left, token.url, byDefault);
  await left.process.logged(/has no leader yet/);
  await token.order("reset", { force: true });
  startAgent(lost, token.url, byDefault);
  await hasRegistered();
  const { code, stdout } = await muster(["doctor", token.url]);
  expect([code, stdout]).toEqual([1, expect.not.stringContaining("is starting")]);
});
