import { readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { readMigrations } from "../../src/store/migrations.ts";
import { openStore } from "../../src/store/open.ts";
import { openSqliteFile } from "../../src/store/sqlite/file.ts";
import { muster, serve } from "../support/muster.ts";
import { scratchDir } from "../support/scratch.ts";
import { recordsOf } from "../support/service.ts";

const newPath = () => join(scratchDir(), "muster.db");

test("syncs every commit, in a file that only its owner reads", () => {
  const path = newPath();
  const file = openSqliteFile(path);
  expect(file.db.pragma("synchronous", { simple: true })).toBe(2);
  expect([path, `${path}-wal`].map((each) => statSync(each).mode & 0o777)).toEqual([0o600, 0o600]);
  file.close();
});

test("concurrent writes share a commit", async () => {
  const path = newPath();
  const store = await openStore(path);
  const before = statSync(`${path}-wal`).size;
  const save = (name) =>
    store.update(name, () => ({
      records: recordsOf(name, {}, 1),
    }));
  await Promise.all(Array.from({ length: 100 }, (_, number) => save(`t${number}`)));
  // A commit each would append at least one 4 KiB page each.
  expect(statSync(`${path}-wal`).size - before).toBeLessThan(30 * 4096);
  await store.close();
});

test("a migration that fails leaves nothing of itself", () => {
  const path = newPath();
  const shipped = readMigrations("sqlite");
  const broken = { version: 999, sql: "CREATE TABLE half (a); NOT SQL" };
  expect(() => openSqliteFile(path, [...shipped, broken])).toThrow(/syntax/);
  const file = openSqliteFile(path);
  expect(file.db.pragma("user_version", { simple: true })).toBe(shipped.at(-1).version);
  expect(file.db.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'half'").all()).toEqual([]);
  file.close();
});

test("refuses a database from a newer version", async () => {
  const path = newPath();
  openSqliteFile(path, [...readMigrations("sqlite"), { version: 999, sql: "" }]).close();
  await expect(openStore(path)).rejects.toThrow(/newer Muster \(format 999/);
});

test("leaves other files as they are", async () => {
  const [foreign, text] = [newPath(), newPath()];
  new Database(foreign).exec("CREATE TABLE theirs (a)").close();
  writeFileSync(text, "notes ".repeat(100));
  const before = [foreign, text].map((path) => readFileSync(path));
  await expect(openStore(foreign)).rejects.toThrow(/not a Muster database/);
  await expect(openStore(text)).rejects.toThrow(/not a database/);
  expect([foreign, text].map((path) => readFileSync(path))).toEqual(before);
});

test("refuses a database that another Muster is serving, by any path", async () => {
  const [db, link] = [newPath(), newPath()];
  await serve([], { db });
  symlinkSync(db, link);
  for (const path of [db, link]) {
    const second = await muster([
      "serve",
      "--db",
      path,
      "--addr",
      "127.0.0.1:0",
      "--grpc-addr",
      "off",
    ]);
    expect(second).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("another Muster is serving it"),
    });
  }
});
