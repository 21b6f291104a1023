import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { inspectDataDir } from "../../src/etcd/data-dir/inspect.ts";
import { decides } from "../support/agents.ts";
import { muster } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { alsoWhenWide, testWith } from "../support/programs.ts";
import { folderStore, recoverable, revisionOf } from "../support/recovery.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.4", "etcd-3.7");
const slow = { timeout: 300_000 };

test.for([["3.4", []], ...alsoWhenWide(["3.7", []]), ["3.7", ["--user", "root:secret"]]])(
  "on %s a running learner does not block a recovery, with flags %j",
  slow,
  async ([version, flags]) => {
    const scene = await recoverable(version, { size: 1, spares: 1, flags });
    const [n1, n2] = scene.nodes;
    await n1.ctlEventually("put", "k/1", "1");
    if (flags.length > 0)
      for (const words of ["user add root:secret", "auth enable"])
        await n1.ctl(...words.split(" "));
    for (const node of scene.nodes) node.ctlFlags = flags;
    await scene.addLastingLearner(n2);
    await n2.process.logged(/ready to serve client requests/);
    expect((await scene.recover("--yes")).stderr).toContain("has a leader");
    await n1.kill();
    expect(await scene.mustRecover("--yes")).toContain("the data dir of n2");
    await scene.expectRecovered([n2], ["k/1"]);
  },
);

test("a survivor that resets connections as it stops does not end the recovery", slow, async () => {
  const scene = await recoverable("3.7", { size: 2, spares: 0 });
  const [n1, n2] = scene.nodes;
  await n1.ctlEventually("put", "k/1", "1");
  await scene.kill(n1, n2);
  const stopping = createServer((socket) => socket.once("data", () => socket.resetAndDestroy()));
  await once(stopping.listen(Number(new URL(n2.clientUrl).port), "127.0.0.1"), "listening");
  onTestFinished(() => void stopping.close());
  const nodes = await Promise.all(
    scene.nodes.map(async ({ name, peerUrl, dataDir }) => {
      const { wal } = await inspectDataDir(dataDir);
      return { name, peerUrls: [peerUrl], end: { term: wal.lastTerm, index: wal.lastIndex } };
    }),
  );
  const order = { id: "a".repeat(16), nodes, revisionFloor: 0 };
  await until(async () => (await scene.token.order("recovery", order)).status === 200);
  const recovery = async () => (await scene.token.show()).recovery;
  scene.run(n1);
  await until(async () => (await recovery()).failure ?? (await recovery()).nodes[0].hasStopped);
  expect((await recovery()).failure).toBeUndefined();
  await once(stopping.close(), "close");
  scene.run(n2);
  await until(async () => (await recovery()).state === "done");
  await scene.expectRecovered([n1, n2], ["k/1"]);
});

test(
  "a restored service refuses to pass over the snapshots of a recovery that it has forgotten",
  slow,
  async () => {
    const scene = await recoverable("3.7", { size: 1, spares: 2, store: folderStore() });
    const { service, nodes } = scene;
    const [n1, n2, n3] = nodes;
    await n1.ctlEventually("put", "k/1", "1");
    await scene.snapshot("save");
    const backup = join(scratchDir(), "backup");
    expect((await muster(["backup", backup, "--db", service.db])).code).toBe(0);
    await n1.kill();
    scene.run(n2);
    await decides(n2, "no-quorum");
    await scene.mustRecover("--yes");
    await n2.ctlEventually("put", "k/2", "2");
    const { name } = await scene.snapshot("save");
    await n2.ctlEventually("put", "k/3", "lost");
    const revision = await revisionOf(n2);
    await Promise.all([n2.kill(), service.process.stop()]);
    service.db = join(scratchDir(), "restored.db");
    expect((await muster(["restore", backup, "--db", service.db])).code).toBe(0);
    await service.start();
    scene.run(n3);
    await decides(n3, "no-quorum");
    expect(await scene.recover("--yes")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`--from ${name}`),
    });
    await scene.mustRecover("--yes", "--from", name);
    await scene.expectRecovered([n3], ["k/1", "k/2"]);
    expect(await revisionOf(n3)).toBeGreaterThan(revision);
  },
);
