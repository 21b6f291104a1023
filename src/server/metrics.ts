import { Counter, collectDefaultMetrics, Gauge, Registry as MetricRegistry } from "prom-client";
import { healthStatuses } from "../cluster/health/status.ts";
import { stuckAfter } from "../cluster/waiting.ts";
import type { TimelineEvent } from "../discovery/timeline.ts";
import { countFleet, type FleetCounts, withoutStaleHealth } from "../service/counts.ts";
import type { Registry } from "../service/registry.ts";
import type { Watchdog } from "../service/watchdog.ts";

/** The groups of routes that requests are counted by. The first three are the original server's. */
export type Endpoint = "new" | "token" | "health" | "api" | "grpc";

/** The service's Prometheus metrics. No label holds anything that a client chose. */
export interface Metrics {
  countRequest(endpoint: Endpoint, method: string, code: number): void;
  countEvent(event: TimelineEvent, isMonitored: boolean): void;
  render(): Promise<{ type: string; text: string }>;
}

/** Metrics of the process and of one registry. */
export function createMetrics(registry: Registry, watchdog: Watchdog): Metrics {
  const { store, watchers, room } = registry;
  const register = new MetricRegistry();
  const registers = [register];
  collectDefaultMetrics({ register });
  const requestCounter = (endpoint: Endpoint): Counter<"code" | "method"> =>
    new Counter({
      name: `endpoint_${endpoint}_requests_total`,
      help: `Answered requests to the ${endpoint} routes.`,
      labelNames: ["code", "method"],
      registers,
    });
  const requests: Record<Endpoint, Counter<"code" | "method">> = {
    new: requestCounter("new"),
    token: requestCounter("token"),
    health: requestCounter("health"),
    api: requestCounter("api"),
    grpc: requestCounter("grpc"),
  };
  const events = new Counter({
    name: "muster_token_events_total",
    help: "Timeline events, with the reason for refusals.",
    labelNames: ["kind", "code", "unmonitored"],
    registers,
  });
  const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
    new Gauge({ name: `muster_${name}`, help, labelNames, registers });
  const openWatches = gauge("open_watches", "Open watches.");
  const storeUp = gauge("store_up", "1 if the database can be read.");
  const tokens = gauge("tokens", "Stored tokens.", "state");
  const storeWritable = gauge("store_writable", "1 if the database takes writes.");
  const clusters = gauge("clusters", "Complete tokens, by their cluster's health.", "health");
  const stuck = gauge("stuck_tokens", "Tokens that have waited five minutes for a node.");
  const unmonitored = gauge(
    "unmonitored_clusters",
    "Strangers' clusters that Prometheus is not told of.",
    "health",
  );
  const unmonitoredStuck = gauge("unmonitored_stuck_tokens", "Stuck tokens that are strangers'.");
  const strangerBytes = gauge("stranger_bytes", "What strangers' tokens and audit events take.");
  const roomUsed = gauge("stranger_room_used_ratio", "At 1, no token can be made without a key.");
  async function count(): Promise<
    FleetCounts & { left: FleetCounts["clusters"]; leftStuck: number }
  > {
    const isReviewed = await watchdog.awaitReviews();
    const { now } = registry.moment();
    const [fleet, left, leftStuck] = await Promise.all([
      countFleet(store, now, isReviewed),
      store.strangers.countUnmonitored(),
      store.strangers.countUnmonitoredWaiting(now - stuckAfter),
    ]);
    return { ...fleet, left: withoutStaleHealth(left, isReviewed), leftStuck };
  }
  return {
    countRequest: (endpoint, method, code) => requests[endpoint].inc({ code, method }),
    countEvent: ({ kind, code }, isMonitored) =>
      events.inc({ kind, code: code ?? "", ...(!isMonitored && { unmonitored: "true" }) }),
    async render(): Promise<{ type: string; text: string }> {
      const [isWritable, fleet] = await Promise.all([
        store.check().then(
          () => true,
          () => false,
        ),
        count().catch(() => undefined),
      ]);
      storeUp.set(fleet ? 1 : 0);
      storeWritable.set(Number(isWritable));
      for (const [state, count] of Object.entries(fleet?.counts ?? {}))
        tokens.set({ state }, count);
      // Stored health cannot follow the clusters then, and must not stay green.
      clusters.reset();
      unmonitored.reset();
      for (const health of healthStatuses) {
        if (!fleet || !isWritable) break;
        clusters.set({ health }, fleet.clusters[health]);
        unmonitored.set({ health }, fleet.left[health]);
      }
      if (fleet) {
        stuck.set(fleet.stuck);
        unmonitoredStuck.set(fleet.leftStuck);
      }
      strangerBytes.set(room.bytes);
      roomUsed.set(room.fullness);
      openWatches.set(watchers.total);
      return { type: register.contentType, text: await register.metrics() };
    },
  };
}
