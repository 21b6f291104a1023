import { LRUCache } from "lru-cache";
import { sheetOf, withPulses } from "../../cluster/agents/pulse.ts";
import type { Outcome, Token } from "../../discovery/token.ts";
import { nameTaken } from "../../fleet/retag.ts";
import { termsOf, uniqueTermOf } from "../../fleet/search.ts";
import {
  type CrewRow,
  changesOnlyLiveness,
  type Documents,
  fromDocuments,
  type Row,
  storeFailure,
  toCrewRow,
  toRow,
} from "../rows.ts";
import type { Store } from "../store.ts";
import { read, type Write } from "./access.ts";
import { openSqliteFile } from "./file.ts";
import { prepareFinders } from "./finders.ts";
import { SqlitePulses } from "./pulses.ts";
import { prepareRecords } from "./records.ts";

interface Job {
  /** Runs inside the shared transaction, and returns how to answer once that is synced. */
  run(): () => void;
  reject(error: unknown): void;
}

interface Loaded {
  token: Token;
  size: number;
  /** Format 1 wrote it last. */
  isOutdated: boolean;
}

const cachedDocumentBytes = 8 * 1024 * 1024;
// More than a usual write needs, so that /health does not recover before writes do.
const recoveryProbeBytes = 64 * 1024;

/** A store in one SQLite file. The writes of one event-loop turn share a commit. */
export function openSqliteStore(path: string): Store {
  const file = openSqliteFile(path);
  const { db } = file;
  const select = db.prepare<[string], Documents & { isOutdated: 0 | 1 }>(
    "SELECT document, crew, terms IS NULL AS isOutdated FROM tokens LEFT JOIN clusters USING (name) WHERE name = ?",
  );
  const upsert = db.prepare<[...Row, string]>(
    `INSERT INTO tokens (name, state, pinned, used_at, changed_at, document, terms) VALUES (?, ?, ?, ?, ?, ?, ?)
     ON CONFLICT (name) DO UPDATE SET state = excluded.state, pinned = excluded.pinned, used_at = excluded.used_at,
       changed_at = excluded.changed_at, document = excluded.document, terms = excluded.terms`,
  );
  const upsertCrew = db.prepare<[string, ...CrewRow]>(
    `INSERT INTO clusters (name, health, review_at, crew) VALUES (?, ?, ?, ?)
     ON CONFLICT (name) DO UPDATE SET health = excluded.health, review_at = excluded.review_at, crew = excluded.crew`,
  );
  const remove = db.prepare<[string]>("DELETE FROM tokens WHERE name = ?");
  const holderOf = db.prepare<[string], string>("SELECT name FROM terms WHERE term = ?").pluck();
  const probe = db.prepare<[number]>("REPLACE INTO probe VALUES (1, randomblob(?))");
  const runAll = db.transaction((jobs: Job[]) => jobs.map((job) => job.run()));

  // No other process writes the file, and a commit is synchronous, so no reader sees this ahead of the disk.
  const cache = new LRUCache<string, Loaded>({
    maxSize: cachedDocumentBytes,
    sizeCalculation: ({ size }) => size,
  });
  let queue: Job[] = [];
  let lastCommitFailed = false;

  function load(name: string): Loaded | undefined {
    const cached = cache.get(name);
    const row = cached ? undefined : select.get(name);
    if (row === undefined) return cached;
    const loaded = {
      token: fromDocuments(row),
      size: row.document.length,
      isOutdated: row.isOutdated === 1,
    };
    cache.set(name, loaded);
    return loaded;
  }

  function saveDocument(token: Token): number {
    const row = toRow(token);
    upsert.run(...row, JSON.stringify(termsOf(token)));
    return row[5].length;
  }

  function withOwnPulses(token: Token): Token {
    return token.crew ? withPulses(token, pulses.of(token.name)) : token;
  }

  function save(token: Token, before?: Loaded): void {
    const isQuiet = before && !before.isOutdated && changesOnlyLiveness(before.token, token);
    const size = isQuiet ? before.size : saveDocument(token);
    if (token.crew) upsertCrew.run(token.name, ...toCrewRow(token));
    if (cache.has(token.name)) cache.set(token.name, { token, size, isOutdated: false });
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

  const write: Write = (work) =>
    new Promise((resolve, reject) => {
      const run = (): (() => void) => {
        const value = work();
        return () => resolve(value);
      };
      enqueue({ run, reject });
    });
  const { record, ...records } = prepareRecords(db, write);
  const pulses = new SqlitePulses(db, write);

  /** A successor takes its name from the token that it is stored with. */
  function requireFreeName(token: Token, before: Token | undefined): void {
    const term = uniqueTermOf(token);
    if (term === undefined || term === (before && uniqueTermOf(before))) return;
    if (holderOf.get(term) !== undefined) throw nameTaken();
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
          outcome = rule(current && withOwnPulses(current.token));
          if (outcome.token) requireFreeName(outcome.token, current?.token);
        } catch (error) {
          // One request's refusal must not undo the others in its commit.
          return () => reject(error);
        }
        if (outcome.token) save(outcome.token, current);
        if (outcome.successor) save(outcome.successor);
        if (outcome.token === null) {
          remove.run(name);
          cache.delete(name);
        }
        record(outcome.audit ?? []);
        const { token } = outcome;
        const awaitPulses =
          token !== undefined && (token?.crew || current?.token.crew)
            ? pulses.replace(name, token ? sheetOf(token) : undefined)
            : undefined;
        return () => {
          awaitPulses?.();
          resolve(outcome);
        };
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
    ...prepareFinders(db, pulses),
    ...records,
    get: (name) =>
      read(() => {
        const token = load(name)?.token;
        return token && withOwnPulses(token);
      }),
    takePulse: async (name, pulse, knownStamp) => pulses.take(name, pulse, knownStamp),
    update,
    check,
    async close(): Promise<void> {
      pulses.close();
      commit();
      cache.clear();
      file.close();
    },
  };
}
