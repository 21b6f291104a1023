import type { HealthStatus } from "../cluster/health/status.ts";
import { Refusal } from "../discovery/refusal.ts";
import { type Token, type TokenState, tokenStates } from "../discovery/token.ts";
import { aliasTerm, exactly, readTerm, stateTerms, stuckTerms, within } from "../fleet/search.ts";
import type { Store } from "../store/store.ts";
import { scan } from "./list.ts";

/** How many tokens there are of each kind. */
export interface FleetCounts {
  counts: Record<TokenState, number>;
  clusters: Record<HealthStatus, number>;
  stuck: number;
}

async function countTeam(store: Store, team: string): Promise<Record<TokenState, number>> {
  const counts = tokenStates.map(async (state) => [
    state,
    await store.countTerms(within(team, stateTerms(state))),
  ]);
  return Object.fromEntries(await Promise.all(counts));
}

/** Counts all tokens, or one team's. A complete one without agents is of unknown health. */
export async function countFleet(store: Store, now: number, team?: string): Promise<FleetCounts> {
  const [counts, { healthy, degraded, down }, stuck] = await Promise.all([
    team ? countTeam(store, team) : store.countByState(),
    store.countByHealth(team ? within(team, stateTerms("complete")) : undefined),
    store.countTerms(within(team, stuckTerms(now))),
  ]);
  const unknown = Math.max(0, counts.complete - healthy - degraded - down);
  return { counts, clusters: { healthy, degraded, down, unknown }, stuck };
}

/** Every cluster that has had agents, once, although its health may change meanwhile. */
export async function* clustersWithAgents(
  store: Store,
  now: number,
  team: string | undefined,
): AsyncGenerator<Token> {
  const seen = new Set<string>();
  for await (const { token, isMatch } of scan(store, { hasAgents: true, team }, now)) {
    if (!isMatch || seen.has(token.name)) continue;
    seen.add(token.name);
    yield token;
  }
}

/** The token of a read URL. */
export async function findByReadId(store: Store, readId: string): Promise<Token> {
  const [hit] = /^[0-9a-f]{32}$/.test(readId)
    ? await store.findByTerm(exactly(readTerm(readId)), undefined, 1)
    : [];
  if (hit) return hit.token;
  throw new Refusal(
    "token-not-found",
    "no such read URL: it may have been replaced. The token's `readUrl` is the current one",
  );
}

/** The token that has a name now, among one team's or with no team the admin's. */
export async function findByAlias(
  store: Store,
  alias: string,
  team: string | undefined,
): Promise<Token | undefined> {
  return (await store.findByTerm(exactly(aliasTerm(alias, team)), undefined, 1))[0]?.token;
}
