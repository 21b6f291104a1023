import pg from "pg";
import { type Migration, pendingMigrations, readMigrations } from "./migrations.ts";

// "MSTR", as the key of the advisory lock that migrations take.
const migrationLock = 0x4d535452;

/** How every connection is made. etcd gives a request 5 s, so nothing may wait longer. */
export function connectionOptions(url: string): pg.ClientConfig {
  return {
    connectionString: url,
    application_name: "muster",
    keepAlive: true,
    connectionTimeoutMillis: 4000,
    query_timeout: 4000,
  };
}

/** Runs work on a connection of its own, with no time limit on queries. */
export async function withClient<Result>(
  url: string,
  work: (client: pg.Client) => Promise<Result>,
): Promise<Result> {
  const client = new pg.Client({ ...connectionOptions(url), query_timeout: 0 });
  // The query in progress is rejected with the same error.
  client.on("error", () => {});
  await client.connect();
  return work(client).finally(() => client.end());
}

/** The database's format version. It must have been migrated at least once. */
export async function readPostgresVersion(client: pg.Client): Promise<number> {
  const { rows } = await client.query<{ version: number }>(
    "SELECT coalesce(max(version), 0) AS version FROM muster_migrations",
  );
  return rows[0]?.version ?? 0;
}

/** Brings the database to the current format. Replicas that start at once take turns. */
export function migratePostgres(
  url: string,
  migrations: readonly Migration[] = readMigrations("postgres"),
): Promise<void> {
  return withClient(url, async (client) => {
    for (let isDone = false; !isDone; ) {
      // The lock ends with the transaction, which also works through PgBouncer.
      await client.query(
        `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(${migrationLock})`,
      );
      await client.query(
        "CREATE TABLE IF NOT EXISTS muster_migrations (version integer PRIMARY KEY)",
      );
      const [next] = pendingMigrations(migrations, await readPostgresVersion(client));
      if (next) {
        await client.query(next.sql);
        await client.query("INSERT INTO muster_migrations VALUES ($1)", [next.version]);
      }
      await client.query("COMMIT");
      isDone = next === undefined;
    }
  });
}

/** A pool that outlives the database's restarts. */
export function createPool(url: string): pg.Pool {
  // The client's own time-out would leave the query running, and its connection open.
  const onConnect = (client: pg.ClientBase): unknown =>
    client.query("SET statement_timeout = 3500");
  // An idle connection that breaks is dropped, and the next query makes a new one.
  return new pg.Pool({
    ...connectionOptions(url),
    onConnect,
    max: 16,
    idleTimeoutMillis: 60_000,
  }).on("error", () => {});
}
