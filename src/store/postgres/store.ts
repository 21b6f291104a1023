import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import pRetry from "p-retry";
import { limits } from "../../discovery/limits.ts";
import type { Stall } from "../../discovery/policy.ts";
import { storeFailure } from "../failure.ts";
import { mixDue, sqlFinders } from "../finders.ts";
import { type Change, sqlAudit, sqlKeys } from "../keys-and-audit.ts";
import { type Documents, toRecords } from "../rows.ts";
import { documentColumns, postgresDialect, type Query, sizeOf, Values } from "../sql.ts";
import type { Replicas, SharedTime, Store } from "../store.ts";
import { sqlStrangers } from "../strangers.ts";
import { Turns } from "../turns.ts";
import { reuseSlowCounts } from "./counts.ts";
import { listenForChanges } from "./listener.ts";
import { migratePostgres } from "./migrate.ts";
import { createPool } from "./pool.ts";
import { dueByPulses, gatherPulses } from "./pulses.ts";
import { type ReadRow, withChanges, writeStatement } from "./writes.ts";

// Every write begins with a read, so this lets a registration ride out a quick restart.
const readPatience = 2000;
const closePatience = 500;

/** A store that any number of replicas share. Nothing is cached, so each answers with current data. */
export async function openPostgresStore(url: string): Promise<Store> {
  await migratePostgres(url);
  const pool = createPool(url);
  const closing = new AbortController();
  /** Notifications name a row, and every watch begins with a read of it. */
  const idsByRow = new LRUCache<string, string>({
    maxSize: limits.openWatches,
    sizeCalculation: () => 1,
  });
  const lastUpdates = new Map<string, Promise<unknown>>();
  const turns = new Turns();
  let listening: Promise<void> | undefined;

  /** Never repeated, as a write whose answer was lost may have happened. */
  const send: Query = async <Found extends object>(text: string, values: unknown[]) => {
    const result = await pool.query<Found>(text, values).catch((error: unknown) => {
      throw storeFailure(error);
    });
    return result.rows;
  };

  const read: Query = (text, values) =>
    pRetry(() => send(text, values), {
      retries: Number.POSITIVE_INFINITY,
      maxRetryTime: readPatience,
      minTimeout: 100,
      factor: 1,
      shouldRetry: () => !closing.signal.aborted,
    });

  const change: Change = async (text, given, besides) => {
    const values = new Values();
    values.all.push(...given);
    return (await send(withChanges(text, besides ? [besides] : [], values), values.all)).length;
  };

  async function load(id: string): Promise<ReadRow | undefined> {
    const [row] = await read<Documents & Omit<ReadRow, "records">>(
      `SELECT row_id AS "rowId", version, ${documentColumns(postgresDialect)} FROM muster_tokens AS t WHERE id = $1`,
      [id],
    );
    turns.weigh(id, row ? sizeOf(row) : 0);
    if (!row) return undefined;
    idsByRow.set(row.rowId, id);
    return { rowId: row.rowId, version: row.version, records: toRecords(row) };
  }

  const compareAndSwap: Store["update"] = async (id, rule) => {
    for (;;) {
      const row = await load(id);
      const decided = rule(row?.records);
      const statement = writeStatement(row, decided);
      if (!statement || (await send(...statement)).length > 0) return decided;
    }
  };

  /** One replica's writes to a token queue up, so that only replicas ever race. */
  const update: Store["update"] = (id, rule) => {
    const updated = (lastUpdates.get(id) ?? Promise.resolve()).then(() => compareAndSwap(id, rule));
    const settled: Promise<unknown> = updated
      .catch(() => {})
      .then(() => lastUpdates.get(id) === settled && lastUpdates.delete(id));
    lastUpdates.set(id, settled);
    return updated;
  };

  async function setSetting(setting: string, value: string): Promise<void> {
    const upsert =
      "INSERT INTO muster_settings VALUES ($1, $2) ON CONFLICT (setting) DO UPDATE SET value = $2";
    await send(upsert, [setting, value]);
  }

  const replicas: Replicas = {
    onHint(listener): void {
      const pass = async (rowId?: string): Promise<void> => {
        const id = rowId === undefined ? undefined : idsByRow.get(rowId);
        if (rowId === undefined || id !== undefined) await listener(id);
      };
      listening = listenForChanges(url, pass, closing.signal);
    },
    async peek(ids): ReturnType<Replicas["peek"]> {
      const rows = await read<Record<"row_id" | "id" | "revision" | "used_at", string>>(
        "SELECT row_id, id, revision, used_at FROM muster_tokens WHERE id = ANY($1)",
        [ids],
      );
      for (const { row_id, id } of rows) idsByRow.set(row_id, id);
      return new Map(
        rows.map(({ id, revision, used_at }) => [
          id,
          { revision: Number(revision), usedAt: Number(used_at) },
        ]),
      );
    },
    async agree(setting, propose): Promise<string> {
      const select = "SELECT value FROM muster_settings WHERE setting = $1";
      const [known] = await read<{ value: string }>(select, [setting]);
      if (known) return known.value;
      await send("INSERT INTO muster_settings VALUES ($1, $2) ON CONFLICT DO NOTHING", [
        setting,
        propose(),
      ]);
      return replicas.agree(setting, propose);
    },
    async confirmListening(now, longestGap, isStarting = true): Promise<number> {
      const [row] = await send<{ since: string }>(
        `UPDATE muster_listening SET confirmed_at = clock_timestamp(),
           since = CASE WHEN $3 AND abs(extract(epoch FROM clock_timestamp() - confirmed_at)) * 1000 > $2::bigint OR since - $2 > $1
             THEN $1 ELSE since END
         RETURNING since`,
        [now, longestGap, isStarting],
      );
      return Number(row?.since ?? now);
    },
    async shareStalls(change): Promise<Stall[]> {
      const known = await replicas.agree("stalls", () => "[]");
      const stalls = change(JSON.parse(known) as Stall[]);
      const text = JSON.stringify(stalls);
      const swap =
        "UPDATE muster_settings SET value = $2 WHERE setting = 'stalls' AND value = $1 RETURNING 1";
      const isStored = text === known || (await send(swap, [known, text])).length > 0;
      return isStored ? stalls : replicas.shareStalls(change);
    },
    async readClock(): ReturnType<Replicas["readClock"]> {
      const [row] = await read<{ now: string; shared: SharedTime | null }>(
        `SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now,
           (SELECT value::json FROM muster_settings WHERE setting = 'time') AS shared`,
        [],
      );
      return { databaseTime: Number(row?.now), shared: row?.shared ?? null };
    },
    shareTime: (shared) => setSetting("time", JSON.stringify(shared)),
  };

  const finders = sqlFinders(postgresDialect, read, turns);
  const countAll = reuseSlowCounts(() => finders.countByState());
  return {
    ...finders,
    countByState: (team) => (team === undefined ? countAll() : finders.countByState(team)),
    findDueReviews: async (now, limit) =>
      mixDue(await finders.findDueReviews(now, limit), limit, async (room) =>
        (await read<{ id: string }>(dueByPulses, [now, room])).map(({ id }) => id),
      ),
    keys: sqlKeys(postgresDialect, read, change),
    audit: sqlAudit(postgresDialect, read, change),
    strangers: sqlStrangers(postgresDialect, read, change),
    replicas,
    ...turns.around({ get: async (id) => (await load(id))?.records, update }),
    takePulse: gatherPulses(send),
    check: () => setSetting("probe", ""),
    async close(): Promise<void> {
      if (closing.signal.aborted) return;
      closing.abort();
      // A database that has hung never answers a goodbye.
      await Promise.race([
        Promise.all([listening, pool.end()]),
        sleep(closePatience, undefined, { ref: false }),
      ]);
    },
  };
}
