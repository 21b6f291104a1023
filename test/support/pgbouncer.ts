import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { withClient } from "../../src/store/postgres/pool.ts";
import { account } from "./postgres-server.ts";
import { start } from "./processes.ts";
import { pathOf } from "./programs.ts";
import { freePort, scratchDir } from "./scratch.ts";

/** PgBouncer in front of a database of `emptyDatabase`. Resolves to the URL that leads through it. */
export async function startPgBouncer(
  db,
  { mode = "transaction", size = 2, isolation = "read committed" } = {},
) {
  // PgBouncer refuses the URL's `options`, so the schema is a role's, which it finds by its name.
  const { rows } = await withClient(db, (client) => client.query("SELECT current_schema AS role"));
  const [{ role }] = rows;
  await withClient(db, (client) =>
    client.query(
      `CREATE ROLE ${role} LOGIN SUPERUSER; ALTER ROLE ${role} SET default_transaction_isolation = '${isolation}'`,
    ),
  );
  const [folder, port] = [scratchDir(), await freePort()];
  chmodSync(folder, 0o755);
  writeFileSync(
    join(folder, "pgbouncer.ini"),
    `[databases]
muster = host=127.0.0.1 port=${new URL(db).port} dbname=postgres user=${role}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = ${mode}
default_pool_size = ${size}
`,
  );
  await start(pathOf("pgbouncer"), ["pgbouncer.ini"], { ...account(), cwd: folder }).logged(
    /process up/,
  );
  return `postgres://muster@127.0.0.1:${port}/muster`;
}
