import { describe, expect, test } from "vitest";
import { inspectDataDir } from "../../../src/etcd/data-dir/inspect.ts";
import { sample } from "../../../src/etcd/data-dir/wal/fingerprints.ts";
import {
  bootedAt,
  bootstrap,
  clusterId,
  dirWith,
  entry,
  hardState,
  marker,
  memberChange,
  memberId,
  metadata,
  peerUrlOf,
  segment,
  segmentPath,
  snapshot,
  snapshotPath,
  v2Request,
  v3Request,
} from "./synthetic.ts";

const inspect = (files) => inspectDataDir(dirWith(files));
const inspectLog = (...records) =>
  inspect({ [segmentPath()]: segment([...bootstrap, ...records]).bytes });
const codesOf = ({ faults }) => faults.map(({ code }) => code);
const write = (index) => entry(2, index, v2Request("PUT", "/1/key", "x".repeat(2000)));

describe("etcd 2", () => {
  test("a 2.3 dir, which has no padding and no db", async () => {
    expect(await inspectLog()).toMatchObject({
      wal: { memberId, clusterId, term: 2, commit: 5, lastIndex: 5, isWhole: true, bootedAt },
      membership: { members: [{ id: memberId, name: "n1", peerUrls: [peerUrlOf(memberId)] }] },
      db: null,
      clusterVersion: "2.3.0",
      mayHoldData: false,
      faults: [],
    });
  });

  test("a 2.0.0 dir, with wal and snap at its top", async () => {
    const top = (path) => path.replace("member/", "");
    const report = await inspect({
      [top(segmentPath())]: segment([...bootstrap, marker(2, 5)]).bytes,
      [top(snapshotPath(2, 5))]: snapshot(2, 5, { 1: { key: "value" } }),
    });
    expect(report).toMatchObject({
      isLegacy: true,
      hasMember: false,
      hasWal: true,
      otherNames: [],
      snapshot: { term: 2, index: 5, hasV2Keys: true },
      mayHoldData: true,
      faults: [],
    });
  });

  test.each([
    ["nothing", {}, "2.3.0", false],
    ["a key", { 1: { key: "value" } }, "2.3.0", true],
    ["more keys than are loaded", { 1: { key: "x".repeat(5_000_000) } }, "2.3.0", true],
    ["users", { 2: { users: { root: "{}" } } }, "2.3.0", true],
    ["nothing, but etcd 3's db is gone", {}, "3.4.0", true],
  ])("a purged log whose snapshot holds %s", async (_, folders, version, mayHoldData) => {
    const records = [metadata(), hardState(2, 90), entry(2, 91, v2Request("SYNC")), marker(2, 90)];
    const report = await inspect({
      [segmentPath(3, 91)]: segment(records, { seed: 77 }).bytes,
      [snapshotPath(2, 90)]: snapshot(2, 90, folders, version),
    });
    expect(report).toMatchObject({ mayHoldData, faults: [], wal: { isWhole: false } });
    expect(report.membership.members).toMatchObject([{ id: memberId, name: "n1" }]);
  });
});

