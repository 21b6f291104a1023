import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { inspectDataDir } from "../../../src/etcd/data-dir/inspect.ts";
import { etcdNode } from "../../support/etcd.ts";
import { until } from "../../support/processes.ts";
import { testWith } from "../../support/programs.ts";
import {
  expectView,
  listAlarms,
  liveView,
  namesIn,
  put,
  putV2,
  soloNode,
  startAlone,
  stopAndInspect,
  versions,
} from "./real.ts";
import * as made from "./synthetic.ts";

/** Another etcd as the discovery service. Returns the flags that point a node at its token. */
async function discoveryFlags(version, size) {
  const service = await soloNode("3.4", "--enable-v2");
  await putV2(service, "token/_config/size", size);
  await put(service, "/_etcd/registry/token/_config/size", size);
  return version === "3.7"
    ? ["--discovery-token=token", `--discovery-endpoints=${service.clientUrl}`]
    : [`--discovery=${service.clientUrl}/v2/keys/token`];
}

describe.each(versions)("etcd %s", (version) => {
  const test = testWith(`etcd-${version}`, "etcd-3.4");

  test("a node that waits in discovery holds its db and no data", async () => {
    const node = await etcdNode(version, "n1");
    await node.start(...(await discoveryFlags(version, "3"))).logged(/waiting for/);
    // From 3.5 on, an empty bucket comes with the db's first commit.
    await expect
      .poll(() => inspectDataDir(node.dataDir))
      .toMatchObject({
        hasMember: true,
        hasWal: false,
        holder: { isHeld: true, pid: node.process.pid },
        db: { hasBuckets: version >= "3.5", hasMembers: false, consistentIndex: 0 },
        membership: null,
        mayHoldData: false,
        faults: [],
      });
  });

  test("a snapshot that a crash cut short is passed over, as etcd does it", async () => {
    const node = await soloNode(version, "--snapshot-count=5");
    await listAlarms(node, 12);
    await until(() => namesIn(node, "snap", ".snap").length > 0);
    const { wal, snapshot } = await stopAndInspect(node);
    const whole = join(node.dataDir, made.snapshotPath(snapshot.term, snapshot.index));
    const bytes = readFileSync(whole);
    const parts = [
      Buffer.alloc(0),
      bytes.subarray(0, bytes.length / 2),
      Buffer.alloc(bytes.length),
    ];
    const strayPaths = parts.map((part, place) => {
      const path = join(node.dataDir, made.snapshotPath(wal.lastTerm, wal.lastIndex + 1 + place));
      writeFileSync(path, part);
      return path;
    });
    expect(await inspectDataDir(node.dataDir)).toMatchObject({
      faults: [],
      snapshot,
      strayPaths,
      mayHoldData: true,
    });

    // Older versions record a snapshot before they write its file.
    writeFileSync(whole, parts[1]);
    const { faults } = await inspectDataDir(node.dataDir);
    expect(faults.map(({ code }) => code)).toEqual(version < "3.5" ? [] : ["damaged"]);
    if (version >= "3.5") writeFileSync(whole, bytes);
    await stopAndInspect(await startAlone(node));
  });

  test("under writes, across a new segment, after kill -9 and after a purge", async () => {
    const flags = ["--snapshot-count=20", "--max-wals=1"];
    const node = await soloNode(version, ...flags);
    const view = await liveView(node);
    await put(node, "first");
    const write = async (size) => {
      for (;;) await put(node, `key${size}`, "x".repeat(size));
    };
    const writers = Promise.allSettled([10, 5000, 1_000_000].map(write));
    let commit = 0;
    while (namesIn(node, "wal", ".wal").length < 2) {
      const report = expectView(await inspectDataDir(node.dataDir), view);
      expect(report).toMatchObject({ mayHoldData: true, holder: { isHeld: true } });
      expect(report.wal.commit).toBeGreaterThanOrEqual(commit);
      commit = report.wal.commit;
    }
    await node.kill();
    await writers;
    const killed = expectView(await inspectDataDir(node.dataDir), view);
    expect(killed.wal).toMatchObject({ hasWrites: true, isWhole: true });

    // etcd purges when it starts, and only what a snapshot covers.
    await listAlarms(await startAlone(node, ...flags), 45);
    await node.stop();
    await startAlone(node, ...flags);
    await until(() => namesIn(node, "wal", ".wal").length === 1);
    const purged = await stopAndInspect(node);
    expect(purged).toMatchObject({ mayHoldData: true, wal: { isWhole: false, bootedAt: null } });

    for (const name of namesIn(node, "snap", ".snap"))
      rmSync(join(node.dataDir, "member/snap", name));
    const bare = await inspectDataDir(node.dataDir);
    // From 3.6 on the membership is in the db.
    expect(bare.faults.map(({ code }) => code)).toEqual(version >= "3.6" ? [] : ["log-gap"]);
  });
});

describe.each(["3.2", "3.4", "3.5"])("etcd %s", (version) => {
  testWith(`etcd-${version}`, "etcd-3.4")("a node that fell back to a proxy", async () => {
    const flags = await discoveryFlags(version, "1");
    const [founder, extra] = [await etcdNode(version, "n1"), await etcdNode(version, "n2")];
    await founder.start(...flags).logged(/ready to serve client requests/);
    await extra.start(...flags).logged(/falling back to proxy/);
    await expect
      .poll(() => inspectDataDir(extra.dataDir))
      .toMatchObject({
        hasProxy: true,
        hasWal: false,
        proxyPeerUrls: [founder.peerUrl],
        mayHoldData: false,
        faults: [],
      });
  });
});
