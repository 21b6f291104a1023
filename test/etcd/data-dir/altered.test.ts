import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { readDb } from "../../../src/etcd/data-dir/db/db.ts";
import { inspectDataDir } from "../../../src/etcd/data-dir/inspect.ts";
import { limits } from "../../../src/etcd/data-dir/limits.ts";
import { testWith } from "../../support/programs.ts";
import { namesIn, put, putV2, soloNode } from "./real.ts";
import * as made from "./synthetic.ts";

const { dirWith, segment, segmentPath, snapshotPath } = made;
const runs = { seed: 20_160_601, numRuns: Number(process.env.PROPERTY_RUNS ?? 300) };

/** Copies of `original` with a few stretches changed, starting at some of `offsets`. */
function alterations(original, offsets = [...original.keys()]) {
  const offset = fc.noBias(fc.nat(offsets.length - 1)).map((place) => offsets[place]);
  const edit = fc.oneof(
    fc.tuple(offset, fc.nat(7)).map(([at, bit]) => [at, 1, original[at] ^ (1 << bit)]),
    fc.tuple(offset, fc.constantFrom(1, 2, 8), fc.constantFrom(0, 1, 2, 3, 5, 0x7f, 0xff)),
  );
  return fc.array(edit, { minLength: 1, maxLength: 3 });
}

function altered(original, edits) {
  const bytes = Buffer.from(original);
  for (const [at, length, value] of edits)
    bytes.fill(value, at, Math.min(at + length, bytes.length));
  return bytes;
}

/** Checks that the data, which is in the file at `path` alone, is never overlooked. */
async function expectDataSeen(files, path, { offsets, cutFrom = 0 } = {}) {
  // Nothing is writing, so there is no use in waiting before a second look.
  const { rereadDelay } = limits;
  limits.rereadDelay = 0;
  onTestFinished(() => void Object.assign(limits, { rereadDelay }));
  const folder = dirWith(files);
  const original = files[path];
  expect(await inspectDataDir(folder)).toMatchObject({ mayHoldData: true, faults: [] });
  const cuts = fc.noBias(fc.integer({ min: cutFrom, max: original.length }));
  const damage = fc.oneof(cuts, { arbitrary: alterations(original, offsets), weight: 4 });
  const property = fc.asyncProperty(damage, async (how) => {
    const bytes = Array.isArray(how) ? altered(original, how) : original.subarray(0, how);
    dirWith({ [path]: bytes }, folder);
    const [start, memory] = [performance.now(), process.memoryUsage().arrayBuffers];
    expect((await inspectDataDir(folder)).mayHoldData).toBe(true);
    expect(performance.now() - start).toBeLessThan(5000);
    expect(process.memoryUsage().arrayBuffers - memory).toBeLessThan(32 * 2 ** 20);
  });
  await fc.assert(property, runs);
}

const fileOf = (node, path) => readFileSync(join(node.dataDir, path));
const unusedWal = { [segmentPath()]: segment(made.bootstrap).bytes };

test("an etcd 2 WAL with one write", async () => {
  const write = made.entry(2, 6, made.v2Request("PUT", "/1/key", "value"));
  const files = { [segmentPath()]: segment([...made.bootstrap, write]).bytes };
  // A log that is cut before its first write does hold no data.
  await expectDataSeen(files, segmentPath(), { cutFrom: unusedWal[segmentPath()].length + 1 });
});

testWith("etcd-3.6")("a real WAL with one write", async () => {
  const node = await soloNode("3.6");
  await put(node, "the-only-key");
  await node.kill();
  const wal = fileOf(node, segmentPath()).subarray(0, 4096);
  await expectDataSeen({ [segmentPath()]: wal }, segmentPath(), {
    offsets: [...Array(wal.findLastIndex(Boolean)).keys()],
    cutFrom: wal.indexOf("the-only-key"),
  });
});

testWith("etcd-3.4")("a real snapshot with v2 keys", async () => {
  const node = await soloNode("3.4", "--enable-v2", "--snapshot-count=5");
  for (let count = 0; count < 12; count++) await putV2(node, "key");
  await node.stop();
  const bytes = fileOf(node, `member/snap/${namesIn(node, "snap", ".snap").at(-1)}`);
  await expectDataSeen({ ...unusedWal, [snapshotPath(2, 9)]: bytes }, snapshotPath(2, 9), {
    offsets: [...Array(3000).keys()],
  });
});

testWith("etcd-3.5").each([1, 150])("a real db with %i keys", async (count) => {
  const node = await soloNode("3.5");
  for (let key = 0; key < count; key++) await put(node, `key${key}`);
  await node.stop();
  const path = "member/snap/db";
  const db = fileOf(node, path);
  // Beside a longer log without writes, only the key bucket can show the data.
  const wal = segment([
    ...made.bootstrap,
    ...Array.from({ length: 200 }, (_, at) => made.entry(2, 6 + at, "")),
  ]).bytes;
  const offsets = [...db.keys()].filter((at) => db[at] !== 0 && at % 4096 < 700);
  await expectDataSeen({ [segmentPath()]: wal, [path]: db }, path, { offsets });
});

testWith("etcd-3.5")("a db whose root page leads back to itself", async () => {
  const node = await soloNode("3.5");
  await node.stop();
  const db = fileOf(node, "member/snap/db");
  const pageSize = db.readUInt32LE(24);
  for (const root of [db.readUInt32LE(32), db.readUInt32LE(pageSize + 32)]) {
    const page = db.subarray(root * pageSize).fill(0, 8, 32);
    page.writeUInt16LE(1, 8);
    page.writeUInt16LE(1, 10);
    page.writeUInt32LE(16, 16);
    page.writeUInt32LE(root, 24);
  }
  await expect(readDb(join(dirWith({ db }), "db"))).rejects.toThrow(/page \d+ is in a loop/);
});

test("any records with good checksums give a report", async () => {
  const folder = dirWith(unusedWal);
  const value = fc.oneof(fc.nat(9), fc.bigInt(0n, 2n ** 64n - 1n), fc.string());
  const data = fc.dictionary(fc.constantFrom("1", "2", "3", "4"), value).map(made.encode);
  const records = fc.array(fc.tuple(fc.nat(6), data), { maxLength: 4 });
  const property = fc.asyncProperty(records, async (tail) => {
    dirWith({ [segmentPath()]: segment([...made.bootstrap, ...tail]).bytes }, folder);
    const { wal, faults, mayHoldData } = await inspectDataDir(folder);
    expect(wal.memberId).toBe(made.memberId);
    expect(mayHoldData || faults.length === 0).toBe(true);
  });
  await fc.assert(property, { ...runs, numRuns: runs.numRuns / 5 });
});
