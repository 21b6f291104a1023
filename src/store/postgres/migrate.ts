import type pg from "pg";
import { type Migration, pendingMigrations, readMigrations } from "../migrations.ts";
import {
  formatOfRecords,
  type KeyedEvent,
  type OldRow,
  oldRowReader,
  selectKeyedEvents,
} from "../old-formats.ts";
import { changesBetween } from "../rows.ts";
import { batchBytes, batchSize, sizeOf, Values } from "../sql.ts";
import { begin, withClient } from "./pool.ts";
import { upsertStatement } from "./writes.ts";

// "MSTR", as the key of the advisory lock that migrations take.
const migrationLock = 0x4d535452;
// Each may take megabytes.
const rowsPerFetch = 5;

/** The database's format version. It must have been migrated at least once. */
export async function readPostgresVersion(client: pg.Client): Promise<number> {
  const { rows } = await client.query<{ version: number }>(
    "SELECT coalesce(max(version), 0) AS version FROM muster_migrations",
  );
  return rows[0]?.version ?? 0;
}

/** Hands a query's rows on in batches. It needs a transaction. */
export async function copyRows<Item extends object>(
  client: pg.Client,
  query: string,
  add: (rows: Item[]) => unknown,
): Promise<void> {
  await client.query(`DECLARE copied NO SCROLL CURSOR FOR ${query}`);
  let batch: Item[] = [];
  for (let isDone = false, bytes = 0; !isDone; ) {
    const { rows } = await client.query<Item>(`FETCH ${rowsPerFetch} FROM copied`);
    batch.push(...rows);
    for (const row of rows) bytes += sizeOf(row);
    isDone = rows.length < rowsPerFetch;
    if (!isDone && batch.length < batchSize && bytes < batchBytes) continue;
    await add(batch);
    [batch, bytes] = [[], 0];
  }
  await client.query("CLOSE copied");
}

async function copyOldRows(client: pg.Client): Promise<void> {
  const readOldRow = oldRowReader(
    (await client.query<KeyedEvent>(selectKeyedEvents("muster_"))).rows,
  );
  let hasRows = false;
  await copyRows<OldRow>(client, "SELECT * FROM muster_old_rows", async (rows) => {
    hasRows ||= rows.length > 0;
    const changes = rows.flatMap((row) => changesBetween(undefined, readOldRow(row)));
    for (const table of new Set(changes.map((change) => change.table))) {
      const values = new Values();
      const written = changes.flatMap((change) => (change.table === table ? change.written : []));
      await client.query(upsertStatement(table, written, values), values.all);
    }
  });
  await client.query("DROP TABLE muster_old_pulses, muster_old_tokens CASCADE");
  // Statistics of an empty table would mislead the planner once it fills.
  if (hasRows)
    await client.query(
      "ANALYZE muster_tokens, muster_index_keys, muster_clusters, muster_agents, muster_pulses",
    );
}

/**
 * Brings the database to the current format. All steps share one transaction, so a migration that is
 * cut short leaves the database to its old version. Replicas that start at once take turns.
 */
export function migratePostgres(
  url: string,
  migrations: readonly Migration[] = readMigrations("postgres"),
): Promise<void> {
  return withClient(url, async (client) => {
    // The lock ends with the transaction, which also works through PgBouncer.
    await client.query(`${begin(0)}; SELECT pg_advisory_xact_lock(${migrationLock})`);
    await client.query(
      "CREATE TABLE IF NOT EXISTS muster_migrations (version integer PRIMARY KEY)",
    );
    const pending = pendingMigrations(migrations, await readPostgresVersion(client));
    for (const { version, sql } of pending) {
      await client.query(sql);
      await client.query("INSERT INTO muster_migrations VALUES ($1)", [version]);
    }
    if (pending.some(({ version }) => version === formatOfRecords)) await copyOldRows(client);
    await client.query("COMMIT");
  });
}
