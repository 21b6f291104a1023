import type { Statement } from "better-sqlite3";
import { LRUCache } from "lru-cache";
import { withPulses } from "../../cluster/agents/pulse.ts";
import { noCluster } from "../../cluster/cluster.ts";
import { tokenStates } from "../../discovery/states.ts";
import type { Records } from "../../fleet/records.ts";
import { storeFailure } from "../failure.ts";
import { mixDue, sqlFinders, toCounts } from "../finders.ts";
import { type Change, sqlAudit, sqlKeys } from "../keys-and-audit.ts";
import { changesOf, type Documents, toRecords } from "../rows.ts";
import { documentColumns, type Query, sizeOf, sqliteDialect } from "../sql.ts";
import type { Store, Update } from "../store.ts";
import { sqlStrangers } from "../strangers.ts";
import { Turns } from "../turns.ts";
import { type Job, prepareCommits } from "./commits.ts";
import { openSqliteFile } from "./file.ts";
import { SqlitePulses } from "./pulses.ts";
import { prepareWrites, type Write } from "./writes.ts";

const cachedDocumentBytes = 8 * 1024 * 1024;
// More than a usual write needs, so that /health does not recover before writes do.
const recoveryProbeBytes = 64 * 1024;

/** A store in one SQLite file. The writes of one event-loop turn share a commit. */
export function openSqliteStore(path: string): Store {
  const file = openSqliteFile(path);
  const { db } = file;
  const apply = prepareWrites(db);
  const select = db.prepare<[string], Documents>(
    `SELECT ${documentColumns(sqliteDialect)} FROM tokens AS t WHERE id = ?`,
  );
  const probe = db.prepare<[number]>("REPLACE INTO probe VALUES (1, randomblob(?))");
  const statements = new Map<string, Statement>();
  // No other process writes the file, and a commit is synchronous, so no reader sees this ahead of the disk.
  const cache = new LRUCache<string, Records>({ maxSize: cachedDocumentBytes });
  const turns = new Turns();
  let queue: Job[] = [];
  let lastCommitFailed = false;
  const commitAll = prepareCommits(file, {
    onUndo: () => cache.clear(),
    onFailure: () => {
      lastCommitFailed = true;
    },
  });

  function run<Found>(text: string, values: unknown[]): Found[] {
    const statement = statements.get(text) ?? db.prepare(text);
    statements.set(text, statement);
    // To the driver, `$1` is a name.
    return statement.all(
      Object.fromEntries(values.map((value, place) => [place + 1, value])),
    ) as Found[];
  }

  async function attempt<Value>(query: () => Value): Promise<Value> {
    try {
      return query();
    } catch (error) {
      throw storeFailure(error);
    }
  }

  function commit(): void {
    const jobs = queue;
    queue = [];
    if (jobs.length > 0) commitAll(jobs);
  }

  function enqueue(job: Job): void {
    if (queue.push(job) === 1) setImmediate(commit);
  }

  const write: Write = (work) =>
    new Promise((resolve, reject) => {
      const runWork = (): (() => void) => {
        const value = work();
        return () => resolve(value);
      };
      enqueue({ run: runWork, reject });
    });
  const read: Query = (text, values) => attempt(() => run(text, values));
  const change: Change = (text, values, besides) =>
    write(() => {
      const { length } = run(text, values);
      if (length > 0 && besides) apply([besides]);
      return length;
    });
  const pulses = new SqlitePulses(db, write);

  function withLatestPulses(records: Records): Records {
    const cluster = withPulses(records.cluster, pulses.of(records.token.id));
    return cluster === records.cluster ? records : { ...records, cluster };
  }

  function load(id: string): Records | undefined {
    const cached = cache.get(id);
    if (cached) return withLatestPulses(cached);
    const row = select.get(id);
    const size = row ? sizeOf(row) : 0;
    turns.weigh(id, size);
    if (!row) return undefined;
    const records = toRecords(row);
    cache.set(id, records, { size });
    return withLatestPulses(records);
  }

  function save(id: string, before: Records | undefined, update: Update<unknown>): void {
    const changes = changesOf(before, update);
    // The token's row comes first, so a name that is taken leaves nothing to undo.
    apply(changes);
    const size = changes[0]?.written[0]?.document?.toString().length;
    // A booting node reads its token right after each write. A cluster's size is not known here.
    if (before && size && update.records?.cluster === noCluster) {
      cache.set(id, update.records, { size });
      turns.weigh(id, size);
    } else cache.delete(id);
  }

  const update: Store["update"] = (id, rule) =>
    new Promise((resolve, reject) => {
      const runRule = (): (() => void) => {
        const before = load(id);
        let decided: ReturnType<typeof rule>;
        try {
          decided = rule(before);
        } catch (error) {
          // One request's refusal must not undo the others in its commit.
          return () => reject(error);
        }
        if (decided.records === undefined) return () => resolve(decided);
        job.isDelete = decided.records === null;
        try {
          save(id, before, decided);
        } catch (error) {
          const failure = storeFailure(error);
          if (failure.code === "name-taken") return () => reject(failure);
          throw error;
        }
        return () => {
          pulses.replace(id, decided.records?.cluster ?? noCluster);
          resolve(decided);
        };
      };
      const job: Job = { run: runRule, reject, isDelete: false };
      enqueue(job);
    });

  const finders = sqlFinders(sqliteDialect, read, turns, (row) => withLatestPulses(toRecords(row)));
  return {
    ...finders,
    // Counting a million rows would stall every request, so triggers keep these.
    countByState: async (team) =>
      team === undefined
        ? toCounts(tokenStates, await read("SELECT state AS key, count FROM token_counts", []))
        : finders.countByState(team),
    findDueReviews: async (now, limit) =>
      mixDue(await finders.findDueReviews(now, limit), limit, (room) => pulses.findDue(now, room)),
    keys: sqlKeys(sqliteDialect, read, change),
    audit: sqlAudit(sqliteDialect, read, change),
    strangers: sqlStrangers(sqliteDialect, read, change),
    ...turns.around({ get: (id) => attempt(() => load(id)), update }),
    takePulse: async (id, pulse) => pulses.take(id, pulse),
    async check(): Promise<void> {
      await write(() => probe.run(lastCommitFailed ? recoveryProbeBytes : 8));
      lastCommitFailed = false;
    },
    async close(): Promise<void> {
      pulses.close();
      commit();
      cache.clear();
      file.close();
    },
  };
}
