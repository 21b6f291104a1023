import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import pRetry from "p-retry";
import type { QueryResultRow } from "pg";
import { limits } from "../../discovery/limits.ts";
import type { Outcome, Token } from "../../discovery/token.ts";
import type { SharedTime } from "../../service/clock.ts";
import { type Documents, fromDocuments, storeFailure } from "../rows.ts";
import type { Replicas, Store } from "../store.ts";
import { documentColumns, postgresFinders } from "./finders.ts";
import { listenForChanges } from "./listener.ts";
import { createPool, migratePostgres } from "./pool.ts";
import { gatherPulses } from "./pulses.ts";
import { postgresRecords } from "./records.ts";
import { type Stored, writeStatement } from "./writes.ts";

// Every write begins with a read, so this lets a registration ride out a quick restart.
const readPatience = 2000;
const closePatience = 500;

/** A store that any number of replicas share. Nothing is cached, so each answers with current data. */
export async function openPostgresStore(url: string): Promise<Store> {
  await migratePostgres(url);
  const pool = createPool(url);
  const closing = new AbortController();
  /** Notifications name a row, and every watch begins with a read of it. */
  const namesById = new LRUCache<string, string>({
    maxSize: limits.openWatches,
    sizeCalculation: () => 1,
  });
  const lastUpdates = new Map<string, Promise<unknown>>();
  let listening: Promise<void> | undefined;
  /** A replica of format 1 may be running for a day after any replica has found one of its writes. */
  const format1 = { foundWrites: 0, mayBeRunning: false };

  /** Never repeated, as a write whose answer was lost may have happened. */
  async function send<Row extends QueryResultRow>(text: string, values: unknown[]): Promise<Row[]> {
    const result = await pool.query<Row>(text, values).catch((error: unknown) => {
      throw storeFailure(error);
    });
    return result.rows;
  }

  async function read<Row extends QueryResultRow>(
    text: string,
    ...values: unknown[]
  ): Promise<Row[]> {
    return pRetry(() => send<Row>(text, values), {
      retries: Number.POSITIVE_INFINITY,
      maxRetryTime: readPatience,
      minTimeout: 100,
      factor: 1,
      shouldRetry: () => !closing.signal.aborted,
    });
  }

  async function load(name: string): Promise<Stored | undefined> {
    const [row] = await read<Pick<Stored, "id" | "version"> & Documents & { isOutdated: boolean }>(
      `SELECT id, version, derived_version <> version AS "isOutdated", ${documentColumns} FROM muster_tokens WHERE name = $1`,
      name,
    );
    if (!row) return undefined;
    namesById.set(row.id, name);
    if (row.isOutdated) format1.foundWrites++;
    const needsDocument = format1.foundWrites > 0 || format1.mayBeRunning;
    return { id: row.id, version: row.version, needsDocument, token: fromDocuments(row) };
  }

  async function compareAndSwap<Result>(
    name: string,
    rule: (token: Token | undefined) => Outcome<Result>,
  ): Promise<Outcome<Result>> {
    for (;;) {
      const stored = await load(name);
      const outcome = rule(stored?.token);
      const statement = writeStatement(name, stored, outcome);
      if (!statement || (await send(...statement)).length > 0) return outcome;
    }
  }

  /** One replica's writes to a token queue up, so that only replicas ever race. */
  function update<Result>(
    name: string,
    rule: (token: Token | undefined) => Outcome<Result>,
  ): Promise<Outcome<Result>> {
    const attempt = (): Promise<Outcome<Result>> => compareAndSwap(name, rule);
    const updated = lastUpdates.get(name)?.then(attempt) ?? attempt();
    const settled: Promise<unknown> = updated
      .catch(() => {})
      .then(() => lastUpdates.get(name) === settled && lastUpdates.delete(name));
    lastUpdates.set(name, settled);
    return updated;
  }

  const replicas: Replicas = {
    onHint(listener): void {
      const pass = async (id?: string): Promise<void> => {
        const name = id === undefined ? undefined : namesById.get(id);
        if (id === undefined || name !== undefined) await listener(name);
      };
      listening = listenForChanges(url, pass, closing.signal);
    },
    async peek(names): ReturnType<Replicas["peek"]> {
      const rows = await read<{ id: string; name: string; revision: string; used_at: string }>(
        "SELECT id, name, revision, used_at FROM muster_tokens WHERE name = ANY($1)",
        names,
      );
      for (const { id, name } of rows) namesById.set(id, name);
      return new Map(
        rows.map(({ name, revision, used_at }) => [
          name,
          { revision: Number(revision), usedAt: Number(used_at) },
        ]),
      );
    },
    async agree(setting, propose): Promise<string> {
      const find = async (): Promise<string | undefined> =>
        (
          await read<{ value: string }>(
            "SELECT value FROM muster_settings WHERE name = $1",
            setting,
          )
        )[0]?.value;
      if ((await find()) === undefined)
        await send("INSERT INTO muster_settings VALUES ($1, $2) ON CONFLICT DO NOTHING", [
          setting,
          propose(),
        ]);
      return (await find()) ?? replicas.agree(setting, propose);
    },
    async confirmListening(now, longestGap): Promise<number> {
      const { foundWrites } = format1;
      const [row] = await send<{ since: string; isMixed: boolean | null }>(
        `UPDATE muster_listening SET confirmed_at = clock_timestamp(),
           since = CASE WHEN abs(extract(epoch FROM clock_timestamp() - confirmed_at)) * 1000 > $2::bigint OR since - $2 > $1
             THEN $1 ELSE since END,
           outdated_at = CASE WHEN $3 THEN clock_timestamp() ELSE outdated_at END
         RETURNING since, clock_timestamp() - outdated_at < interval '1 day' AS "isMixed"`,
        [now, longestGap, foundWrites > 0],
      );
      if (format1.foundWrites === foundWrites) format1.foundWrites = 0;
      format1.mayBeRunning = row?.isMixed ?? false;
      return Number(row?.since ?? now);
    },
    async readClock(): ReturnType<Replicas["readClock"]> {
      const [row] = await read<{ now: string; shared: SharedTime | null }>(
        `SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now,
           (SELECT value::json FROM muster_settings WHERE name = 'time') AS shared`,
      );
      return { databaseTime: Number(row?.now), shared: row?.shared ?? null };
    },
    async shareTime(shared): Promise<void> {
      await send(
        "INSERT INTO muster_settings VALUES ('time', $1) ON CONFLICT (name) DO UPDATE SET value = $1",
        [JSON.stringify(shared)],
      );
    },
  };

  return {
    ...postgresFinders(read),
    ...postgresRecords(read, send),
    replicas,
    update,
    takePulse: gatherPulses(send),
    get: async (name) => (await load(name))?.token,
    check: async () => {
      await send(
        "INSERT INTO muster_settings VALUES ('probe', '') ON CONFLICT (name) DO UPDATE SET value = ''",
        [],
      );
    },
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
