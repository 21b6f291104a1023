import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Capacity } from "../discovery/limits.ts";
import { logLabel } from "../discovery/paths.ts";
import type { Policy } from "../discovery/policy.ts";
import { clockTolerance } from "../discovery/policy.ts";
import type { AuditEvent } from "../fleet/audit-event.ts";
import { Keyring } from "../fleet/keyring.ts";
import { spellingsOfToken } from "../fleet/read-url.ts";
import { isMonitored } from "../fleet/strangers.ts";
import { Attendance } from "../service/attendance.ts";
import { catchUp, refresh } from "../service/catch-up.ts";
import { confirmInterval } from "../service/listening.ts";
import { Mint } from "../service/mint.ts";
import { Operator } from "../service/operator.ts";
import { Registry } from "../service/registry.ts";
import { sweep } from "../service/sweep.ts";
import { Watchdog } from "../service/watchdog.ts";
import type { Store } from "../store/store.ts";
import { maskOf } from "../text/mask.ts";
import { AcceptQueue } from "./accept-queue.ts";
import { listenHttp } from "./http-listener.ts";
import { createMetrics } from "./metrics.ts";
import type { Service, Settings } from "./service.ts";
import { listenGrpc } from "./v3/listener.ts";

/** Everything that the service runs on. */
export interface ServerOptions {
  store: Store;
  settings: Settings;
  policy: Policy;
  sweepInterval: number;
  mintRate: number;
  strangerRoom?: number;
  isPrivate: boolean;
  log: Logger;
  capacity?: Capacity;
  clock?: () => number;
  /** How long a stop keeps serving: etcd exits if its registration or the watch after it is cut. */
  drainTime?: number;
  /** How often watched tokens are checked for other replicas' writes. */
  replicaPoll?: number;
}

/** A started service. Stopping it leaves the store open. */
export interface RunningServer {
  port: number;
  grpcPort: number | undefined;
  registry: Registry;
  stop(): Promise<void>;
}

const longestTimer = 2 ** 31 - 1;

async function repeat(
  interval: number,
  { stopping, log }: Service,
  task: () => Promise<void>,
): Promise<void> {
  let hasFailed = false;
  while (
    await sleep(Math.min(interval, longestTimer), true, { signal: stopping }).catch(() => false)
  ) {
    try {
      await task();
      hasFailed = false;
    } catch (error) {
      // Once for each outage, and not every second of it.
      if (!hasFailed) log.error({ err: error }, "background work failed");
      hasFailed = true;
    }
  }
}

/** Wakes this replica's watchers for the writes of the others. */
async function followReplicas(service: Service, interval: number): Promise<void> {
  const { registry, log } = service;
  if (!registry.store.replicas) return;
  registry.store.replicas.onHint((id) =>
    (id === undefined ? catchUp(registry) : refresh(registry, id)).catch((error: unknown) =>
      log.error({ err: error }, "cannot read a change"),
    ),
  );
  await repeat(Math.min(interval, registry.moment().policy.minAge / 4), service, () =>
    catchUp(registry),
  );
}

/** Keeps the service's time, and tells once of each step of the clock. */
function keepTime(service: Service): Promise<void> {
  const { registry, log } = service;
  let lastLag = 0;
  return repeat(confirmInterval, service, async () => {
    await registry.clock.synchronize();
    const lag = registry.clock.lag();
    if (Math.abs(lag) > Math.abs(lastLag) + clockTolerance)
      log.warn(
        { seconds: Math.round(lag / 1000) },
        "the clock has stepped. The service's time follows by 3 minutes an hour, or at once after a stop of every replica",
      );
    lastLag = lag;
    await registry.listening.confirm();
  });
}

/** Makes one whole pass, also if the database fails at first. */
function setClustersBack(service: Service): Promise<void> {
  const done = new AbortController();
  const stopping = AbortSignal.any([service.stopping, done.signal]);
  return repeat(confirmInterval, { ...service, stopping }, async () => {
    await service.watchdog.setAllBack();
    done.abort();
  });
}

/** Starts the listeners and the sweeps. */
export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const { settings, log, isPrivate, mintRate } = options;
  const onAudit = ({ id, at, ...event }: AuditEvent): void => log.info(event, "audit");
  const registry = new Registry({
    ...options,
    onEvent({ token, tags }, event): void {
      metrics.countEvent(event, isMonitored(tags));
      // A message may quote the token's URL, so only the timeline holds it.
      const { kind, code, source } = event;
      const node = event.node && maskOf({ tokens: spellingsOfToken(token) })(event.node);
      log[code ? "warn" : "info"](
        { token: logLabel(token), name: tags.name, code, node, source },
        kind,
      );
    },
    onAudit,
    onError: (error) => log.error({ err: error }, "cannot record a read"),
  });
  await registry.clock.synchronize();
  await registry.listening.confirm();
  await registry.room
    .recount()
    .catch((error: unknown) => log.error({ err: error }, "cannot count what strangers store"));
  const stopper = new AbortController();
  const watchdog = new Watchdog(registry, stopper.signal);
  const metrics = createMetrics(registry, watchdog);
  const acceptQueue = new AcceptQueue();
  const keyring = new Keyring({
    store: options.store.keys,
    adminKeyHash: settings.adminKeyHash,
    now: () => registry.moment().now,
    onAudit,
  });
  const mint = new Mint({
    registry,
    keyring,
    isPrivate,
    rate: mintRate,
    giveWay: () => acceptQueue.giveWay(),
  });
  const operator = new Operator(registry, keyring, mintRate);
  const service: Service = {
    registry,
    keyring,
    mint,
    operator,
    attendance: new Attendance(() => registry.moment().now, options.store.replicas !== undefined),
    watchdog,
    acceptQueue,
    settings,
    metrics,
    log,
    stopping: stopper.signal,
  };

  const { grpcAddress } = settings;
  const grpc = grpcAddress && (await listenGrpc(service, grpcAddress));
  // With port 0 the system picks one, and that is the one to hand out.
  if (grpc) service.settings = { ...settings, grpcAddress: { ...grpcAddress, port: grpc.port } };
  const http = await listenHttp(service).catch(async (error: unknown) => {
    await grpc?.close();
    throw error;
  });
  service.settings = { ...service.settings, address: { ...settings.address, port: http.port } };
  const sweeps = repeat(options.sweepInterval, service, () => sweep(registry, service.stopping));
  const polls = followReplicas(service, options.replicaPoll ?? 5000);
  // A clock that is moved by hand would seem to stall.
  if (!options.clock) registry.listening.watch(stopper.signal);
  const upkeep = [
    keepTime(service),
    setClustersBack(service),
    repeat(confirmInterval, service, async () => {
      await registry.room.recount();
      await registry.room.trimEvents(service.stopping);
    }),
    repeat(confirmInterval, service, () => watchdog.reviewDue()),
  ];
  return {
    port: http.port,
    grpcPort: grpc?.port,
    registry,
    async stop(): Promise<void> {
      stopper.abort();
      registry.watchers.stopAll();
      await sleep(options.drainTime ?? 300);
      await Promise.all([http.close(), grpc?.close(), sweeps, polls, ...upkeep]);
      await registry.awaitNotedReads();
    },
  };
}
