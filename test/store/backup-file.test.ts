import { readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { backUp, restore } from "../../src/store/backup.ts";
import { emptyDatabase } from "../support/database.ts";
import { scratchDir } from "../support/scratch.ts";
import { startService } from "../support/service.ts";

// As FAT, many SMB shares and mounted buckets answer.
vi.mock("node:fs/promises", async (original) => ({
  ...(await original()),
  link: () => Promise.reject(Object.assign(new Error("EPERM: link"), { code: "EPERM" })),
}));

async function setUp() {
  const db = await emptyDatabase();
  await (await startService({ db })).newToken();
  const folder = scratchDir();
  return { db, folder, file: join(folder, "backup.db") };
}

test("without hard links, one of several backups to a name gets it, whole and private", async () => {
  const { db, folder, file } = await setUp();
  const results = await Promise.all(
    Array.from({ length: 5 }, () => backUp(db, file).catch(({ message }) => message)),
  );
  expect(results.filter((result) => !/never overwrites/.test(result))).toEqual([1]);
  expect(readdirSync(folder)).toEqual(["backup.db"]);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(await restore(file, await emptyDatabase())).toMatchObject({ restored: 1 });
});

test("a file that appears while the backup is made stays, and so does a link to nothing", async () => {
  const { db, folder, file } = await setUp();
  const backup = backUp(db, file);
  writeFileSync(file, "notes");
  await expect(backup).rejects.toThrow("never overwrites");
  expect(readFileSync(file, "utf8")).toBe("notes");
  symlinkSync("unmounted/backup.db", join(folder, "link"));
  await expect(backUp(db, join(folder, "link"))).rejects.toThrow("never overwrites");
  expect(readdirSync(folder)).toEqual(["backup.db", "link"]);
});

test("a missing folder is named", async () => {
  const { db, folder } = await setUp();
  await expect(backUp(db, join(folder, "gone/backup.db"))).rejects.toThrow(
    `the folder ${folder}/gone does not exist`,
  );
});
