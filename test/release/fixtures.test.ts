import { copyFileSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { restore } from "../../src/store/backup.ts";
import { readPostgresVersion } from "../../src/store/postgres/migrate.ts";
import { withClient } from "../../src/store/postgres/pool.ts";
import { openDatabase } from "../../src/store/sqlite/driver.ts";
import { readVersion } from "../../src/store/sqlite/file.ts";
import { adminKey, apiAs, call, peer, tokenAt } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { listed } from "../support/fleet.ts";
import { cli } from "../support/muster.ts";
import { run } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";
import { startService } from "../support/service.ts";

// The release wrote these files, and each JSON file holds what it answered. Never edit one.
const fixture = (release, file) =>
  join(import.meta.dirname, `../fixtures/release-${release}`, file);
const formats = { "1f8e029": { version: 1, tokens: 10 }, "7db3cb5": { version: 2, tokens: 13 } };
const baseUrl = "http://discovery.example";

async function loadDatabase(release, kind) {
  const db = await emptyDatabase(kind);
  if (kind === "sqlite") copyFileSync(fixture(release, "sqlite.db"), db);
  else {
    // The dump goes into this test's schema, without the lines that are meant for psql.
    const dump = readFileSync(fixture(release, "postgres.sql"), "utf8").replace(
      /^\\.*|^.*'search_path'.*|\bpublic\./gm,
      "",
    );
    await withClient(db, (client) => client.query(dump));
  }
  return db;
}

async function loadBackup(release, source, target) {
  const [file, db] = [join(scratchDir(), "backup"), await emptyDatabase(target)];
  copyFileSync(fixture(release, `${source}.backup`), file);
  expect(await restore(file, db)).toMatchObject({ restored: formats[release].tokens, kept: 0 });
  return db;
}

/** A database whose first migration was killed after some of its rows. */
async function loadHalfMigrated(release, kind) {
  const db = await loadDatabase(release, kind);
  const killer = join(import.meta.dirname, "die-in-migration.cjs");
  const { stdout } = await run(
    process.execPath,
    ["--require", killer, cli, "serve", "--db", db, "--addr", "127.0.0.1:0", "--grpc-addr", "off"],
    { env: { DISC_ADMIN_KEY: adminKey } },
  );
  expect(stdout).not.toContain("listening");
  if (kind === "postgres")
    expect(await withClient(db, readPostgresVersion)).toBe(formats[release].version);
  else {
    const file = openDatabase(db);
    expect([readVersion(file), statSync(`${db}.lock`).isFile()]).toEqual([
      formats[release].version,
      true,
    ]);
    file.close();
  }
  return db;
}

const loaders = {
  database: loadDatabase,
  "half-migrated database": loadHalfMigrated,
  backup: loadBackup,
};
const cases = [
  ["sqlite", "database", "sqlite"],
  ["postgres", "database", "postgres"],
  ["sqlite", "half-migrated database", "sqlite"],
  ["postgres", "half-migrated database", "postgres"],
  ["sqlite", "backup", "sqlite"],
  ["sqlite", "backup", "postgres"],
  ["postgres", "backup", "sqlite"],
  ["postgres", "backup", "postgres"],
];

/** The release had a problem's note as a comment in its command. */
function withNoteApart(value) {
  const [next, note] = value?.next?.split("  # ") ?? [];
  if (note === undefined) return value;
  return { ...value, next, note: note.replace("follows it, or plans", "to follow it, or to plan") };
}

/** What only format 2 has. */
async function expectFleet({ origin }, token, { audit, keys, teamKey }) {
  const [admin, team] = [apiAs(origin, adminKey), apiAs(origin, teamKey)];
  expect([await admin.get("/audit?limit=200"), await admin.get("/keys")]).toEqual([audit, keys]);
  const named = token("named");
  for (const query of ["name=ledger", "label=env", "search=x.example", "state=complete"])
    expect(await listed(origin, query, teamKey), query).toEqual([named.name]);
  expect(await listed(origin, "label=env=test")).toEqual([token("complete").name]);
  expect((await team.ask({ name: "LEDGER" })).body.token).toBe(named.name);
  // No agent has reported since its recovery, and yet it outlives its founder's entry.
  const recovered = token("recovered");
  await recovered.remove({ id: (await recovered.show()).members[0].key });
  expect(await recovered.show()).toMatchObject({ life: 2, recovery: { state: "starting" } });
  expect((await named.show()).marks).toMatchObject([{ index: 20 }]);
}

testWith("postgres").each(
  Object.keys(formats).flatMap((release) => cases.map((each) => [release, ...each])),
)("%s's %s %s opens whole on %s", async (release, source, form, target) => {
  const { at, counts, tokens, answers, ...fleet } = JSON.parse(
    readFileSync(fixture(release, `${source}.json`), "utf8"),
    // The release's clock ran on while it answered.
    (field, value) =>
      field === "judgedAt"
        ? expect.any(String)
        : ["downFor", "notServingFor"].includes(field) && value
          ? expect.closeTo(value, -4)
          : withNoteApart(value),
  );
  const db = await loaders[form](release, source, target);
  const settings = { baseUrl, grpcHost: "discovery.example:8088" };
  // Silences count from the service's start, and the release had run before its agents reported.
  let now = at - 10_000;
  const service = await startService({ db, settings, clock: () => now });
  const { origin } = service;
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
  await service.review();
  await expectOldAnswers();

  // Format 1 does not tell whose key made a token, and its clusters stay monitored all the same.
  const admin = apiAs(origin, adminKey);
  const strangers = (await admin.get("/strangers")).tokens.map(({ url }) => new URL(url).pathname);
  expect(strangers).toContain(tokens.chosen.path);
  expect(strangers.includes(tokens.agents.path)).toBe(formats[release].version === 1);
  expect((await admin.get("/strangers?unmonitored=true")).tokens).toEqual([]);
  expect(JSON.stringify(await admin.get("/prometheus"))).toContain("a.example:2379");

  const searches = {
    waiter: "forming",
    "two.example": "complete",
    spare: "agents",
    foundling: "adopted",
    prod: "chosen",
  };
  for (const [search, role] of Object.entries(searches))
    expect(await listed(origin, `search=${search}`)).toEqual([(await token(role).show()).token]);
  expect(await listed(origin, "health=healthy")).toContain(token("agents").name);
  const read = async (role, path = "") =>
    call((await token(role).show()).readUrl.replace(baseUrl, origin) + path);
  expect((await read("agents")).text.trim()).toBe(
    "http://a.example:2379,http://b.example:2379,http://c.example:2379",
  );
  for (const role of Object.keys(tokens).filter((each) => !["rotated", "renamed"].includes(each)))
    expect((await read(role, "/health")).body, role).toHaveProperty("status");

  if (fleet.teamKey) await expectFleet(service, token, fleet);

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
