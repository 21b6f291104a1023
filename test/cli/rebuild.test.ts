import { cpSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { inspectDataDir } from "../../src/etcd/data-dir/inspect.ts";
import { put, putV2, soloNode, startAlone, v2Flags } from "../etcd/data-dir/real.ts";
import { startAgent } from "../support/agents.ts";
import { cli, muster, serve } from "../support/muster.ts";
import { output, run } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { foldersIn } from "../support/recovery.ts";
import { scratchDir } from "../support/scratch.ts";

const wordsOf = (node, flags) => [
  ...["rebuild", "--data-dir", node.dataDir, "--name", node.name, "--peer-url", node.peerUrl],
  ...["--id", "first", "--etcd", pathOf(`etcd-${node.version}`), "--json", ...flags],
];
const rebuild = (node, ...flags) => muster(wordsOf(node, flags));
const refused = (cause) => ({ code: 1, stderr: expect.stringContaining(cause) });

/** A rebuild that is killed just before it renames a path with this ending. */
async function killBefore(ending, node, ...flags) {
  const hook = join(scratchDir(), "hook.cjs");
  writeFileSync(
    hook,
    `const files = require("fs/promises"), { rename } = files;
    files.rename = (from, to) =>
      from.endsWith(${JSON.stringify(ending)}) ? process.kill(process.pid, "SIGKILL") : rename(from, to);
    require("module").syncBuiltinESMExports();`,
  );
  const { code } = await run(process.execPath, ["--require", hook, cli, ...wordsOf(node, flags)]);
  expect(code).toBe("SIGKILL");
}

async function stoppedWithKey(version, ...flags) {
  const node = await soloNode(version, ...flags);
  await put(node, "old");
  await node.stop();
  return node;
}

async function expectToldToFinish(node, ...flags) {
  const advice = /Run `muster rebuild --data-dir .* --id first` again/;
  const dir = ["--data-dir", node.dataDir, ...flags];
  const { nodes } = JSON.parse((await muster(["doctor", ...dir, "--json"])).stdout);
  expect(nodes).toMatchObject([
    {
      verdict: "unknown",
      reason: "rebuild-unfinished",
      steps: [{ text: expect.stringMatching(advice) }],
    },
  ]);
  const plan = await muster(["plan", "restore", "--survivor", node.name, ...dir]);
  expect(plan.stderr).toMatch(advice);
  expect((await rebuild(node, ...flags, "--id", "second")).stderr).toMatch(advice);
  expect(await rebuild(node, ...flags, "--check")).toMatchObject({ code: 1 });
}

for (const version of ["3.2", "3.5"])
  testWith(`etcd-${version}`)(`on ${version} the v2 keys stay, also the last`, async () => {
    const flags = [...v2Flags(version), "--snapshot-count=10"];
    const node = await soloNode(version, ...flags);
    const keys = Array.from({ length: 25 }, (_, count) => `key${count + 10}`);
    await put(node, "v3");
    for (const key of keys) await putV2(node, `folder/${key}`, '<é "\\>');
    const read = async () => (await fetch(`${node.clientUrl}/v2/keys/folder?sorted=true`)).json();
    const before = await read();
    expect(before.node.nodes).toHaveLength(keys.length);
    await node.kill();

    const { code, stdout, stderr } = await rebuild(node);
    expect(code, stderr).toBe(0);
    await startAlone(node, ...flags);
    expect(await read()).toEqual(before);
    expect(await node.keys()).toEqual(["v3"]);
    expect((await node.cluster()).clusterId).toBe(JSON.parse(stdout).clusterId);
  });

testWith("etcd-3.7")("a rebuild fails whole, is done once, and can be taken up", async () => {
  const node = await soloNode("3.7");
  await put(node, "old");
  expect(await rebuild(node)).toMatchObject(refused("stop it first"));
  await node.stop();
  const { wal } = await inspectDataDir(node.dataDir);
  expect(await rebuild(node, "--check")).toMatchObject(refused("has not been rebuilt"));
  expect(await rebuild(node, "--id", "../up")).toMatchObject({ code: 2 });
  expect(await rebuild(node, "--peer-url", "no URL")).toMatchObject({ code: 2 });
  expect(await rebuild(node, "--etcd", "/bin/true")).toMatchObject({ code: 1 });
  expect(readdirSync(node.dataDir)).toEqual(["member"]);

  const { clusterId, movedTo } = JSON.parse((await rebuild(node)).stdout);
  expect(clusterId).not.toBe(wal.clusterId);
  expect((await inspectDataDir(join(movedTo[0], ".."))).wal).toEqual(wal);

  // As after a kill between moving the old data aside and putting the new in its place.
  const ready = join(node.dataDir, "muster-recovery-first/ready");
  mkdirSync(ready, { recursive: true });
  renameSync(join(node.dataDir, "member"), join(ready, "member"));
  expect(await rebuild(node, "--check")).toMatchObject({ code: 1 });
  expect(await rebuild(node)).toMatchObject({ code: 0 });

  await put(await startAlone(node), "new");
  expect(JSON.parse((await rebuild(node)).stdout)).toMatchObject({ clusterId, movedTo: [] });
  expect(await node.keys()).toEqual(["new", "old"]);
  expect(foldersIn(node, "muster-")).toHaveLength(1);
});

for (const [data, etcd, cause, flags] of [
  ["3.6", "3.4", "the cluster 3.6"],
  ["3.4", "3.6", "the cluster 3.4"],
  ["3.5", "3.6", "it holds v2 keys, which", ["--enable-v2", "--snapshot-count=1"]],
  ["3.5", "3.6", "v2 keys", ["--enable-v2"]],
])
  testWith(`etcd-${data}`, `etcd-${etcd}`)(
    `${etcd} is refused on ${data} ${flags ?? ""}`,
    async () => {
      const node = await soloNode(data, ...(flags ?? []));
      if (flags) for (const key of ["a", "b", "c"]) await putV2(node, key);
      await node.stop();
      const outcome = await rebuild(node, "--etcd", pathOf(`etcd-${etcd}`));
      expect(outcome).toMatchObject(refused(cause));
      expect(outcome).toMatchObject(refused("--etcd"));
      expect(readdirSync(node.dataDir)).toEqual(["member"]);
    },
  );

testWith("etcd-3.7").skipIf(process.getuid() !== 0)(
  "what root rebuilds belongs to the owner of the data dir",
  async () => {
    const walDir = join(scratchDir(), "wal");
    const node = await stoppedWithKey("3.7", "--wal-dir", walDir);
    const dirs = [node.dataDir, walDir];
    await output("chown", ["-R", "1234:4321", ...dirs]);
    expect(await rebuild(node, "--wal-dir", walDir)).toMatchObject({ code: 0 });
    const owners = await output("find", [
      join(node.dataDir, "member"),
      walDir,
      "-printf",
      "%U:%G\n",
    ]);
    expect(new Set(owners.trim().split("\n"))).toEqual(new Set(["1234:4321"]));
  },
);

testWith("etcd-3.5", "etcd-3.6")("the next minor version will do", async () => {
  const node = await stoppedWithKey("3.5");
  expect(await rebuild(node, "--etcd", pathOf("etcd-3.6"))).toMatchObject({ code: 0 });
});

testWith("etcd-3.6")(
  "ready data replaces a blank member with the same ids and a longer log",
  async () => {
    const node = await stoppedWithKey("3.6");
    const { wal } = await inspectDataDir(node.dataDir);
    await killBefore("ready/member", node);
    await expectToldToFinish(node);
    await startAlone(node);
    for (const key of ["a", "b", "c"]) await put(node, key);
    await node.stop();
    expect((await inspectDataDir(node.dataDir)).wal.clusterId).toBe(wal.clusterId);
    expect(await rebuild(node, "--id", "second")).toMatchObject(refused("--id first"));

    const { movedTo } = JSON.parse((await rebuild(node)).stdout);
    expect(movedTo).toHaveLength(2);
    expect((await inspectDataDir(join(movedTo[0], ".."))).wal).toEqual(wal);
    expect(await (await startAlone(node)).keys()).toEqual(["old"]);
  },
);

testWith("etcd-3.6")("a source that has run on keeps its newer writes", async () => {
  const node = await stoppedWithKey("3.6");
  mkdirSync(join(node.dataDir, "muster-recovery-abandoned/work"), { recursive: true });
  await killBefore("data/member", node);
  expect(foldersIn(node, "muster-recovery-")).toEqual(["muster-recovery-first"]);
  await put(await startAlone(node), "new");
  await node.stop();
  expect(await rebuild(node)).toMatchObject({ code: 0 });
  expect(await (await startAlone(node)).keys()).toEqual(["new", "old"]);
});

testWith("etcd-3.6")("an old copy that has run on is no later state of the source", async () => {
  const node = await stoppedWithKey("3.6");
  const [member, copy] = [join(node.dataDir, "member"), join(scratchDir(), "member")];
  cpSync(member, copy, { recursive: true });
  await put(await startAlone(node), "new");
  await node.stop();
  await killBefore("ready/member", node);
  renameSync(copy, member);
  await startAlone(node);
  for (const key of ["a", "b", "c"]) await put(node, key);
  await node.stop();
  expect(await rebuild(node)).toMatchObject(refused("writes that the other lacks"));
  rmSync(member, { recursive: true });
  expect(await rebuild(node)).toMatchObject({ code: 0 });
  expect(await (await startAlone(node)).keys()).toEqual(["new", "old"]);
});

testWith("etcd-3.6")("with a WAL dir it is done only once all is installed", async () => {
  const flags = ["--wal-dir", join(scratchDir(), "wal")];
  const node = await stoppedWithKey("3.6", ...flags);
  const { wal } = await inspectDataDir(node.dataDir, flags[1]);
  await killBefore("ready/member", node, ...flags);
  await expectToldToFinish(node, ...flags);
  // It makes a `member`, and panics on the new WAL.
  await node.start(...flags).exited;
  expect(readdirSync(node.dataDir)).toContain("member");
  expect(await rebuild(node, ...flags, "--check")).toMatchObject({ code: 1 });
  expect(await rebuild(node)).toMatchObject(refused("--wal-dir"));

  const { movedTo } = JSON.parse((await rebuild(node, ...flags)).stdout);
  expect((await inspectDataDir(join(movedTo[0], ".."), movedTo[1])).wal).toEqual(wal);
  expect(await rebuild(node, ...flags, "--check")).toMatchObject({ code: 0 });
  expect(await (await startAlone(node, ...flags)).keys()).toEqual(["old"]);
});

testWith("etcd-3.6")("an agent leaves ready data alone, and starts no etcd", async () => {
  const node = await stoppedWithKey("3.6");
  await killBefore("ready/member", node);
  const token = await (await serve()).newToken(1);
  startAgent(node, token.url);
  await node.process.logged(/rebuild-unfinished/);
  expect(foldersIn(node, "muster-recovery-")).toEqual(["muster-recovery-first"]);
  expect(readdirSync(node.dataDir)).not.toContain("member");
});
