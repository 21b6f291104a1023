import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { hasCode, type ServiceClient } from "../api/client.ts";
import { healthSchema } from "../api/health-view.ts";
import { Memory } from "./memory.ts";
import { Pool } from "./pool.ts";
import { targetsAfter } from "./targets.ts";

/** What `muster proxy` runs with. */
export interface ProxyOptions {
  /** It listens already. */
  server: Server;
  service: ServiceClient;
  /** The read URL's path in the API. */
  readPath: string;
  stateDir: string;
  log: Logger;
  signal: AbortSignal;
}

const pollTimes = { settled: 2000, troubled: 500 };

/** Logs a trouble when it begins, changes or ends, and not at each poll. */
function troubleLog(log: Logger, whenOver: string): (trouble?: string) => void {
  let last: string | undefined;
  return (trouble) => {
    if (trouble === last) return;
    if (trouble) log.warn(trouble);
    else log.info(whenOver);
    last = trouble;
  };
}

/** Keeps the pool to the service's list. Whatever goes wrong with the service, the members that are known stay. */
async function followService(
  pool: Pool,
  { service, readPath, stateDir, log, signal }: ProxyOptions,
): Promise<void> {
  const memory = new Memory(stateDir, readPath);
  const tellOfService = troubleLog(log, "the service lists the members");
  const tellOfDisk = troubleLog(log, "the members are on disk again");
  let known = await memory.read().catch(({ code }: NodeJS.ErrnoException) => {
    if (code !== "ENOENT") log.warn(`${memory.path} cannot be read, and is passed over`);
    return [];
  });
  pool.follow(known);
  while (!signal.aborted) {
    try {
      const health = await service.call("GET", `${readPath}/health`, healthSchema, undefined, {
        keepAlive: true,
      });
      const targets = targetsAfter(known, health);
      if (targets.length === 0)
        throw new Error(
          "the service knows no client URL: the cluster has not formed, or has no agents",
        );
      known = targets;
      pool.follow(known);
      tellOfService();
      await memory.write(known).then(
        () => tellOfDisk(),
        ({ code }: NodeJS.ErrnoException) =>
          tellOfDisk(`${stateDir} cannot be written (${code}), so a restart needs the service`),
      );
    } catch (error) {
      if (known.length === 0 && hasCode(error, "token-not-found")) throw error;
      const meanwhile = known.length > 0 ? "Going on with the members that are known" : "Waiting";
      tellOfService(`${(error as Error).message}. ${meanwhile}`);
    }
    const wait = pool.isSettled ? pollTimes.settled : pollTimes.troubled;
    await sleep(wait, true, { signal }).catch(() => {});
  }
}

/** Passes a server's connections to a cluster's working voters, until the signal. */
export async function runProxy(options: ProxyOptions): Promise<void> {
  const { server, log, signal } = options;
  const pool = new Pool(server.address() as AddressInfo, log);
  server.on("connection", (client) => void pool.take(client.on("error", () => {})));
  // Running out of file descriptors costs the new connection, and not the open ones.
  server.on("error", ({ message }) => log.warn(message));
  try {
    await Promise.race([followService(pool, options), once(signal, "abort")]);
  } finally {
    server.close();
    pool.close();
  }
}
