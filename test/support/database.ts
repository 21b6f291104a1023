import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { inject, onTestFinished } from "vitest";
import { withClient } from "../../src/store/postgres/pool.ts";
import { launchPostgres } from "./postgres-server.ts";
import { pathOf } from "./programs.ts";
import { freePort, scratchDir } from "./scratch.ts";

/** A value for `--db` that names an empty database. The store and protocol suites run once for each kind. */
export async function emptyDatabase(kind = process.env.TEST_DATABASE ?? "sqlite") {
  if (kind === "sqlite") return join(scratchDir(), "muster.db");
  pathOf("postgres");
  // A schema of the server that all tests share, which is far quicker to make than a database.
  const schema = `test_${randomUUID().replaceAll("-", "")}`;
  await withClient(inject("postgresUrl"), (client) => client.query(`CREATE SCHEMA ${schema}`));
  return `${inject("postgresUrl")}?options=-csearch_path%3D${schema}`;
}

/** A PostgreSQL server that the test may stop and start. */
export async function ownPostgres(flags = []) {
  const server = await launchPostgres(pathOf("postgres"), flags, await freePort());
  onTestFinished(() => server.remove());
  return server;
}
