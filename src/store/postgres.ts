import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import pRetry from "p-retry";
import type { QueryResultRow } from "pg";
import { limits } from "../tokens/limits.ts";
import type { Replicas, Store } from "../tokens/store.ts";
import type { Outcome, Token, TokenState } from "../tokens/token.ts";
import { listenForChanges } from "./postgres-listener.ts";
import { createPool, migratePostgres } from "./postgres-pool.ts";
import { type Stored, writeStatement } from "./postgres-writes.ts";
import { fromDocument, listStart, storeFailure, toCounts } from "./rows.ts";

// Every write begins with a read, so this lets a registration ride out a quick restart.
const readPatience = 2000;
const closePatience = 500;
const slowCount = 50;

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
  let counted: { until: number; counts: Promise<Record<TokenState, number>> } | undefined;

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

  async function readTokens(condition: string, ...values: unknown[]): Promise<Token[]> {
    const rows = await read<Pick<Stored, "document">>(
      `SELECT document FROM muster_tokens WHERE ${condition}`,
      ...values,
    );
    return rows.map(({ document }) => fromDocument(document));
  }

  async function load(name: string): Promise<Stored | undefined> {
    const [stored] = await read<Stored>(
      "SELECT id, version, revision, document FROM muster_tokens WHERE name = $1",
      name,
    );
    if (stored) namesById.set(stored.id, name);
    return stored;
  }

  async function compareAndSwap<Result>(
    name: string,
    rule: (token: Token | undefined) => Outcome<Result>,
  ): Promise<Outcome<Result>> {
    for (;;) {
      const stored = await load(name);
      const outcome = rule(stored && fromDocument(stored.document));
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

  /** A count scans an index, so one that was slow is reused for a hundred times as long. */
  async function countByState(): Promise<Record<TokenState, number>> {
    const start = Date.now();
    if (counted && start < counted.until) return counted.counts;
    const counts = read<{ state: string; count: number }>(
      "SELECT state, count(*)::integer AS count FROM muster_tokens GROUP BY state",
    ).then(toCounts);
    await counts;
    const took = Date.now() - start;
    const isLarge = Object.values(await counts).some((count) => count > 50_000);
    counted = isLarge && took > slowCount ? { until: start + 100 * took, counts } : undefined;
    return counts;
  }

  const replicas: Replicas = {
    onHint(listener): void {
      const pass = (id?: string): void => {
        const name = id === undefined ? undefined : namesById.get(id);
        if (id === undefined || name !== undefined) listener(name);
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
  };

  return {
    replicas,
    update,
    countByState,
    get: async (name) => {
      const stored = await load(name);
      return stored && fromDocument(stored.document);
    },
    findIdle: async (state, usedBy, limit) => {
      const rows = await read<{ name: string }>(
        "SELECT name FROM muster_tokens WHERE state = $1 AND pinned = 0 AND used_at <= $2 ORDER BY used_at LIMIT $3",
        state,
        usedBy,
        limit,
      );
      return rows.map(({ name }) => name);
    },
    list: (state, order, after, limit) => {
      const { changedAt, name } = after ?? listStart[order];
      return readTokens(
        `state = $1 AND (changed_at, name) ${order === "asc" ? ">" : "<"} ($2, $3) ORDER BY changed_at ${order}, name ${order} LIMIT $4`,
        state,
        changedAt,
        name,
        limit,
      );
    },
    search: (prefix, state, after, limit) =>
      readTokens(
        "name >= $1 AND name < $2 AND name > $3 AND ($4::text IS NULL OR state = $4) ORDER BY name LIMIT $5",
        prefix,
        `${prefix}\u{10FFFF}`,
        after,
        state ?? null,
        limit,
      ),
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
