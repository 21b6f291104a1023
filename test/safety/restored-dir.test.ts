import { cpSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { etcdNode, etcdNodes, expectCluster, toolOf } from "../support/etcd.ts";
import { grpcClient } from "../support/grpc.ts";
import { muster } from "../support/muster.ts";
import { doctor, envFile, follow, operatorShell } from "../support/operator.ts";
import { output, until } from "../support/processes.ts";
import { testWith, versionsOr } from "../support/programs.ts";
import { recoverable } from "../support/recovery.ts";
import { peersOf } from "../support/scenes.ts";
import { scratchDir } from "../support/scratch.ts";

// A restored dir's WAL starts at index 1, and holds none of the restored keys.

const oftenSnapshots = ["--snapshot-count", "5", "--max-snapshots", "0"];
const snapDir = (node) => join(node.dataDir, "member/snap");
const dbOf = (node) => join(snapDir(node), "db");
const snapFiles = (node) => readdirSync(snapDir(node)).filter((name) => name.endsWith(".snap"));

async function write(node, from, to) {
  const client = grpcClient(new URL(node.clientUrl).host, 5000);
  for (let key = from; key < to; key++)
    await until(async () => (await client.put(`k/${key}`, "1")).header, `key ${key}`);
}

/** A stopped cluster of one that was restored with 10 keys and took 40 more, and its db from after 15. */
async function restoredNode(version) {
  const node = await etcdNode(version, "n1");
  const [saved, oldDb] = ["saved.db", "old.db"].map((name) => join(scratchDir(), name));
  const restoreTo = (dataDir) =>
    output(
      toolOf(version, version === "3.4" ? "etcdctl" : "etcdutl"),
      [
        ...["snapshot", "restore", saved, "--name", "n1", "--data-dir", dataDir],
        ...["--initial-cluster", peersOf([node]), "--initial-advertise-peer-urls", node.peerUrl],
        ...["--initial-cluster-token", "restored"],
      ],
      { env: { ETCDCTL_API: "3" } },
    );
  node.start();
  await write(node, 0, 10);
  await node.ctl("snapshot", "save", saved);
  await node.stop();
  rmSync(node.dataDir, { recursive: true });
  await restoreTo(node.dataDir);
  node.start(...oftenSnapshots);
  await write(node, 10, 15);
  await node.ctl("snapshot", "save", oldDb);
  await write(node, 15, 50);
  await node.stop();
  return { node, oldDb, restoreTo };
}

async function judge(node) {
  const config = envFile({ NAME: node.name, INITIAL_ADVERTISE_PEER_URLS: node.peerUrl });
  return (await doctor("--offline", "--config", config, "--data-dir", node.dataDir)).nodes[0];
}

async function followDoctor(node) {
  const report = await judge(node);
  expect(report.reason).toBe("damaged-alone");
  await follow(operatorShell(node.version), report.steps, node);
  return report;
}

for (const version of versionsOr("3.4")) {
  const test = testWith(`etcd-${version}`);

  test(`a restored ${version} whose db fell behind gets every key back`, async () => {
    const { node, oldDb, restoreTo } = await restoredNode(version);
    const sound = join(scratchDir(), "sound");
    cpSync(node.dataDir, sound, { recursive: true });
    const damage = async (db) => {
      await node.stop();
      rmSync(node.dataDir, { recursive: true });
      cpSync(sound, node.dataDir, { recursive: true });
      cpSync(db, dbOf(node));
    };

    await damage(oldDb);
    await followDoctor(node);
    expect(await node.keys("k/")).toHaveLength(50);
    await node.stop();
    node.start();
    expect(await node.keys("k/")).toHaveLength(50);

    // With no db of its own, the doctor names the loss, and the way round it.
    const empty = await etcdNode(version, "empty");
    empty.start();
    await empty.keys();
    await empty.stop();
    const [, , ...later] = snapFiles({ dataDir: sound });
    await damage(dbOf(empty));
    const { explanation, steps } = await judge(node);
    expect(explanation).toContain("the keys that it was restored with are lost");
    expect(steps[0].text).toContain("the snapshot that it was restored from");
    expect(await muster(["mend", "--data-dir", node.dataDir])).toMatchObject({ code: 1 });
    await followDoctor(node);
    expect(await node.keys("k/")).toHaveLength(40);

    // That way, with the first `.snap` files purged. A joiner must get the restored keys too.
    const again = join(scratchDir(), "again");
    await restoreTo(again);
    await damage(dbOf({ dataDir: again }));
    for (const name of snapFiles(node))
      if (!later.includes(name)) rmSync(join(snapDir(node), name));
    await followDoctor(node);
    expect(await node.keys("k/")).toHaveLength(50);
    const joiner = await etcdNode(version, "n2");
    await node.ctlEventually("member", "add", "n2", "--peer-urls", joiner.peerUrl);
    joiner.start("--initial-cluster-state=existing", "--initial-cluster", peersOf([node, joiner]));
    await expectCluster([node, joiner]);
    expect(await joiner.keys("k/")).toHaveLength(50);
  }, 120_000);
}

const test = testWith("etcd-3.5");

test("a restored dir without its db is neither started nor forced", async () => {
  const { node, oldDb } = await restoredNode("3.5");
  const plan = () => muster(["plan", "restore", "--survivor", "n1", "--data-dir", node.dataDir]);
  cpSync(oldDb, dbOf(node));
  expect(await plan()).toMatchObject({ code: 1, stderr: expect.stringContaining("older than") });
  rmSync(snapDir(node), { recursive: true });
  expect(await judge(node)).toMatchObject({ verdict: "unknown", reason: "db-missing" });
  expect(await plan()).toMatchObject({ code: 1, stderr: expect.stringContaining("restored with") });
});

test("a dir that was never restored is built again from its WAL if its db is lost", async () => {
  const [node] = await etcdNodes("3.5", 1);
  node.start(...oftenSnapshots);
  await write(node, 0, 20);
  expect(await muster(["mend", "--data-dir", node.dataDir])).toMatchObject({ code: 1 });
  await node.stop();
  expect((await muster(["mend", "--data-dir", node.dataDir])).stdout).toContain("nothing was");
  // etcd makes an empty db before it panics.
  writeFileSync(dbOf(node), "");
  await node.start().logged(/panic/);
  await node.kill();
  await followDoctor(node);
  expect(await node.keys("k/")).toHaveLength(20);
});

test("a cluster that `muster recover` made gets every key back, under its agent", async () => {
  const scene = await recoverable("3.5", { size: 3, spares: 0, etcdFlags: oftenSnapshots });
  const [node, ...lost] = scene.nodes;
  await write(node, 0, 10);
  await scene.kill(...lost);
  await muster(["token", "resize", scene.token.url, "1", "--key", scene.token.key]);
  await until(async () => (await scene.token.show()).health.status === "down", "the outage");
  await scene.mustRecover("--yes");
  await write(node, 10, 15);
  const oldDb = join(scratchDir(), "old.db");
  await node.ctl("snapshot", "save", oldDb);
  await write(node, 15, 50);
  await node.process.stop();
  cpSync(oldDb, dbOf(node));
  // As etcd purges them.
  for (const name of snapFiles(node).slice(0, -2)) rmSync(join(snapDir(node), name));
  const { steps } = (await doctor(scene.token.url, "--data-dir", node.dataDir)).nodes[0];
  const shell = operatorShell("3.5");
  for (const { command } of steps) if (command) await shell.run(command);
  scene.run(node);
  expect(await node.keys("k/")).toHaveLength(50);
}, 120_000);
