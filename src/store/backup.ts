import { existsSync, lstatSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm, rmdir, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Client, QueryResultRow } from "pg";
import { syncPath } from "../etcd/data-dir/files.ts";
import type { TeamKey } from "../fleet/keyring.ts";
import { fromAuditRow } from "./audit-rows.ts";
import { addMissingTokens, batchSize, type Merged, merge } from "./merge.ts";
import { pendingMigrations, readMigrations } from "./migrations.ts";
import { cannotOpen, isPostgres, openStore } from "./open.ts";
import { documentColumns } from "./postgres/finders.ts";
import { readPostgresVersion, withClient } from "./postgres/pool.ts";
import { selectKeys } from "./postgres/records.ts";
import { type Documents, fromDocuments, type Row, toRow } from "./rows.ts";
import { openDatabase } from "./sqlite/driver.ts";
import { openSqliteFile, readVersion } from "./sqlite/file.ts";
import type { Store } from "./store.ts";

/** One read transaction, which a serving Muster does not wait for. */
async function copySqlite(source: string, target: string): Promise<void> {
  const db = openDatabase(resolve(source), { readonly: true, fileMustExist: true });
  try {
    if (readVersion(db) === 0) throw new Error("it is not a Muster database");
    await writeFile(target, "", { mode: 0o600 });
    db.prepare("VACUUM INTO ?").run(target);
  } finally {
    db.close();
  }
}

/** Hands a query's rows on in batches. It needs a transaction. */
async function copyRows<Item extends QueryResultRow>(
  client: Client,
  query: string,
  add: (rows: Item[]) => unknown,
): Promise<void> {
  await client.query(`DECLARE copied NO SCROLL CURSOR FOR ${query}`);
  for (let isDone = false; !isDone; ) {
    const { rows } = await client.query<Item>(`FETCH ${batchSize} FROM copied`);
    await add(rows);
    isDone = rows.length < batchSize;
  }
  await client.query("CLOSE copied");
}

/** It stays in format 1, as the backup before an upgrade is the way back to that release. */
async function copyFormat1(client: Client, target: string): Promise<void> {
  const { db, close } = openSqliteFile(target, readMigrations("sqlite").slice(0, 1));
  try {
    const insert = db.prepare<Row>(
      "INSERT INTO tokens (name, state, pinned, used_at, changed_at, document) VALUES (?, ?, ?, ?, ?, ?)",
    );
    const add = db.transaction((rows: Documents[]) => {
      for (const row of rows) insert.run(...toRow(fromDocuments(row)));
    });
    await copyRows(client, "SELECT document, NULL AS crew FROM muster_tokens", add);
  } finally {
    close();
  }
}

async function copyCurrentFormat(client: Client, target: string): Promise<void> {
  const store = await openStore(target);
  try {
    await copyRows<Documents>(client, `SELECT ${documentColumns} FROM muster_tokens`, (rows) =>
      addMissingTokens(store, rows.map(fromDocuments)),
    );
    await copyRows<TeamKey>(client, selectKeys, (keys) =>
      Promise.all(keys.map((key) => store.keys.add(key))),
    );
    await copyRows<{ document: string }>(client, "SELECT document FROM muster_audit", (rows) =>
      store.audit.addMissing(rows.map(fromAuditRow)),
    );
  } finally {
    await store.close();
  }
}

/** One transaction, and so one snapshot. */
function copyPostgres(url: string, target: string): Promise<void> {
  return withClient(url, async (client) => {
    await client.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    const version = await readPostgresVersion(client);
    // This refuses a newer format.
    pendingMigrations(readMigrations("postgres"), version);
    await (version === 1 ? copyFormat1 : copyCurrentFormat)(client, target);
  });
}

/** Runs work on a private SQLite copy of a database, in a folder that goes afterwards. */
async function withCopy<Result>(
  location: string,
  parent: string,
  work: (copy: string) => Promise<Result>,
): Promise<Result> {
  const folder = await mkdtemp(join(parent, ".muster-"));
  const copy = join(folder, "copy.db");
  try {
    await (isPostgres(location) ? copyPostgres : copySqlite)(location, copy).catch(
      (error: unknown) => {
        throw cannotOpen(location, error);
      },
    );
    return await work(copy);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function refuseToOverwrite(file: string): void {
  if (lstatSync(file, { throwIfNoEntry: false }))
    throw new Error(`${file} exists, and a backup never overwrites`);
}

/** A rename overwrites, and many file systems have no hard links. So backups to one name take turns at looking and renaming. */
async function moveToFreeName(copy: string, file: string): Promise<void> {
  const lock = `${file}.muster-lock`;
  await mkdir(lock).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EEXIST") throw error;
    throw new Error(
      `another backup is taking the name ${file}, and a backup never overwrites. If none is running, remove ${lock}`,
    );
  });
  try {
    refuseToOverwrite(file);
    await rename(copy, file);
  } finally {
    await rmdir(lock);
  }
}

/** Writes either kind of database to one SQLite file, which appears whole or not at all. Resolves to the number of tokens. */
export async function backUp(location: string, file: string): Promise<number> {
  const folder = dirname(resolve(file));
  if (!existsSync(folder)) throw new Error(`the folder ${folder} does not exist`);
  refuseToOverwrite(file);
  return withCopy(location, folder, async (copy) => {
    const db = openDatabase(copy);
    db.pragma("journal_mode = DELETE");
    const count = db.prepare<[], number>("SELECT count(*) FROM tokens").pluck().get() ?? 0;
    db.close();
    await syncPath(copy);
    await moveToFreeName(copy, file);
    await syncPath(folder);
    return count;
  });
}

/** Copies a backup into either kind of database. What is there already is left as it is, so this can be run again. */
export function restore(file: string, location: string): Promise<Merged> {
  // A copy, because opening an older backup migrates it.
  return withCopy(file, tmpdir(), async (copy) => {
    const source = await openStore(copy);
    let target: Store | undefined;
    try {
      target = await openStore(location);
      return await merge(source, target);
    } finally {
      await Promise.all([source.close(), target?.close()]);
    }
  });
}
