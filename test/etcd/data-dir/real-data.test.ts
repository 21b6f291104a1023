import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { readDb } from "../../../src/etcd/data-dir/db/db.ts";
import { inspectDataDir } from "../../../src/etcd/data-dir/inspect.ts";
import { etcdNode, toolOf } from "../../support/etcd.ts";
import { output, until } from "../../support/processes.ts";
import { testWith } from "../../support/programs.ts";
import { scratchDir } from "../../support/scratch.ts";
import {
  callV3,
  clusterFlag,
  compareLogs,
  listAlarms,
  namesIn,
  put,
  putV2,
  soloNode,
  startAlone,
  stopAndInspect,
  v2Flags,
  versions,
} from "./real.ts";

describe.each(versions)("etcd %s", (version) => {
  const test = testWith(`etcd-${version}`);

  test("an unused dir stays empty through snapshots, and a lease is data", async () => {
    const node = await soloNode(version, "--snapshot-count=5");
    await listAlarms(node, 20);
    await until(() => namesIn(node, "snap", ".snap").length > 1);
    const unused = await stopAndInspect(node);
    expect(unused).toMatchObject({ mayHoldData: false, snapshot: { hasV2Keys: false } });

    const copy = join(scratchDir(), "copy");
    cpSync(join(node.dataDir, "member/wal"), join(copy, "member/wal"), { recursive: true });
    expect((await inspectDataDir(copy)).mayHoldData).toBe(true);

    await startAlone(node);
    await callV3(node, "lease/grant", { TTL: 600 });
    expect(await stopAndInspect(node)).toMatchObject({ mayHoldData: true, db: { hasData: true } });
  });

  test("a separate WAL dir, and a second life under the same ids", async () => {
    const walDir = join(scratchDir(), "wal");
    const node = await soloNode(version, "--wal-dir", walDir);
    const first = await stopAndInspect(node, walDir);
    expect(first).toMatchObject({ walDir, hasWal: true, mayHoldData: false });
    expect(await inspectDataDir(node.dataDir)).toMatchObject({
      hasWal: false,
      wal: null,
      db: { hasMembers: true },
      mayHoldData: true,
      faults: [],
    });

    rmSync(node.dataDir, { recursive: true });
    const walAlone = await inspectDataDir(node.dataDir, walDir);
    expect(walAlone).toMatchObject({ exists: false, hasWal: true, wal: first.wal });

    const second = await stopAndInspect(await startAlone(node));
    expect(second.wal.clusterId).toBe(first.wal.clusterId);
    expect(second.wal.bootedAt).toBeGreaterThan(first.wal.bootedAt);
    expect(compareLogs(first, second)).toMatchObject({ same: 0 });
    expect(compareLogs(first, second).different).toBeGreaterThan(0);
  });

  test("a saved snapshot, and the dir restored from it", async () => {
    const source = await soloNode(version);
    await put(source, "kept");
    const file = join(scratchDir(), "saved.db");
    await source.ctl("snapshot", "save", file);
    await source.kill();
    expect(await readDb(file)).toMatchObject({ hasData: true, clusterVersion: `${version}.0` });

    const node = await etcdNode(version, "restored");
    await output(
      toolOf(version, version < "3.5" ? "etcdctl" : "etcdutl"),
      [
        ...["snapshot", "restore", file, "--name", node.name, "--data-dir", node.dataDir],
        ...[clusterFlag([node]), "--initial-advertise-peer-urls", node.peerUrl],
      ],
      { env: { ETCDCTL_API: "3" } },
    );
    expect(await inspectDataDir(node.dataDir)).toMatchObject({
      faults: [],
      mayHoldData: true,
      wal: { hasWrites: false, bootedAt: null },
      membership: { members: [{ peerUrls: [node.peerUrl] }] },
    });
    expect((await stopAndInspect(await startAlone(node))).mayHoldData).toBe(true);

    const bytes = readFileSync(file);
    bytes[bytes.indexOf("kept")] ^= 1;
    writeFileSync(file, bytes);
    await expect(readDb(file)).rejects.toThrow(`${file}: does not match the hash at its end`);
  });
});

describe.each(["3.2", "3.4", "3.5"])("etcd %s", (version) => {
  testWith(`etcd-${version}`)("v2 keys are data, in the WAL and in a snapshot", async () => {
    const flags = [...v2Flags(version), "--snapshot-count=5"];
    const node = await soloNode(version, ...flags);
    await fetch(`${node.clientUrl}/v2/keys/?quorum=true`);
    expect((await stopAndInspect(node)).mayHoldData).toBe(false);

    await startAlone(node, ...flags);
    for (let count = 0; count < 12; count++) await putV2(node, `key${count}`);
    expect(await stopAndInspect(node)).toMatchObject({
      mayHoldData: true,
      wal: { hasWrites: true },
      snapshot: { hasV2Keys: true },
      db: { hasData: false },
    });
  });
});
