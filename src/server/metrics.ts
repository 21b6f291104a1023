import { Counter, collectDefaultMetrics, Gauge, Registry as MetricRegistry } from "prom-client";
import type { TimelineEvent } from "../discovery/timeline.ts";
import { countFleet } from "../service/counts.ts";
import type { Registry } from "../service/registry.ts";
import type { Watchdog } from "../service/watchdog.ts";

/** The groups of routes that requests are counted by. The first three are the original server's. */
export type Endpoint = "new" | "token" | "health" | "api" | "grpc";

/** The service's Prometheus metrics. No label holds anything that a client chose. */
export interface Metrics {
  countRequest(endpoint: Endpoint, method: string, code: number): void;
  countEvent(event: TimelineEvent): void;
  render(): Promise<{ type: string; text: string }>;
}

/** Metrics of the process and of one registry. */
export function createMetrics(registry: Registry, watchdog: Watchdog): Metrics {
  const { store, watchers } = registry;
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
    labelNames: ["kind", "code"],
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
  return {
    countRequest: (endpoint, method, code) => requests[endpoint].inc({ code, method }),
    countEvent: ({ kind, code }) => events.inc({ kind, code: code ?? "" }),
    async render(): Promise<{ type: string; text: string }> {
      const [isWritable, fleet] = await Promise.all([
        store.check().then(
          () => true,
          () => false,
        ),
        watchdog
          .awaitReviews()
          .then((isReviewed) => countFleet(store, registry.moment().now, isReviewed))
          .catch(() => undefined),
      ]);
      storeUp.set(fleet ? 1 : 0);
      storeWritable.set(Number(isWritable));
      for (const [state, count] of Object.entries(fleet?.counts ?? {}))
        tokens.set({ state }, count);
      // Stored health cannot follow the clusters then, and must not stay green.
      clusters.reset();
      if (fleet && isWritable)
        for (const [health, count] of Object.entries(fleet.clusters))
          clusters.set({ health }, count);
      if (fleet) stuck.set(fleet.stuck);
      openWatches.set(watchers.total);
      return { type: register.contentType, text: await register.metrics() };
    },
  };
}
