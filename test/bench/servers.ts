import { openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { adminKey } from "../support/client.ts";
import { ownPostgres } from "../support/database.ts";
import { serve } from "../support/muster.ts";
import { startOriginal } from "../support/original.ts";
import { scratchDir } from "../support/scratch.ts";

/** Default logging, into a file, so that the benchmark does not spend its time reading it. */
function logging() {
  const file = openSync(join(scratchDir(), "log"), "a");
  return { stdio: ["ignore", file, file] };
}

/** Muster on SQLite. */
export async function muster(flags = [], db?, options = {}) {
  // A variable, which a release without the flag ignores.
  const env = { DISC_ADMIN_KEY: adminKey, DISC_STRANGER_ROOM: "0" };
  const service = await serve(["--mint-rate", "0", ...flags], {
    ...logging(),
    db,
    env,
    ...options,
  });
  return {
    ...service,
    origins: [service.origin],
    pids: [service.process.pid],
    stop: () => service.process.stop(),
  };
}

/** Replicas of Muster on one PostgreSQL with its default, durable settings. */
export async function musterOnPostgres(count, options = {}) {
  const postgres = await ownPostgres();
  const replicas = [];
  for (let index = 0; index < count; index++)
    replicas.push(await muster([], postgres.url, options));
  return {
    origins: replicas.map(({ origin }) => origin),
    pids: [
      ...replicas.flatMap(({ pids }) => pids),
      Number.parseInt(readFileSync(postgres.pidFile, "utf8"), 10),
    ],
    stop: () => Promise.all(replicas.map((replica) => replica.stop())).then(() => postgres.stop()),
  };
}

/** The original server, with its backing etcd. */
export async function original() {
  const { origin, backing, process } = await startOriginal(logging());
  return {
    origins: [origin],
    pids: [process.pid, backing.process.pid],
    stop: () => Promise.all([process.kill(), backing.kill()]),
  };
}
