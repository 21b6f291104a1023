import { randomBytes } from "node:crypto";
import { appendFileSync, rmSync, statSync, truncateSync } from "node:fs";
import type { Database, Statement } from "better-sqlite3";

const mebibyte = 1024 * 1024;
// Random, as a file system that compresses gives zeros no room.
let filler: Buffer | undefined;

/** Whether an error says that the disk is full, or a quota or a limit on files is reached. SQLite reports those as a failed write. */
export function isDiskFull(error: unknown): boolean {
  const { code } = error as { code?: string };
  return /^(ENOSPC|EDQUOT|EFBIG|SQLITE_FULL|SQLITE_IOERR_(WRITE|SHMSIZE))$/.test(code ?? "");
}

/** Gives the disk back what was held for a database. */
export function releaseReserve(path: string): void {
  rmSync(`${path}.reserve`, { force: true });
}

/**
 * Disk space that a file beside the database holds, as even a delete must write to the log. It is enough
 * to move the log into the database, and then to log a delete of the largest token.
 */
export class Reserve {
  readonly #db: Database;
  readonly #path: string;
  readonly #pageCount: Statement<[], number>;
  readonly #pageSize: number;
  #held = 0;
  /** The size of the database's file when it was last looked at. It only grows. */
  #fileSize = 0;
  #coveredSize = 0;

  constructor(db: Database, path: string) {
    this.#db = db;
    this.#path = path;
    this.#pageCount = db.prepare<[], number>("PRAGMA page_count").pluck();
    this.#pageSize = db.pragma("page_size", { simple: true }) as number;
    this.#refill();
  }

  /** The database's size, with the transaction in progress. */
  size(): number {
    return (this.#pageCount.get() ?? 0) * this.#pageSize;
  }

  /** Holds what the transaction in progress needs, or throws if the disk cannot give that. */
  cover(): void {
    const size = this.size();
    if (size <= this.#coveredSize) return;
    this.#hold(size);
    this.#coveredSize = size;
  }

  /** Runs work with the reserve's space free and the log empty. It is synchronous, so no other request takes that space. Most work needs only `some`. */
  spend<Value>(part: "some" | "all", work: () => Value): Value {
    const unsaved = Math.max(0, this.size() - statSync(this.#path).size);
    this.#held = part === "all" ? 0 : Math.max(0, this.#held - unsaved - mebibyte);
    if (this.#held > 0) truncateSync(`${this.#path}.reserve`, this.#held);
    else releaseReserve(this.#path);
    try {
      this.#emptyLog();
      return work();
    } finally {
      this.#emptyLog();
      this.#refill();
    }
  }

  /** A backup that is reading keeps the log, and must not be waited for. */
  #emptyLog(): void {
    const patience = this.#db.pragma("busy_timeout", { simple: true });
    this.#db.pragma("busy_timeout = 0");
    try {
      this.#db.pragma("wal_checkpoint(TRUNCATE)");
    } catch (error) {
      if (!isDiskFull(error)) throw error;
    } finally {
      this.#db.pragma(`busy_timeout = ${patience}`);
    }
  }

  #hold(size: number): void {
    // A token's index keys may each lie on another page.
    const forDelete = Math.min(mebibyte + size / 4, 12 * mebibyte);
    const isShort = (): boolean => this.#held < Math.max(0, size - this.#fileSize) + forDelete;
    if (isShort()) this.#fileSize = statSync(this.#path).size;
    filler ??= randomBytes(mebibyte / 4);
    for (; isShort(); this.#held += filler.length)
      appendFileSync(`${this.#path}.reserve`, filler, { mode: 0o600 });
  }

  /** Holds as much as the disk gives. */
  #refill(): void {
    this.#coveredSize = this.size();
    try {
      this.#hold(this.#coveredSize);
    } catch (error) {
      if (!isDiskFull(error)) throw error;
    }
  }
}
