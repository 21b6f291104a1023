import type { HealthStatus } from "../cluster/health/status.ts";
import { stuckAfter } from "../cluster/waiting.ts";
import type { TokenState } from "../discovery/states.ts";
import type { Store } from "../store/store.ts";

/** How many tokens there are of each kind. */
export interface FleetCounts {
  counts: Record<TokenState, number>;
  clusters: Record<HealthStatus, number>;
  stuck: number;
}

/** While reviews fail, a cluster that is stored as healthy may have died. */
export function withoutStaleHealth(
  counts: FleetCounts["clusters"],
  isReviewed: boolean,
): FleetCounts["clusters"] {
  return isReviewed ? counts : { ...counts, healthy: 0, unknown: counts.unknown + counts.healthy };
}

/** Counts all tokens, or one team's. A complete one without agents is of unknown health. */
export async function countFleet(
  store: Store,
  now: number,
  isReviewed: boolean,
  team?: string,
): Promise<FleetCounts> {
  const [counts, stored, stuck] = await Promise.all([
    store.countByState(team),
    store.countByHealth(team),
    store.countWaiting(now - stuckAfter, team),
  ]);
  const { healthy, degraded, down } = withoutStaleHealth(stored, isReviewed);
  const unknown = Math.max(0, counts.complete - healthy - degraded - down);
  return { counts, clusters: { healthy, degraded, down, unknown }, stuck };
}
