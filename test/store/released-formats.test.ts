import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readMigrations } from "../../src/store/migrations.ts";
import { openSqliteFile } from "../../src/store/sqlite/file.ts";
import { call } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { startService } from "../support/service.ts";

// A fixture holds the rows that a format's release wrote, and what its API answered for them. Never edit one.
test.each([1])("a database of format %i opens whole", async (format) => {
  const { rows, key, keyedToken, answers } = JSON.parse(
    readFileSync(join(import.meta.dirname, `../fixtures/format-${format}.json`), "utf8"),
  );
  const db = await emptyDatabase("sqlite");
  const file = openSqliteFile(db, readMigrations("sqlite").slice(0, format));
  const insert = file.db.prepare(
    "INSERT INTO tokens (name, state, pinned, used_at, changed_at, document) VALUES (?, ?, ?, ?, ?, ?)",
  );
  for (const row of rows) insert.run(row);
  file.close();

  const { origin } = await startService({ db, settings: { baseUrl: "http://discovery.example" } });
  for (const [path, answer] of Object.entries(answers))
    expect((await call(origin + path)).body).toMatchObject(answer);
  expect((await call(`${origin}/${keyedToken}/rotate`, { method: "POST", key })).status).toBe(200);
});
