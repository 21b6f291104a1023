import { pino } from "pino";
import { onTestFinished } from "vitest";
import { noCluster } from "../../src/cluster/cluster.ts";
import { hashKey } from "../../src/discovery/keys.ts";
import { createToken } from "../../src/discovery/token.ts";
import { startServer } from "../../src/server/start.ts";
import { sweep } from "../../src/service/sweep.ts";
import { Watchdog } from "../../src/service/watchdog.ts";
import { openStore } from "../../src/store/open.ts";
import { adminKey, newToken } from "./client.ts";
import { emptyDatabase } from "./database.ts";

export const minute = 60_000;
export const day = 24 * 60 * minute;
export const policy = { minAge: 7 * day, keepComplete: 90 * day, grace: 5 * minute };

/** The records of an unused token, for a store. */
export const recordsOf = (id, changes = {}, now = 1000) => ({
  token: { ...createToken({ id, minted: true, keyHash: null, size: 3 }, now), ...changes },
  cluster: noCluster,
  tags: { labels: {} },
});

/** The service in this process, on a real database, with a clock that the test moves. */
export async function startService({ settings, db, ...options } = {}) {
  const store = await openStore(db ?? (await emptyDatabase()));
  const logLines = [];
  let now = Date.UTC(2030, 0, 1);
  const server = await startServer({
    store,
    log: pino({}, { write: (line) => logLines.push(line) }),
    clock: () => now,
    sweepInterval: day,
    drainTime: 0,
    mintRate: 0,
    isPrivate: false,
    ...options,
    policy: { ...policy, ...options.policy },
    settings: {
      address: { host: "127.0.0.1", port: 0 },
      grpcAddress: { host: "127.0.0.1", port: 0 },
      pollTimeout: minute,
      adminKeyHash: hashKey(adminKey),
      ...settings,
    },
  });
  onTestFinished(async () => {
    await server.stop();
    await store.close();
  });
  const origin = `http://127.0.0.1:${server.port}`;
  return {
    ...server,
    origin,
    grpcEndpoint: `127.0.0.1:${server.grpcPort}`,
    store,
    logLines,
    newToken: (size?) => newToken(origin, size),
    stored: ({ name }) => store.get(name),
    /** Changes some fields of a token and of its cluster, past every rule. */
    plant: ({ name }, change) =>
      store.update(name, (current) => {
        const { token, cluster } = change(current);
        return {
          records: {
            ...current,
            token: { ...current.token, ...token },
            cluster: cluster ? { ...current.cluster, ...cluster } : current.cluster,
          },
        };
      }),
    sweep: () => sweep(server.registry),
    /** What the service does each second of real time. */
    review: () => new Watchdog(server.registry, new AbortController().signal).reviewDue(),
    /** Lets the writes that reads cause in the background land, then moves the clock. */
    async pass(time) {
      await server.registry.awaitNotedReads();
      now += time;
    },
  };
}
