import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { call } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { muster, serve } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("postgres");

/** A replica that cannot write to its folder. File modes do not stop root, and a file in the way does. */
async function confined() {
  const cwd = scratchDir();
  writeFileSync(join(cwd, "state"), "");
  const env = { STATE_DIRECTORY: join(cwd, "state"), HOME: scratchDir(), TMPDIR: scratchDir() };
  return { cwd, env, db: await emptyDatabase("postgres") };
}

const noticeOf = ({ process }) => JSON.parse(process.stdout.match(/.*admin key.*/)[0]);

test.each([
  ["STATE_DIRECTORY", (folder) => ({ STATE_DIRECTORY: `${folder}:/other` }), "admin.key"],
  ["./data", () => ({ STATE_DIRECTORY: "" }), "data/admin.key"],
])("on PostgreSQL the admin key is made in %s", async (_, variables, file) => {
  const cwd = scratchDir();
  const options = { cwd, env: variables(cwd), db: await emptyDatabase("postgres") };
  const service = await serve(["--private"], options);
  const { path, msg } = noticeOf(service);
  const key = readFileSync(path, "utf8").trim();
  expect(msg).toMatch(/is new$/);
  expect([path, statSync(path).mode & 0o777]).toEqual([join(cwd, file), 0o600]);
  expect(service.process.log).not.toContain(key);
  await service.process.stop();
  await service.start();
  expect((await call(`${service.origin}/new`, { key })).status).toBe(200);
  expect(noticeOf(service)).toMatchObject({ path, msg: expect.stringMatching(/file$/) });
});

test("a key whose file lies elsewhere stays the key, and no second one is made", async () => {
  const { db, cwd, env } = await confined();
  const [old, usual] = [scratchDir(), scratchDir()];
  const first = await serve([], { db, env: { STATE_DIRECTORY: old } });
  await first.process.stop();
  const key = readFileSync(join(old, "admin.key"), "utf8").trim();
  for (const folder of [usual, env.STATE_DIRECTORY]) {
    const service = await serve(["--private"], { db, cwd, env: { STATE_DIRECTORY: folder } });
    expect((await call(`${service.origin}/new`, { key })).status).toBe(200);
    expect(noticeOf(service)).toMatchObject({
      level: "warn",
      msg: expect.stringContaining(`is not in ${folder}/admin.key`),
    });
  }
  expect(readdirSync(usual)).toEqual([]);
});

test("if its folder cannot be written, the first start says what to set, and leaves no key that nobody has", async () => {
  const { db, cwd, env } = await confined();
  const { code, stderr } = await muster(["serve", "--db", db], { cwd, env });
  expect([code, stderr]).toEqual([1, expect.stringContaining("set DISC_ADMIN_KEY")]);
  const service = await serve([], { db, cwd, env: { ...env, STATE_DIRECTORY: cwd } });
  expect(noticeOf(service).path).toBe(join(cwd, "admin.key"));
});
