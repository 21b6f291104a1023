import { LRUCache } from "lru-cache";
import type { Store } from "../tokens/store.ts";
import type { Outcome, Token, TokenState } from "../tokens/token.ts";
import { fromDocument, type Row, storeFailure, toRow } from "./rows.ts";
import { openSqliteFile } from "./sqlite-file.ts";
import { prepareLists } from "./sqlite-lists.ts";

interface Job {
  /** Runs inside the shared transaction, and returns how to answer once that is synced. */
  run(): () => void;
  reject(error: unknown): void;
}

const cachedDocumentBytes = 8 * 1024 * 1024;
// More than a usual write needs, so that /health does not recover before writes do.
const recoveryProbeBytes = 64 * 1024;

/** A store in one SQLite file. The writes of one event-loop turn share a commit. */
export function openSqliteStore(path: string): Store {
  const file = openSqliteFile(path);
  const { db } = file;
  const select = db.prepare<[string], string>("SELECT document FROM tokens WHERE name = ?").pluck();
  const upsert = db.prepare<Row>(
    `INSERT INTO tokens (name, state, pinned, used_at, changed_at, document) VALUES (?, ?, ?, ?, ?, ?)
     ON CONFLICT (name) DO UPDATE SET state = excluded.state, pinned = excluded.pinned,
       used_at = excluded.used_at, changed_at = excluded.changed_at, document = excluded.document`,
  );
  const remove = db.prepare<[string]>("DELETE FROM tokens WHERE name = ?");
  const selectIdle = db
    .prepare<[TokenState, number, number], string>(
      "SELECT name FROM tokens WHERE state = ? AND pinned = 0 AND used_at <= ? LIMIT ?",
    )
    .pluck();
  const lists = prepareLists(db);
  const probe = db.prepare<[number]>("REPLACE INTO probe VALUES (1, randomblob(?))");
  const runAll = db.transaction((jobs: Job[]) => jobs.map((job) => job.run()));

  // No other process writes the file, and a commit is synchronous, so no reader sees this ahead of the disk.
  const cache = new LRUCache<string, Token>({ maxSize: cachedDocumentBytes });
  let queue: Job[] = [];
  let lastCommitFailed = false;

  function load(name: string): Token | undefined {
    const cached = cache.get(name);
    const document = cached ? undefined : select.get(name);
    if (document === undefined) return cached;
    const token = fromDocument(document);
    cache.set(name, token, { size: document.length });
    return token;
  }

  function save(token: Token): void {
    const row = toRow(token);
    upsert.run(...row);
    if (cache.has(token.name)) cache.set(token.name, token, { size: row[5].length });
  }

  function commit(): void {
    const jobs = queue;
    queue = [];
    if (jobs.length === 0) return;
    try {
      const answers = runAll.immediate(jobs);
      for (const answer of answers) answer();
    } catch (error) {
      cache.clear();
      lastCommitFailed = true;
      for (const job of jobs) job.reject(storeFailure(error));
    }
  }

  function enqueue(job: Job): void {
    if (queue.push(job) === 1) setImmediate(commit);
  }

  async function read<Value>(query: () => Value): Promise<Value> {
    try {
      return query();
    } catch (error) {
      throw storeFailure(error);
    }
  }

  function update<Result>(
    name: string,
    rule: (token: Token | undefined) => Outcome<Result>,
  ): Promise<Outcome<Result>> {
    return new Promise((resolve, reject) => {
      const run = (): (() => void) => {
        const current = load(name);
        let outcome: Outcome<Result>;
        try {
          outcome = rule(current);
        } catch (error) {
          // One request's refusal must not undo the others in its commit.
          return () => reject(error);
        }
        if (outcome.successor) save(outcome.successor);
        if (outcome.token) save(outcome.token);
        if (outcome.token === null) {
          remove.run(name);
          cache.delete(name);
        }
        return () => resolve(outcome);
      };
      enqueue({ run, reject });
    });
  }

  function check(): Promise<void> {
    return new Promise((resolve, reject) => {
      const run = (): (() => void) => {
        probe.run(lastCommitFailed ? recoveryProbeBytes : 8);
        return () => {
          lastCommitFailed = false;
          resolve();
        };
      };
      enqueue({ run, reject });
    });
  }

  return {
    get: (name) => read(() => load(name)),
    update,
    findIdle: (state, usedBy, limit) => read(() => selectIdle.all(state, usedBy, limit)),
    list: (...query) => read(() => lists.list(...query)),
    search: (...query) => read(() => lists.search(...query)),
    countByState: () => read(lists.countByState),
    check,
    async close(): Promise<void> {
      commit();
      cache.clear();
      file.close();
    },
  };
}
