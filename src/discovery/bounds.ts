import { forgetPast } from "./entries/history.ts";
import { listBytes } from "./limits.ts";
import { Refusal } from "./refusal.ts";
import { type Ancestor, isHidden, memberEntries, type Token } from "./token.ts";

// One rule bounds every list. What belongs to members is never evicted, and a write that would take
// it past its limit is refused. The rest has a small cap, beyond which the oldest go.

/** The bytes that a value takes as JSON, with the comma after it. */
export function weightOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value) ?? "") + 1;
}

/** A list, oldest first, without the non-members' items that are beyond a cap. It is the same object if none is. */
export function evictRest<Item>(
  items: Item[],
  isMembers: (item: Item) => boolean = () => false,
  cap: number = listBytes.rest,
): Item[] {
  if (weightOf(items) <= cap) return items;
  let room = cap;
  const kept = items.toReversed().filter((item) => {
    const weight = isMembers(item) ? 0 : weightOf(item);
    if (weight > room) return false;
    room -= weight;
    return true;
  });
  return kept.length === items.length ? items : kept.reverse();
}

/** A list of which nothing can be evicted. */
export interface KeptList<Whole> {
  limit: number;
  what: string;
  fix: string;
  /** The same object for as long as the list is unchanged. */
  source(whole: Whole): unknown;
  /** The part of that which counts, if not all does. */
  pick?(whole: Whole): unknown;
}

/** Why a write may not make one of these lists as large as it has. */
export function findOutgrown<Whole>(
  lists: readonly KeptList<Whole>[],
  whole: Whole,
  before: Whole | undefined,
): Refusal | undefined {
  const list = lists.find(({ limit, source, pick = source }) => {
    if (source(whole) === (before && source(before)) || weightOf(source(whole)) <= limit)
      return false;
    // What a release stored may be over its limit, and can stay so or shrink.
    return weightOf(pick(whole)) > Math.max(limit, weightOf(before && pick(before)));
  });
  if (!list) return undefined;
  const message = `${list.what} may take at most ${list.limit / 1024} KiB together: ${list.fix}`;
  return new Refusal("too-many-entries", message);
}

const keptLists: readonly KeptList<Token>[] = [
  {
    limit: listBytes.members,
    source: ({ entries }) => entries,
    pick: memberEntries,
    what: "the entries of a token's members",
    fix: "delete some, or use shorter names and fewer peer URLs",
  },
  {
    limit: listBytes.otherEntries,
    source: ({ entries }) => entries,
    pick: ({ entries }) => entries.filter(({ key, overflow }) => overflow || isHidden(key)),
    what: "a token's hidden keys and the entries of nodes that came after it filled",
    fix: "delete some, or use a new token",
  },
  {
    limit: listBytes.members,
    source: ({ founding }) => founding?.entries,
    what: "the entries of a token's founders",
    fix: "use shorter names and fewer peer URLs",
  },
];

/** Why a token may not grow as it has. */
export function findExcess(token: Token, before?: Token): Refusal | undefined {
  return findOutgrown(keptLists, token, before);
}

/**
 * Every life keeps its ids and times, by which a data dir is judged. Its lists of nodes only put
 * names to those, and each stays whole or goes: a part of one would pass for a smaller cluster.
 */
function boundLineage(ancestors: Ancestor[]): Ancestor[] {
  // The last cluster's nodes may still be running, and are awaited.
  const lastCluster = ancestors.find(({ completedAt }) => completedAt !== null);
  const lists = ancestors.flatMap(({ members, overflow }) => [members, overflow]).reverse();
  const kept = evictRest(lists, (list) => list === lastCluster?.members);
  return ancestors.map((life) => ({
    ...life,
    members: kept.includes(life.members) ? life.members : [],
    overflow: kept.includes(life.overflow) ? life.overflow : [],
  }));
}

/** A watch needs every version since its own, so none is kept from before one that goes. */
function boundPast(token: Token): Token {
  const kept = evictRest(token.past);
  return forgetPast(token, token.past.findLastIndex((old) => !kept.includes(old)) + 1);
}

/** A token within its bounds, or the refusal. Only the lists that a write has changed are weighed. */
export function boundToken(token: Token, before?: Token): Token {
  if (token === before) return token;
  const excess = findExcess(token, before);
  if (excess) throw excess;
  const { past, timeline, ancestors } = token;
  return {
    ...(past === before?.past ? token : boundPast(token)),
    timeline: timeline === before?.timeline ? timeline : evictRest(timeline),
    ancestors: ancestors === before?.ancestors ? ancestors : boundLineage(ancestors),
  };
}
