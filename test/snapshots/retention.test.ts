import { expect, test } from "vitest";
import { planRoom, roomForEtcd } from "../../src/agent/snapshots/room.ts";
import { isBookkeeping } from "../../src/etcd/data-dir/change/move-aside.ts";
import { labelOf, nameOf, ownedBy } from "../../src/snapshots/label.ts";
import { dataDirOf, defaultStoreOf, parseStoreChoice } from "../../src/snapshots/location.ts";
import { expendableOf, leftoversToPrune, snapshotsToPrune } from "../../src/snapshots/retention.ts";

const [hour, day, mib] = [3_600_000, 86_400_000, 1024 ** 2];
const start = Date.UTC(2030, 0, 1);
const owner = { clusterId: "c1", lifeId: "aa-bb" };

/** The snapshot at a place in the log, which is also its revision and, unless given, its hour. */
const stored = (index, more = {}) => {
  const label = { ...owner, term: 2, index, revision: index, authVersion: 1, isAsked: false };
  const at = start + index * hour;
  return { name: nameOf({ ...label, at, ...more }), size: 544, modifiedAt: at };
};
const range = (from, to) => Array.from({ length: to - from }, (_, count) => from + count);
const indexes = (snapshots) => snapshots.map(({ name }) => labelOf(name).index);

/** What is left, oldest first, when each is saved and pruned after in turn. */
function keptOf(snapshots, keep?) {
  let kept = [];
  for (const saved of snapshots) {
    const own = ownedBy(owner, [...kept, saved]);
    const old = snapshotsToPrune(own, saved.name, keep);
    kept = own.filter((each) => !old.includes(each));
  }
  return indexes(kept).reverse();
}
const hourly = (from, to) => range(from, to).map((index) => stored(index));

test("each data dir has a folder of its own, which nothing takes for a data dir", () => {
  expect(defaultStoreOf("/var/lib/etcd/")).toBe("/var/lib/muster-etcd-snapshots");
  const store = defaultStoreOf("/var/lib/etcd/n1.etcd");
  expect([isBookkeeping(store.split("/").at(-1)), store.endsWith(".etcd")]).toEqual([true, false]);
  expect(dataDirOf(store)).toBe("/var/lib/etcd/n1.etcd");
  expect(["off", "OFF ", "/off"].map(parseStoreChoice)).toEqual(["off", "off", "/off"]);
});

test("by default the first of each day stays for a week, and --snapshot-keep is exact", () => {
  const dailies = range(13, 20).map((days) => days * 24);
  expect(keptOf(hourly(1, 490))).toEqual([...dailies, ...range(466, 490)]);
  expect(keptOf(hourly(1, 490), 24)).toEqual(range(466, 490));
  // The cluster's first has no keys.
  expect(keptOf(hourly(1, 60)).slice(0, 2)).toEqual([2, 24]);
});

test("no number of asked ones pushes out a daily one", () => {
  const asked = range(100, 400).map((index) =>
    stored(index, { at: start + 99 * hour, isAsked: true }),
  );
  expect(keptOf([...hourly(1, 100), ...asked]).slice(0, 5)).toEqual([2, 24, 48, 72, 89]);
});

test.for([400 * day, -400 * day, -2 * day])(
  "a clock that steps by %d ms costs one daily at most",
  (step) => {
    const stepped = range(200, 230).map((index) =>
      stored(index, { at: start + index * hour + step }),
    );
    // Two more days have begun, by that clock.
    expect(keptOf([...hourly(1, 200), ...stepped])).toEqual(
      expect.arrayContaining([72, 96, 120, 144, 168, 192]),
    );
  },
);

const earlier = (life, from, to) =>
  range(from, to).map((index) => stored(index, { lifeId: `aa-${life}` }));
const leftOf = (all) => {
  const old = leftoversToPrune(owner, all);
  return all.filter((each) => !old.includes(each) && !each.name.includes("aa-bb"));
};

test("earlier clusters' snapshots stay for a week, and then the newest of the last three", () => {
  const others = range(1, 13).flatMap((life) => earlier(life, 10 * life, 10 * life + 2));
  const newest = range(3, 10).map((life) => 10 * life + 1);
  expect(indexes(leftOf([...others, ...hourly(200, 300)]))).toEqual([
    ...newest,
    ...[100, 101, 110, 111, 120, 121],
  ]);
  expect(indexes(leftOf([...others, ...hourly(200, 400)]))).toEqual([101, 111, 121]);
});

test("empty clusters push out no earlier one, and a person's own file stays", () => {
  const kept = [...earlier(1, 5, 7), { name: "mine.db", size: 544, modifiedAt: 0 }];
  const empty = range(20, 40).map((index) => stored(index, { lifeId: `aa-${index}`, revision: 1 }));
  expect(leftOf([...kept, ...empty, stored(50, { revision: 1 })])).toEqual(kept);
});

test("for room the daily ones go last, and no cluster's last good one ever", () => {
  const cut = { ...stored(28), size: 512 };
  const damaged = { ...stored(29), isDamaged: true };
  const all = [...earlier(1, 2, 5), ...hourly(22, 28), cut, damaged];
  expect(indexes(expendableOf(owner, all, true))).toEqual([29, 2, 3, 23, 25, 26, 28, 22, 24]);
  expect(indexes(expendableOf(owner, all, false))).toEqual([29, 23, 25, 26, 28, 22, 24]);
});

test("for room the latest goes last, where undone ones are further in the log", () => {
  const since = [8, 9].map((index) => stored(index, { at: start + (50 + index) * hour }));
  expect(indexes(expendableOf(owner, [...hourly(50, 53), ...since], true)).at(-1)).toBe(9);
});

test("etcd needs room to grow to its quota and be defragmented there, or to be recovered", () => {
  const needs = (db, wal, quota) =>
    roomForEtcd({ dbBytes: db * mib, walBytes: wal * mib, dbQuota: quota * mib }) / mib;
  expect([needs(100, 128, 2048), needs(2000, 500, 2048), needs(100, 128, 0)]).toEqual([
    ...[1948 + 2048 + 256, 4000 + 500 + 256, 200 + 128 + 256],
  ]);
});

test("older ones make room for a new one, and none goes in vain", () => {
  const held = hourly(1, 5).map((each) => ({ ...each, size: 100 * mib }));
  const plan = (free, size) => {
    const room = { freeBytes: free * mib, reservedBytes: 1000 * mib };
    const { fits, toRemove } = planRoom(room, held, held.slice(0, -1), size * mib);
    return [fits, indexes(toRemove)];
  };
  expect(plan(1100, 100)).toEqual([true, []]);
  expect(plan(999, 100)).toEqual([true, [1, 2]]);
  expect(plan(1000, 301)).toEqual([false, []]);
  expect(plan(850, 301)).toEqual([false, [1, 2]]);
  expect(plan(10, 1)).toEqual([false, [1, 2, 3]]);
});

test("a small cluster on a disk that is smaller than its quota has snapshots all the same", () => {
  const room = { freeBytes: 1000 * mib, reservedBytes: 4352 * mib };
  expect([1, 21].map((size) => planRoom(room, [], [], size * mib).fits)).toEqual([true, false]);
});
