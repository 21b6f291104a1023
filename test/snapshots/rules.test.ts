import { createHash } from "node:crypto";
import { readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { DirectoryStore } from "../../src/snapshots/directory-store.ts";
import { labelOf, nameOf, ownedBy } from "../../src/snapshots/label.ts";
import { parseLocation } from "../../src/snapshots/location.ts";
import { snapshotsToPrune } from "../../src/snapshots/retention.ts";
import { withHashCheck } from "../../src/snapshots/save.ts";
import { isDue, newestWithin, nextPeriod, turnDelayOf } from "../../src/snapshots/schedule.ts";
import { shortlist } from "../../src/snapshots/shortlist.ts";
import { scratchDir } from "../support/scratch.ts";

const owner = { clusterId: "c1", lifeId: "aa-bb" };
const progress = { revision: 5, term: 2, index: 9, authVersion: 1 };
const stored = (at, more = {}, size = 544) => ({
  name: nameOf({ ...owner, ...progress, at, isAsked: false, ...more }),
  size,
  modifiedAt: 0,
});
const own = (...snapshots) => ownedBy(owner, snapshots);

test("a name keeps its format, and tells all that it was made from", () => {
  const label = {
    ...owner,
    ...progress,
    at: Date.parse("2026-12-29T04:17:02.310Z"),
    isAsked: true,
  };
  expect(nameOf(label)).toBe("20261229T041702.310Z_rev5_c1_aa-bb_2-9-1_asked.db");
  expect(labelOf(nameOf(label))).toEqual(label);
  expect(["backup.db", `${nameOf(label)}.part`].map(labelOf)).toEqual([undefined, undefined]);
});

const due = (snapshots, change = {}, isNew = false) =>
  isDue(
    newestWithin(own(...snapshots), { term: 2, index: 50 }),
    isNew,
    { ...progress, ...change },
    { start: 1000, every: 1000 },
  );

test("a new cluster's periods are short until it has keys, and then double up to the usual one", () => {
  const secondsAt = (revisions) => {
    let period: number | undefined;
    return revisions.map((revision) => {
      period = nextPeriod(period, revision, 200_000);
      return period / 1000;
    });
  };
  expect(secondsAt([1, 1, 1, 2, 5000, 5000, 5000])).toEqual([30, 30, 30, 60, 120, 200, 200]);
  expect(secondsAt([40, 40])).toEqual([30, 60]);
  expect(secondsAt([5000, 5000])).toEqual([200, 200]);
});

test("a snapshot is due once in a period, if the newest whole one is behind", () => {
  expect(due([])).toBe(true);
  expect(due([stored(500)], { index: 99 })).toBe(false);
  expect(due([stored(500)], { revision: 6 })).toBe(true);
  expect(due([stored(500)], { authVersion: 2 })).toBe(true);
  expect(due([stored(1500)], { revision: 6 })).toBe(false);
  expect(due([stored(9000)], { revision: 6 })).toBe(true);
  expect(due([stored(1500, {}, 512)])).toBe(true);
  expect(due([stored(1500, { lifeId: "aa-cc" })])).toBe(true);
});

test("the log says which is the newest, whatever the dates are", () => {
  const later = { revision: 6, index: 10 };
  expect(due([stored(1500), stored(500, later)], { revision: 7 })).toBe(true);
  expect(due([stored(9000), stored(500, later)], later)).toBe(false);
  expect(due([stored(1500, later), stored(9, { index: 99 })], { revision: 7 })).toBe(false);
  const [old, current, saved] = [stored(9000), stored(1, later), stored(2, { index: 11 })];
  expect(snapshotsToPrune(own(old, current, saved), saved.name, 2)).toMatchObject([old]);
});

test("one that a node with another clock has just stored serves the period, and the last period's does not", () => {
  const dueAfter = (at) => due([stored(at)], { revision: 6 }, true);
  expect([-9000, 500, 1500, 2500, 9000].map(dueAfter)).toEqual([false, true, false, false, false]);
});

test("parts are abandoned by the folder's clock, and not by this node's", async () => {
  const folder = scratchDir();
  const [live, old, future] = [1, 2, 3].map((at) => `${stored(at).name}.part`);
  for (const [name, hours] of [
    [live, 0],
    [old, -1],
    [future, 1],
  ]) {
    const time = Date.now() / 1000 + hours * 3600;
    writeFileSync(join(folder, name), "");
    utimesSync(join(folder, name), time, time);
  }
  vi.setSystemTime(Date.now() + 5 * 3_600_000);
  onTestFinished(() => void vi.useRealTimers());
  await new DirectoryStore(folder).save("a.db", [Buffer.from("a")], new AbortController().signal);
  expect(readdirSync(folder)).toEqual([live, "a.db"]);
});

test("the leader's turn comes last", () => {
  const voters = ["a", "b", "c"].map((id) => ({ id }));
  expect(["a", "b", "c"].map((id) => turnDelayOf(id, voters, "a", 3000))).toEqual([2000, 0, 1000]);
  expect(turnDelayOf("a", voters.slice(0, 1), "a", 3000)).toBe(0);
});

test("pruning spares the one just saved under a wrong clock, and half of the periods' against asked ones", () => {
  const times = (list) => list.map(({ at }) => at).sort();
  expect(times(snapshotsToPrune(own(stored(1), stored(2), stored(3)), stored(1).name, 1))).toEqual([
    2, 3,
  ]);
  const asked = [5, 6, 7, 8, 9].map((at) => stored(at, { isAsked: true }));
  const all = own(stored(1), stored(2), stored(3), ...asked);
  expect(times(snapshotsToPrune(all, asked[4].name, 5))).toEqual([1, 5, 6]);
});

test("a member on an old copy prunes none that is ahead of it", () => {
  const saved = stored(9, { index: 3 });
  expect(snapshotsToPrune(own(stored(1), stored(2), saved), saved.name, 1)).toEqual([]);
});

test("a long list keeps the newest of the own and of every other cluster", () => {
  const many = (more, from) =>
    Array.from({ length: 200 }, (_, count) => stored(from + count, more));
  const listed = shortlist(
    [...many({}, 1000), ...many({ clusterId: "c2" }, 5000), stored(1, { clusterId: "c3" })],
    [owner],
    100,
  );
  expect(listed).toHaveLength(100);
  expect(listed).toEqual(
    expect.arrayContaining([
      stored(1199),
      stored(5199, { clusterId: "c2" }),
      stored(1, { clusterId: "c3" }),
    ]),
  );
  expect(own(...listed).length).toBeGreaterThanOrEqual(75);
});

test("a long list keeps the latest, where undone ones are further in the log", () => {
  const undone = Array.from({ length: 200 }, (_, count) => stored(count, { index: 500 + count }));
  const since = stored(300, { index: 90 });
  expect(shortlist([...undone, since], [owner], 100)).toContain(since);
});

test("a stream that is changed or cut short never shows in the store", async () => {
  const db = Buffer.alloc(1024, 7);
  const hash = createHash("sha256").update(db).digest();
  expect(await buffer(withHashCheck([db, hash]))).toEqual(Buffer.concat([db, hash]));
  const folder = scratchDir();
  for (const chunks of [[db], [db.subarray(1), hash], []]) {
    const saving = new DirectoryStore(folder).save(
      "a.db",
      withHashCheck(chunks),
      new AbortController().signal,
    );
    await expect(saving).rejects.toThrow("does not match etcd's hash");
  }
  expect(readdirSync(folder)).toEqual([]);
});

test("a location has one spelling, and a URL that is not S3's is no folder", () => {
  expect(["S3://b/p/", "s3://b//p", "s3://b/", "here/"].map(parseLocation)).toEqual([
    "s3://b/p",
    "s3://b/p",
    "s3://b",
    resolve("here"),
  ]);
  for (const text of ["", "s3://", "s3:/b", "gs://b", "https://minio/b", "s3://key:secret@b"])
    expect(() => parseLocation(text), text).toThrow("Give a directory");
});
