import pg from "pg";
import { connect, connectionOptions, isPooled, patience } from "./connection.ts";

// The writes' compare-and-swap needs this level, whatever the database's default is.
const isolation = "ISOLATION LEVEL READ COMMITTED";
/** Begins a transaction whose statements may take so many milliseconds; 0 is no limit. */
export const begin = (timeout: number): string =>
  `BEGIN ${isolation}; SET LOCAL statement_timeout = ${timeout}`;

// The client's own time-out would leave the statement running, so the server's comes first.
const statementTimeout = patience - 500;
const sessionSettings = `SET SESSION CHARACTERISTICS AS TRANSACTION ${isolation}; SET statement_timeout = ${statementTimeout}`;

/** Runs work on a connection of its own, with no time limit on queries. */
export async function withClient<Result>(
  url: string,
  work: (client: pg.Client) => Promise<Result>,
): Promise<Result> {
  const client = await connect(url, { query_timeout: 0 });
  return work(client).finally(() => client.end());
}

/** Connections that outlive the database's restarts. */
export interface Pool {
  /** Runs one statement as a transaction of its own. */
  query<Row extends pg.QueryResultRow>(
    text: string,
    values: unknown[],
  ): Promise<pg.QueryResult<Row>>;
  end(): Promise<void>;
}

/**
 * Behind a pooler a session's settings would go to other clients, so each statement makes its own,
 * at some cost in CPU. The three messages leave together, so no lock is held across a round trip.
 */
async function transact<Row extends pg.QueryResultRow>(
  client: pg.PoolClient,
  text: string,
  values: unknown[],
): Promise<pg.QueryResult<Row>> {
  const { stream } = client.connection;
  stream.cork();
  const answers = Promise.all([
    client.query(begin(statementTimeout)),
    client.query<Row>(text, values),
    client.query("COMMIT"),
  ]);
  stream.uncork();
  return (await answers)[1];
}

/** A pool whose statements run at the level that writes need, and end in time. */
export function createPool(url: string): Pool {
  const pooled = new WeakSet<pg.ClientBase>();
  const answeredAt = new WeakMap<pg.ClientBase, number>();
  /** When the latest query was sent that the server never answered. */
  let unansweredAt = 0;
  async function onConnect(client: pg.ClientBase): Promise<void> {
    // The queries in progress are rejected with the same error.
    client.on("error", () => {});
    if (await isPooled(client)) pooled.add(client);
    else await client.query(sessionSettings);
    answeredAt.set(client, performance.now());
  }
  const pool = new pg.Pool({
    ...connectionOptions(url),
    pipeline: true,
    onConnect,
    max: 16,
    idleTimeoutMillis: 60_000,
  });
  // An idle connection that breaks is dropped, and the next query makes a new one.
  pool.on("error", () => {});

  /** A failover or a firewall silences every connection at once, and each would cost a time-out of its own. */
  async function checkOut(): Promise<pg.PoolClient> {
    for (;;) {
      const client = await pool.connect();
      if ((answeredAt.get(client) ?? 0) >= unansweredAt) return client;
      // The pool would wait for an answer to its goodbye.
      client.connection.stream.destroy();
      client.release(true);
    }
  }

  return {
    async query<Row extends pg.QueryResultRow>(
      text: string,
      values: unknown[],
    ): Promise<pg.QueryResult<Row>> {
      const client = await checkOut();
      const sentAt = performance.now();
      try {
        const result = await (pooled.has(client)
          ? transact<Row>(client, text, values)
          : client.query<Row>(text, values));
        answeredAt.set(client, performance.now());
        client.release();
        return result;
      } catch (error) {
        if (!(error instanceof pg.DatabaseError)) unansweredAt = Math.max(unansweredAt, sentAt);
        // It may lead to a server that has hung, or has become a standby.
        client.release(true);
        throw error;
      }
    },
    end: () => pool.end(),
  };
}
