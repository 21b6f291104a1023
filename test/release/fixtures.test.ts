import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { restore } from "../../src/store/backup.ts";
import { withClient } from "../../src/store/postgres/pool.ts";
import { adminKey, call, peer, tokenAt } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { listed } from "../support/fleet.ts";
import { testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";
import { startService } from "../support/service.ts";

// The release wrote these files, and each JSON file holds what it answered. Never edit one.
const fixture = (file) => join(import.meta.dirname, "../fixtures/release-1f8e029", file);
const baseUrl = "http://discovery.example";

async function loadDatabase(kind) {
  const db = await emptyDatabase(kind);
  if (kind === "sqlite") copyFileSync(fixture("sqlite.db"), db);
  else {
    // The dump goes into this test's schema, without the lines that are meant for psql.
    const dump = readFileSync(fixture("postgres.sql"), "utf8").replace(
      /^\\.*|^.*'search_path'.*|\bpublic\./gm,
      "",
    );
    await withClient(db, (client) => client.query(dump));
  }
  return db;
}

async function loadBackup(source, target) {
  const [file, db] = [join(scratchDir(), "backup"), await emptyDatabase(target)];
  copyFileSync(fixture(`${source}.backup`), file);
  expect(await restore(file, db)).toMatchObject({ restored: 10, kept: 0 });
  return db;
}

testWith("postgres").each([
  ["sqlite", "database", "sqlite"],
  ["postgres", "database", "postgres"],
  ["sqlite", "backup", "sqlite"],
  ["sqlite", "backup", "postgres"],
  ["postgres", "backup", "sqlite"],
  ["postgres", "backup", "postgres"],
])("the release's %s %s opens whole on %s", async (source, form, target) => {
  const { at, counts, tokens, answers } = JSON.parse(
    readFileSync(fixture(`${source}.json`), "utf8"),
    // The release's clock ran on while it answered.
    (field, value) => (field === "downFor" && value ? expect.closeTo(value, -3) : value),
  );
  const db = await (form === "backup" ? loadBackup(source, target) : loadDatabase(source));
  const settings = { baseUrl, grpcHost: "discovery.example:8088" };
  // Silences count from the service's start, and the release had run before its agents reported.
  let now = at - 10_000;
  const { origin, store } = await startService({ db, settings, clock: () => now });
  now = at;
  const token = (role) => tokenAt(origin + tokens[role].path, tokens[role].key);
  async function expectOldAnswers() {
    for (const [path, answer] of Object.entries(answers)) {
      const { status, body } = await call(origin + path);
      expect.soft({ status, body }, path).toMatchObject(answer);
    }
    expect((await call(`${origin}/api/v1/tokens`, { key: adminKey })).body.counts).toEqual(counts);
  }
  await expectOldAnswers();
  await expect.poll(() => store.findOutdated(1)).toEqual([]);
  await expectOldAnswers();

  const searches = {
    waiter: "forming",
    "two.example": "complete",
    spare: "agents",
    foundling: "adopted",
    prod: "chosen",
  };
  for (const [search, role] of Object.entries(searches))
    expect(await listed(origin, `search=${search}`)).toEqual([(await token(role).show()).token]);
  expect(await listed(origin, "health=healthy")).toEqual([token("agents").name]);
  const read = async (role, path = "") =>
    call((await token(role).show()).readUrl.replace(baseUrl, origin) + path);
  expect((await read("agents")).text.trim()).toBe(
    "http://a.example:2379,http://b.example:2379,http://c.example:2379",
  );
  for (const role of Object.keys(tokens).filter((each) => each !== "rotated"))
    expect((await read(role, "/health")).body, role).toHaveProperty("status");

  const { seed } = await token("forming").show();
  await token("forming").fill(peer("next", seed), peer("last", seed));
  expect((await token("forming").show()).founders.map(({ name }) => name)).toEqual([
    "waiter",
    "next",
    "last",
  ]);
  for (const role of ["complete", "successor", "chosen"])
    expect((await token(role).order("pin")).status).toBe(200);
});
