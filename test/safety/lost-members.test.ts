import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { decides } from "../support/agents.ts";
import { emptyDatabase } from "../support/database.ts";
import { muster } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";
import { recoverable } from "../support/recovery.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.4", "etcd-3.7");
const slow = { timeout: 300_000 };
const waits = (node) => node.process.logged(/"wait".*seems to have taken the place/);

/** n1 alone is the successor of a cluster that has lost n2 and n3, and the service is down. */
async function recoveredWithoutService(version) {
  const scene = await recoverable(version, { spares: 0 });
  const [n1, ...lost] = scene.nodes;
  await n1.ctlEventually("put", "k/1", "1");
  await scene.kill(...lost);
  await decides(n1, "no-quorum");
  await scene.mustRecover("--yes");
  await scene.service.process.kill();
  return scene;
}

async function expectNoWrites(nodes) {
  await sleep(2000);
  const puts = await Promise.all(nodes.map((node) => node.tryCtl("put", "k/lost", "1")));
  expect(puts.filter(({ code }) => code === 0)).toEqual([]);
}

test("lost members that see their successor wait, also once it is out of sight", slow, async () => {
  const scene = await recoveredWithoutService("3.4");
  const [n1, ...lost] = scene.nodes;
  scene.run(...lost);
  await Promise.all(lost.map((node) => node.process.logged(/"decision"/)));
  await expectNoWrites(lost);
  await Promise.all(lost.map(waits));

  await scene.kill(n1, ...lost);
  scene.run(...lost);
  await Promise.all(lost.map(waits));

  await scene.service.start();
  scene.run(n1);
  for (const node of lost) expect(await node.process.exited).toBe(1);
  await scene.expectRecovered([n1], ["k/1"]);
});

test("lost members that started before their successor stop when it shows", slow, async () => {
  const scene = await recoveredWithoutService("3.7");
  const [n1, ...lost] = scene.nodes;
  await n1.kill();
  scene.run(...lost);
  await Promise.all(lost.map((node) => decides(node, "supervise")));
  scene.run(n1);
  await Promise.all(lost.map(waits));
  await expectNoWrites(lost);
  expect(await n1.keys("k/")).toEqual(["k/1"]);
});

test(
  "lost members wait for as long as a restored service has not heard their successor",
  slow,
  async () => {
    // It holds no key and cannot raise its revision, so only its log tells of the recovery.
    const scene = await recoverable("3.4", { spares: 0 });
    const {
      service,
      nodes: [n1, ...lost],
    } = scene;
    const backup = join(scratchDir(), "backup.db");
    expect((await muster(["backup", backup, "--db", service.db])).code).toBe(0);
    await scene.kill(...lost);
    await decides(n1, "no-quorum");
    await scene.mustRecover("--yes");

    process.kill(n1.process.pid, "SIGSTOP");
    await service.process.kill();
    service.db = await emptyDatabase();
    expect((await muster(["restore", backup, "--db", service.db])).code).toBe(0);
    await service.start();
    scene.run(...lost);
    await Promise.all(lost.map((node) => node.process.logged(/"decision"/)));
    // Past --dead-after, and an election.
    await sleep(5000);
    await expectNoWrites(lost);
    await Promise.all(lost.map(waits));

    process.kill(n1.process.pid, "SIGCONT");
    for (const node of lost) expect(await node.process.exited).toBe(1);
    await scene.expectRecovered([n1], []);
  },
);

test("a fellow member that booted alone holds nobody up", slow, async () => {
  const scene = await recoverable("3.7", { spares: 0 });
  const [n1, ...rest] = scene.nodes;
  await n1.ctlEventually("put", "k/1", "1");
  await Promise.all([scene.kill(...scene.nodes), scene.service.process.kill()]);
  for (const [flags, isWritten] of [
    [["--initial-cluster-token", "its-own"], true],
    [[], false],
  ]) {
    rmSync(n1.dataDir, { recursive: true });
    n1.start(...flags);
    await n1.ctlEventually(...(isWritten ? ["put", "stray", "1"] : ["get", "stray"]));
    scene.run(...rest);
    await Promise.all(rest.map((node) => decides(node, "supervise")));
    expect(await rest[0].keys("k/")).toEqual(["k/1"]);
    await scene.kill(...scene.nodes);
  }
});
