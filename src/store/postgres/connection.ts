import pg from "pg";
import { connectionStringOf } from "./url.ts";

/** etcd gives a request 5 s, so nothing may wait longer. */
export const patience = 4000;

/** The options of every connection. pg reads the TLS files each time, so they can be renewed in place. */
export function connectionOptions(url: string): pg.ClientConfig {
  return {
    connectionString: connectionStringOf(url),
    application_name: "muster",
    keepAlive: true,
    connectionTimeoutMillis: patience,
    query_timeout: patience,
  };
}

/** What to change, if the connection failed for its TLS. */
function hintFor({ message, code = "" }: NodeJS.ErrnoException): string | undefined {
  if (/^UNABLE_TO_|SELF_SIGNED/.test(code))
    return "sslrootcert must name a file with the server's authority";
  if (/does not support SSL/.test(message)) return "sslmode=disable connects in plain text";
  if (/no encryption|SSL required/.test(message)) return "sslmode=require encrypts";
  return undefined;
}

/** A connection outside the pool. */
export async function connect(url: string, options: pg.ClientConfig = {}): Promise<pg.Client> {
  const client = new pg.Client({ ...connectionOptions(url), ...options });
  // The query in progress is rejected with the same error.
  client.on("error", () => {});
  try {
    await client.connect();
    return client;
  } catch (error) {
    void client.end();
    const hint = hintFor(error as Error);
    throw hint ? new Error(`${(error as Error).message} (${hint})`) : error;
  }
}

/** A pooler makes up the process id that it greets a client with, as it has no one server process to name. */
export async function isPooled(client: pg.ClientBase): Promise<boolean> {
  const { rows } = await client.query<{ pid: number }>("SELECT pg_backend_pid() AS pid");
  return rows[0]?.pid !== (client as pg.ClientBase & { processID: number }).processID;
}
