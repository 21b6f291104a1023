import pg from "pg";
import { readTlsSettings, tlsOptionsOf } from "./tls.ts";

/** etcd gives a request 5 s, so nothing may wait longer. */
export const patience = 4000;

const noTls = "The server does not support SSL connections";

/** The options of one attempt to connect. */
export function connectionOptions(url: string, isEncrypted: boolean): pg.ClientConfig {
  const settings = readTlsSettings(url);
  const isDirect = isEncrypted && settings.get("sslnegotiation") === "direct";
  return {
    connectionString: settings.bareUrl,
    ssl: isEncrypted && tlsOptionsOf(settings),
    sslnegotiation: isDirect ? "direct" : "postgres",
    application_name: "muster",
    keepAlive: true,
    connectionTimeoutMillis: patience,
    query_timeout: patience,
  };
}

/** Whether to encrypt, in the order of the attempts. A Unix socket is never encrypted. */
export function attemptsFor(url: string): readonly boolean[] {
  try {
    const { host } = new pg.Client(connectionOptions(url, false));
    return host.startsWith("/") ? [false] : readTlsSettings(url).attempts;
  } catch (error) {
    if (!(error instanceof TypeError || error instanceof URIError)) throw error;
    throw new Error("its URL is not valid. In a password, write / ? # % as %2F %3F %23 %25");
  }
}

/** Whether the server may have refused a connection only for having TLS, or for having none. */
export function mayDependOnTls(error: unknown): boolean {
  // Class 28 is pg_hba.conf's verdict, and 08P01 is PgBouncer's.
  return error instanceof pg.DatabaseError
    ? /^28|^08P01/.test(error.code ?? "")
    : /\b(SSL|TLS|certificate)\b/.test((error as Error).message);
}

/** Connects as psql does: `allow` and `prefer` try the other way when the first is refused. */
export async function connect(url: string, options: pg.ClientConfig = {}): Promise<pg.Client> {
  const refusals = new Set<string>();
  for (const isEncrypted of attemptsFor(url)) {
    const client = new pg.Client({ ...connectionOptions(url, isEncrypted), ...options });
    // The query in progress is rejected with the same error.
    client.on("error", () => {});
    try {
      await client.connect();
      return client;
    } catch (error) {
      void client.end();
      if (!mayDependOnTls(error)) throw error;
      refusals.add(explain(error as Error));
    }
  }
  if (refusals.size > 1) refusals.delete(noTls);
  throw new Error([...refusals].join("; "));
}

function explain({ message, code = "" }: NodeJS.ErrnoException): string {
  return /^UNABLE_TO_|SELF_SIGNED/.test(code)
    ? `${message} (sslrootcert must name a file with the server's authority)`
    : message;
}

/** A pooler makes up the process id that it greets a client with, as it has no one server process to name. */
export async function isPooled(client: pg.ClientBase): Promise<boolean> {
  const { rows } = await client.query<{ pid: number }>("SELECT pg_backend_pid() AS pid");
  return rows[0]?.pid !== (client as pg.ClientBase & { processID: number }).processID;
}
