import { closeSync, mkdirSync, openSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import Database from "better-sqlite3";
import { type Migration, pendingMigrations, readMigrations } from "../migrations.ts";
import {
  formatOfRecords,
  type KeyedEvent,
  type OldRow,
  oldRowReader,
  selectKeyedEvents,
} from "../old-formats.ts";
import { changesBetween } from "../rows.ts";
import { openDatabase } from "./driver.ts";
import { Reserve, releaseReserve } from "./reserve.ts";
import { prepareWrites } from "./writes.ts";

// "MSTR" in SQLite's header, so that another program's database is never migrated.
const applicationId = 0x4d535452;

/** An open database that this process alone may serve. */
export interface SqliteFile {
  db: Database.Database;
  reserve: Reserve;
  close(): void;
}

/**
 * Locks a file beside the database, so that backups can still read the database itself. The
 * system drops the lock when the process dies, so it is never stale.
 */
function lock(path: string): Database.Database {
  const holder = openDatabase(`${realpathSync(path)}.lock`, { timeout: 500 });
  try {
    holder.pragma("journal_mode = MEMORY");
    return holder.exec("BEGIN EXCLUSIVE");
  } catch (error) {
    holder.close();
    if (!(error instanceof Database.SqliteError && error.code === "SQLITE_BUSY")) throw error;
    throw new Error("another Muster is serving it. Stop that one, or give this one its own --db");
  }
}

/** The format version of a Muster database; 0 if it is empty. */
export function readVersion(db: Database.Database): number {
  const isEmpty = db.prepare("SELECT 1 FROM sqlite_schema").get() === undefined;
  if (!isEmpty && db.pragma("application_id", { simple: true }) !== applicationId) {
    throw new Error("it is not a Muster database");
  }
  return db.pragma("user_version", { simple: true }) as number;
}

function copyOldRows(db: Database.Database): void {
  const apply = prepareWrites(db);
  const readOldRow = oldRowReader(db.prepare<[], KeyedEvent>(selectKeyedEvents("")).all());
  const next = db.prepare<[number], OldRow & { place: number }>(
    "SELECT * FROM old_rows WHERE place > ? ORDER BY place LIMIT 1",
  );
  for (let row = next.get(0); row; row = next.get(row.place))
    apply(changesBetween(undefined, readOldRow(row)));
  db.exec(
    "DROP VIEW old_rows; DROP TABLE old_tokens; DROP TABLE old_clusters; DROP TABLE old_pulses",
  );
}

/** All steps share one transaction, so a migration that is cut short leaves the database to its old version. */
function migrate(db: Database.Database, migrations: readonly Migration[]): void {
  const pending = pendingMigrations(migrations, readVersion(db));
  db.pragma("journal_mode = WAL");
  // The driver's default for WAL mode can lose acknowledged writes at a power cut.
  db.pragma("synchronous = FULL");
  // Random names dirty a page each, and a longer log lets a checkpoint write each page once.
  db.pragma("wal_autocheckpoint = 8000");
  // A commit that has split a page walks the whole cache, and the system caches the file too.
  db.pragma("cache_size = -4000");
  // Statements that may fail alone keep a small journal each.
  db.pragma("temp_store = MEMORY");
  if (pending.length === 0) return;
  db.transaction(() => {
    for (const { version, sql } of pending) {
      db.exec(sql);
      db.pragma(`user_version = ${version}`);
    }
    if (pending.some(({ version }) => version === formatOfRecords)) copyOldRows(db);
    db.pragma(`application_id = ${applicationId}`);
  })();
  // The log has grown to the size of the database.
  db.pragma("wal_checkpoint(TRUNCATE)");
}

/** Opens or makes the database, and brings it to the current format. */
export function openSqliteFile(
  path: string,
  migrations: readonly Migration[] = readMigrations("sqlite"),
): SqliteFile {
  mkdirSync(dirname(path), { recursive: true });
  // Tokens are credentials, and SQLite gives its side files the mode of this one.
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  const holder = lock(path);
  let db: Database.Database | undefined;
  const close = (): void => {
    db?.close();
    holder.close();
  };
  try {
    // Even opening a database takes some disk.
    releaseReserve(path);
    db = openDatabase(path);
    migrate(db, migrations);
    return { db, reserve: new Reserve(db, path), close };
  } catch (error) {
    close();
    throw error;
  }
}
