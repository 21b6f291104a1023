import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { readDb } from "../../../src/etcd/data-dir/db/db.ts";
import { inspectDataDir } from "../../../src/etcd/data-dir/inspect.ts";
import { readLayout } from "../../../src/etcd/data-dir/layout.ts";
import { identityOf, isLockOn, parseLocks } from "../../../src/etcd/data-dir/locks.ts";
import { scratchDir } from "../../support/scratch.ts";
import { bootstrap, dirWith, segment, segmentPath, snapshot, snapshotPath } from "./synthetic.ts";

const unused = { [segmentPath()]: segment(bootstrap).bytes };

test("a missing dir or WAL dir is no fault", async () => {
  const folder = scratchDir();
  expect(await inspectDataDir(join(folder, "data"), join(folder, "wal"))).toMatchObject({
    exists: false,
    hasWal: false,
    holder: { isHeld: false },
    mayHoldData: false,
    faults: [],
  });
});

test("other names are listed, and are not data", async () => {
  const folder = dirWith({
    ...unused,
    "lost+found/1": "",
    "notes.txt": "",
    "member/wal/0.tmp": "",
  });
  expect(await inspectDataDir(folder)).toMatchObject({
    otherNames: ["lost+found", "notes.txt"],
    mayHoldData: false,
  });
});

test.each([
  "member/snap/0000000000000009.snap.db",
  "member/snap/db.tmp.123",
  `${segmentPath()}.broken`,
  "member/copy",
  "wal",
])("%s may hold data", async (path) => {
  const folder = dirWith({ ...unused, [path]: "content" });
  expect(await inspectDataDir(folder)).toMatchObject({
    strayPaths: [join(folder, path)],
    mayHoldData: true,
    faults: [],
  });
});

test("so may the usual WAL when another is named, and a snapshot that no WAL knows", async () => {
  expect((await inspectDataDir(dirWith(unused), scratchDir())).mayHoldData).toBe(true);
  const folder = dirWith({ ...unused, [snapshotPath(9, 9)]: snapshot(9, 9, { 1: { key: "x" } }) });
  expect(await inspectDataDir(folder)).toMatchObject({ snapshot: null, mayHoldData: true });
});

describe.each([
  ["a FIFO", (path) => execFileSync("mkfifo", [path])],
  ["a broken link", (path) => symlinkSync(`${path}-gone`, path)],
  ["a link to itself", (path) => symlinkSync(path, path)],
  ["a file of text", (path) => dirWith({ [path]: "text" }, "/")],
])("%s is a fault", (_, make) => {
  const places = ["", "member", "member/wal", "member/snap", "member/snap/db", "proxy"];
  test.each([...places, "proxy/cluster", segmentPath(), snapshotPath(1, 1)])(
    "at data/%s",
    async (place) => {
      const folder = join(scratchDir(), "data");
      const path = join(folder, place);
      mkdirSync(dirname(path), { recursive: true });
      make(path);
      const report = await inspectDataDir(folder);
      expect(report).toMatchObject({ exists: true, mayHoldData: true });
      expect(report.faults[0].message).toContain(path);
    },
  );
});

test.skipIf(process.getuid() === 0)("a dir that may not be read is a fault", async () => {
  const folder = dirWith(unused);
  chmodSync(join(folder, "member"), 0);
  const { faults } = await inspectDataDir(folder);
  chmodSync(join(folder, "member"), 0o700);
  expect(faults[0]).toEqual({ code: "unreadable", message: expect.stringContaining("EACCES") });
});

test("a dir of etcd 0.4 is not guessed at", async () => {
  const { faults } = await inspectDataDir(dirWith({ conf: "{}", log: "entries" }));
  expect(faults).toMatchObject([{ code: "unknown-layout" }]);
});

test("readLayout and readDb throw, naming the file", async () => {
  const path = join(dirWith({ file: "x".repeat(5000) }), "file");
  await expect(readLayout(path)).rejects.toThrow(/ENOTDIR/);
  await expect(readDb(path)).rejects.toThrow(`${path}: is not an etcd db`);
  rmSync(path);
  await expect(readDb(path)).rejects.toThrow(/ENOENT/);
});

test("locks match by device and inode, and waiters and leases hold nothing", () => {
  const locks = parseLocks(
    [
      "1: FLOCK  ADVISORY  WRITE 41 103:02:900 0 EOF",
      "1: -> FLOCK  ADVISORY  WRITE 42 103:02:900 0 EOF",
      "2: OFDLCK ADVISORY  WRITE -1 00:2f:900 0 EOF",
      "3: LEASE  ACTIVE    READ 43 103:02:900 0 EOF",
      "4: POSIX  ADVISORY  WRITE 44 08:01:900 0 EOF",
      "5: FLOCK  ADVISORY  WRITE 45 103:02:901 0 EOF",
    ].join("\n"),
  );
  const file = identityOf({ dev: 0x10302n, ino: 900n });
  expect(locks.map((lock) => [lock.pid, isLockOn(lock, file)])).toEqual([
    [41, "yes"],
    [null, "maybe"],
    [44, "no"],
    [45, "no"],
  ]);
});
