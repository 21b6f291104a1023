import { mkdirSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { inspectDataDir } from "../../src/etcd/data-dir/inspect.ts";
import { put, putV2, soloNode, startAlone, v2Flags } from "../etcd/data-dir/real.ts";
import { muster } from "../support/muster.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { foldersIn } from "../support/recovery.ts";

const rebuild = (node, ...flags) =>
  muster([
    ...["rebuild", "--data-dir", node.dataDir, "--name", node.name, "--peer-url", node.peerUrl],
    ...["--id", "first", "--etcd", pathOf(`etcd-${node.version}`), "--json", ...flags],
  ]);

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
  const refused = (cause) => ({ code: 1, stderr: expect.stringContaining(cause) });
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
