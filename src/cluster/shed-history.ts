import { forgetPast } from "../discovery/entries/history.ts";
import { shares } from "../discovery/limits.ts";
import type { Ancestor, Token } from "../discovery/token.ts";
import { fits, newestThatFit, Room, weightOf } from "../discovery/weight.ts";

/** The token without the old versions that are beyond their share. */
export function shedPast(token: Token): Token {
  const kept = newestThatFit(token.past, shares.past);
  return kept === token.past ? token : forgetPast(token, token.past.length - kept.length);
}

/**
 * Every life keeps its ids and times, by which a data dir is judged. Its lists of nodes only put
 * names to those, and each stays whole or goes: a part of one would pass for a smaller cluster.
 */
export function shedLineage(ancestors: Ancestor[]): Ancestor[] {
  if (fits(ancestors, shares.lineage)) return ancestors;
  const bare = ancestors.map((life): Ancestor => ({ ...life, members: [], overflow: [] }));
  const room = new Room(shares.lineage - weightOf(bare));
  // The last cluster's nodes may still be running, and are awaited.
  const lastCluster = ancestors.filter(({ completedAt }) => completedAt !== null).slice(0, 1);
  const lists = new Set([
    ...[...lastCluster, ...ancestors].map(({ members }) => members),
    ...ancestors.map(({ overflow }) => overflow),
  ]);
  const kept = new Set([...lists].filter((list) => room.take(weightOf(list))));
  return ancestors.map((life) => ({
    ...life,
    members: kept.has(life.members) ? life.members : [],
    overflow: kept.has(life.overflow) ? life.overflow : [],
  }));
}
