import { existsSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { deriveMemberId } from "../../src/etcd/ids.ts";
import { agentCluster, decides, runArgs, startAgent } from "../support/agents.ts";
import { etcdNode } from "../support/etcd.ts";
import { muster, musterWords, serve } from "../support/muster.ts";
import { start, until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.4", "etcd-3.7");
const patient = ["--dead-after", "5m"];

/** Leaves an empty folder in a dir's place. Returns what brings the dir back, in one step. */
function unmount(folder) {
  renameSync(folder, `${folder}.volume`);
  mkdirSync(folder);
  return () => renameSync(`${folder}.volume`, folder);
}

/** Lets the agent take some turns on the empty folder, which it must leave empty. */
async function expectWaits(node, token, folder) {
  await node.process.logged(/"decision"/);
  const since = Date.now();
  const isLater = ({ seenAt, peerUrls }) =>
    peerUrls[0] === node.peerUrl && Date.parse(seenAt) > since + 2500;
  await until(
    async () => node.process.hasExited || (await token.show()).agents.some(isLater),
    "some turns",
  );
  expect(new Set(node.process.log.match(/(?<="decision":")[\w-]+/g))).toEqual(new Set(["wait"]));
  expect(node.process.log).toContain(`data is not in ${folder}.`);
  expect(readdirSync(folder)).toEqual([]);
}

test("a member whose volume mounts late stays the member that it was", async () => {
  const { token, nodes, expectWhole } = await agentCluster("3.7", 3);
  const [node, other] = nodes;
  const { members } = await other.cluster();
  await node.process.stop();
  const mount = unmount(node.dataDir);
  startAgent(node, token.url, patient);
  await expectWaits(node, token, node.dataDir);
  mount();
  await decides(node, "supervise");
  expect((await other.cluster()).members).toEqual(members);

  // Without --name, its name is on the volume.
  await node.process.stop();
  const mountAgain = unmount(node.dataDir);
  const [program, ...words] = musterWords;
  node.process = start(program, [...words, ...runArgs(node, token.url, patient).toSpliced(2, 2)]);
  await decides(node, "wait");
  mountAgain();
  await decides(node, "supervise");
  expect((await node.cluster()).members).toEqual(members);

  // A dir that was wiped is empty for a known reason, so nothing waits.
  await node.process.stop();
  expect(await muster(["wipe", "--data-dir", node.dataDir, "--yes"])).toMatchObject({ code: 0 });
  startAgent(node, token.url, patient);
  await node.process.logged(/"msg":"a member of/);
  expect((await other.cluster()).members[0].id).not.toBe(members[0].id);

  // That wipe says nothing of the new member's data.
  await node.process.stop();
  const mountLast = unmount(node.dataDir);
  startAgent(node, token.url, patient);
  await expectWaits(node, token, node.dataDir);
  mountLast();
  await expectWhole(nodes);
});

test("with a separate WAL, either volume may be late", async () => {
  const token = await (await serve()).newToken(1);
  const node = await etcdNode("3.7", "n1");
  const walDir = join(scratchDir(), "wal");
  const run = () =>
    startAgent(node, token.url, [...patient, "--on-stale", "archive"], ["--wal-dir", walDir]);
  run();
  await decides(node, "supervise");
  await node.ctlEventually("put", "kept", "1");
  for (const folder of [walDir, node.dataDir]) {
    await node.process.stop();
    const mount = unmount(folder);
    run();
    await expectWaits(node, token, folder);
    mount();
    expect(await node.keys()).toEqual(["kept"]);
  }
});

test("a founder whose volume mounts late does not found a second cluster", async () => {
  const token = await (await serve()).newToken(1);
  const node = await etcdNode("3.4", "n1");
  // Plain etcd, so that the service is not told of its start.
  node.start("--discovery", token.url);
  await node.ctlEventually("put", "kept", "1");
  await node.stop();
  const mount = unmount(node.dataDir);
  startAgent(node, token.url, patient);
  await expectWaits(node, token, node.dataDir);
  mount();
  expect(await node.keys()).toEqual(["kept"]);
});

test("a founder that has never booted founds after the wait, though the grace has ended", async () => {
  const token = await (await serve(["--grace", "8s"])).newToken(1);
  const node = await etcdNode("3.7", "n1");
  await token.register({
    id: deriveMemberId([node.peerUrl], token.url),
    value: `n1=${node.peerUrl}`,
  });
  startAgent(node, token.url, ["--dead-after", "9s"]);
  await decides(node, "supervise");
  expect(node.process.log).toMatch(/data is not in[\s\S]*"decision":"found"/);
});

test("a founder whose etcd could not start founds at once when it is run again", async () => {
  const token = await (await serve()).newToken(1);
  const node = await etcdNode("3.7", "n1");
  startAgent(node, token.url, patient, ["--no-such-flag"]);
  await node.process.logged(/etcd ended/);
  await node.process.stop();
  startAgent(node, token.url, patient);
  await node.process.logged(/"decision"/);
  expect(node.process.log).not.toContain("data is not in");
  await decides(node, "supervise");
});

test("a record from before the token was full does not show that the volume is mounted", async () => {
  const token = await (await serve()).newToken(2);
  const [node, other] = [await etcdNode("3.7", "n1"), await etcdNode("3.7", "n2")];
  startAgent(node, token.url, patient);
  await until(() => existsSync(join(node.dataDir, "member/muster.json")), "the record");
  await node.process.stop();
  await token.register({
    id: deriveMemberId([other.peerUrl], token.url),
    value: `n2=${other.peerUrl}`,
  });
  startAgent(node, token.url, patient);
  await node.process.logged(/"decision"/);
  expect(node.process.log).toContain("data is not in");
});
