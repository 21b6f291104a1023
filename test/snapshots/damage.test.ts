import { createHash, randomBytes } from "node:crypto";
import { readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import pino from "pino";
import { expect, test } from "vitest";
import { SnapshotChecker } from "../../src/agent/snapshots/checker.ts";
import { restAfterCheck } from "../../src/snapshots/damage.ts";
import { DirectoryStore } from "../../src/snapshots/directory-store.ts";
import { nameOf, ownedBy } from "../../src/snapshots/label.ts";
import { withHashCheck } from "../../src/snapshots/save.ts";
import { scratchDir } from "../support/scratch.ts";

const owner = { clusterId: "abc", lifeId: "def" };
const pages = randomBytes(65_536);
const whole = Buffer.concat([pages, createHash("sha256").update(pages).digest()]);
const flipped = Buffer.from(whole).fill(whole[100] ^ 1, 100, 101);

function folder() {
  const location = scratchDir();
  const store = new DirectoryStore(location);
  let time = 1000;
  const newChecker = () =>
    new SnapshotChecker(
      { location, every: 1000, keep: 2 },
      pino({ enabled: false }),
      new AbortController().signal,
    );
  function put(index, bytes) {
    const label = { ...owner, at: ++time, revision: index, term: 1, index, authVersion: 1 };
    const name = nameOf({ ...label, isAsked: false });
    writeFileSync(join(location, name), bytes);
    utimesSync(join(location, name), time, time);
    return name;
  }
  const counted = async (checker) => ownedBy(owner, await checker.list(store, owner));
  return { location, store, newChecker, put, counted };
}

const namesOf = (snapshots) => snapshots.map(({ name }) => name);

test("a hash is checked wherever the pieces end", async () => {
  for (const cut of [1, 65_536, 65_540, whole.length - 1]) {
    const pieces = Readable.from([whole.subarray(0, cut), whole.subarray(cut)]);
    expect((await buffer(withHashCheck(pieces))).equals(whole)).toBe(true);
  }
});

test.for([
  ["a changed bit", flipped],
  ["a cut", whole.subarray(0, 4096)],
  ["no bytes", Buffer.alloc(0)],
])("a snapshot with %s does not count, and is replaced at the same index", async ([, bytes]) => {
  const { store, newChecker, put, counted } = folder();
  const [good, bad] = [put(5, whole), put(5, bytes)];
  const checker = newChecker();
  expect(namesOf(await counted(checker))).toEqual([good]);
  expect(checker.damaged.name).toBe(bad);
  expect(namesOf(ownedBy(owner, await store.list()))).toEqual([good]);
  expect(checker.needsReplacement(await counted(checker), 5)).toBe(true);
  // A member on an old copy of its data cannot replace it.
  expect(checker.needsReplacement(await counted(checker), 4)).toBe(false);
  put(5, whole);
  expect(checker.needsReplacement(await counted(checker), 5)).toBe(false);
});

test("damaged ones go once they are replaced, the newest last, and no whole one with them", async () => {
  const { location, store, newChecker, put, counted } = folder();
  const [first, , second] = [put(1, whole), put(2, flipped), put(3, flipped)];
  const checker = newChecker();
  expect(namesOf(await counted(checker))).toEqual([first]);
  const next = put(4, whole);
  await checker.prune(store, owner);
  expect(readdirSync(location)).toEqual([first, second, `${second}.damaged`, next]);
  const last = put(5, whole);
  await checker.prune(store, owner);
  expect([readdirSync(location), checker.damaged]).toEqual([[first, next, last], undefined]);
});

test("a snapshot that is copied back whole counts again", async () => {
  const { location, newChecker, put, counted } = folder();
  const name = put(1, flipped);
  expect(await counted(newChecker())).toEqual([]);
  utimesSync(join(location, `${name}.damaged`), 2000, 2000);
  writeFileSync(join(location, name), whole);
  expect(namesOf(await counted(newChecker()))).toEqual([name]);
});

test("a store that does not hand a snapshot over gives no verdict", async () => {
  const { store, newChecker, put, counted } = folder();
  const name = put(1, whole);
  store.read = () => Promise.reject(new Error("Access Denied"));
  expect(namesOf(await counted(newChecker()))).toEqual([name]);
});

test("an agent downloads a gigabyte a day for its checks, and reads one an hour from a folder", () => {
  const hours = (location) => restAfterCheck(location, 1024 ** 3) / 3_600_000;
  expect([hours("s3://b/p"), hours("/backups")]).toEqual([24, 1]);
});
