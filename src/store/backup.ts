import { existsSync, lstatSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm, rmdir, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { syncPath } from "../etcd/data-dir/files.ts";
import type { AuditEvent } from "../fleet/audit-event.ts";
import type { TeamKey } from "../fleet/keyring.ts";
import { selectKeys } from "./keys-and-audit.ts";
import { addMissingTokens, type Merged, merge } from "./merge.ts";
import { pendingMigrations, readMigrations } from "./migrations.ts";
import { cannotOpen, isPostgres, openStore } from "./open.ts";
import { copyRows, readPostgresVersion } from "./postgres/migrate.ts";
import { withClient } from "./postgres/pool.ts";
import { type Documents, toRecords } from "./rows.ts";
import { documentColumns, postgresDialect } from "./sql.ts";
import { openDatabase } from "./sqlite/driver.ts";
import { readVersion } from "./sqlite/file.ts";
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

/** One transaction, and so one snapshot. */
function copyPostgres(url: string, target: string): Promise<void> {
  return withClient(url, async (client) => {
    await client.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    const version = await readPostgresVersion(client);
    // A backup in this version's format would be no way back to the version that serves the database.
    if (pendingMigrations(readMigrations("postgres"), version).length > 0)
      throw new Error(
        `it is still in format ${version}: take this backup with the Muster that serves it`,
      );
    const store = await openStore(target);
    try {
      await copyRows<Documents>(
        client,
        `SELECT ${documentColumns(postgresDialect)} FROM muster_tokens AS t`,
        (rows) => addMissingTokens(store, rows.map(toRecords)),
      );
      await copyRows<TeamKey>(client, selectKeys(postgresDialect), (keys) =>
        Promise.all(keys.map((key) => store.keys.add(key))),
      );
      await copyRows<{ document: string }>(client, "SELECT document FROM muster_audit", (rows) =>
        store.audit.addMissing(rows.map(({ document }) => JSON.parse(document) as AuditEvent)),
      );
    } finally {
      await store.close();
    }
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