describe("entries", () => {
  test.each([
    ["a v2 health check", entry(2, 6, v2Request("QGET", "/1")), false],
    ["a wrapped v2 sync", entry(2, 6, v3Request(2, v2Request("SYNC"))), false],
    ["a compaction", entry(2, 6, v3Request(7)), false],
    ["a v2 write that is not committed", write(6), true],
    ["a v2 user", entry(2, 6, v2Request("PUT", "/2/users/root")), true],
    ["a v3 user", entry(2, 6, v3Request(1100)), true],
    ["an unknown request", entry(2, 6, v3Request(4242)), true],
    ["an unknown kind", entry(2, 6, "", 2), true],
    ["bytes that are no request", entry(2, 6, "\xff\xff"), true],
  ])("%s", async (_, record, mayHoldData) => {
    expect(await inspectLog(record)).toMatchObject({ mayHoldData, faults: [] });
  });

  test("an overwritten entry leaves no member and no fingerprint", async () => {
    const winner = [entry(3, 6, v2Request("SYNC")), hardState(3, 6)];
    const report = await inspectLog(
      memberChange(2, 6, 0, "b"),
      memberChange(2, 7, 0, "c"),
      ...winner,
    );
    const { wal, membership } = await inspectLog(...winner);
    expect(report).toMatchObject({ wal, membership });
    expect(wal).toMatchObject({ lastTerm: 3, lastIndex: 6 });
  });

  test("changes above the commit are pending, and a removed id never returns", async () => {
    const { membership } = await inspectLog(
      memberChange(2, 6, 0, "b"),
      memberChange(2, 7, 1, "b"),
      memberChange(2, 8, 0, "b"),
      memberChange(2, 9, 3, "c", { isLearner: true }),
      hardState(2, 8),
    );
    expect(membership).toMatchObject({
      members: [{ id: memberId }],
      removedIds: ["b"],
      pending: [{ action: "add-learner", id: "c" }],
    });
  });

  test("samples are few, and overlap when one log is far behind", () => {
    const indexes = (first, last) => {
      const all = Array.from({ length: last - first }, (_, at) => ({ index: first + at + 1 }));
      return sample(all, last).map(({ index }) => index);
    };
    const ahead = indexes(100_000, 300_000);
    expect(ahead.length).toBeLessThan(200);
    expect(indexes(90_000, 130_001).filter((index) => ahead.includes(index))).not.toEqual([]);
  });
});

describe("a log that does not read to its end", () => {
  const first = segment(bootstrap, { isPadded: true });
  const long = segment([...bootstrap, write(6), write(7)], { isPadded: true }).bytes;
  const next = (records, seed = first.crc) => segment(records, { seed }).bytes;
  const altered = (change) => {
    const bytes = Buffer.concat([long, Buffer.alloc(100_000)]);
    change(bytes);
    return bytes;
  };

  test.each([
    ["cut short", long.subarray(0, 1000)],
    ["zeros from a sector on", altered((bytes) => bytes.fill(0, 1024))],
  ])("a torn tail, %s, is no damage but may be data", async (_, bytes) => {
    const report = await inspect({ [segmentPath()]: bytes });
    expect(report).toMatchObject({ faults: [], mayHoldData: true, wal: { lastIndex: 5 } });
  });

  test.each([
    ["a changed byte", (bytes) => bytes.fill(1, 1000, 1001)],
    ["a zeroed sector", (bytes) => bytes.fill(0, 1024, 1536)],
    ["a zeroed length", (bytes) => bytes.fill(0, first.bytes.length, first.bytes.length + 8)],
    ["a length that swallows the rest", (bytes) => bytes.writeUInt16LE(60_000, first.bytes.length)],
    ["a huge length", (bytes) => bytes.fill(0x7f, first.bytes.length, first.bytes.length + 7)],
    ["an entry typed as a hard state", (bytes) => bytes.writeUInt8(3, first.bytes.length + 9)],
  ])("%s is damage, and the ids survive", async (_, change) => {
    const report = await inspect({ [segmentPath()]: altered(change) });
    expect(report).toMatchObject({ mayHoldData: true, wal: { memberId, clusterId } });
    expect(report.faults).toEqual([
      { code: "damaged", message: expect.stringContaining(`.wal: offset ${first.bytes.length}: `) },
    ]);
  });

  test.each([
    ["follows on", 1, next([metadata(), entry(2, 6, "")]), []],
    ["skips a segment", 2, next([metadata()]), ["log-gap"]],
    ["skips entries", 1, next([metadata(), entry(2, 9, "")]), ["log-gap"]],
    ["commits entries that are missing", 1, next([metadata(), hardState(2, 9)]), ["log-gap"]],
    ["has another checksum", 1, next([metadata()], 5), ["damaged"]],
    ["is another member's", 1, next([metadata("b")]), ["damaged"]],
    ["is empty", 1, "", ["damaged"]],
  ])("a second segment that %s", async (_, sequence, bytes, codes) => {
    const report = await inspect({
      [segmentPath()]: first.bytes,
      [segmentPath(sequence, 6)]: bytes,
    });
    expect(codesOf(report)).toEqual(codes);
    expect(report.mayHoldData).toBe(codes.length > 0);
  });
});
