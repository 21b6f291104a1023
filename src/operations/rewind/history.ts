import type { Key, KeyEvent } from "../../etcd/keys.ts";
import { isCompacted, isTooLarge } from "../../etcd/live/failure.ts";
import type { KeyClient } from "../../etcd/live/key-client.ts";
import { type Burst, chooseBursts, findBursts } from "./bursts.ts";

/** The last changes under a prefix. */
export interface History {
  revision: number;
  /** The first revision that is not compacted. */
  oldest: number;
  /** Changes after this revision were searched. */
  searchedAfter: number;
  bursts: Burst[];
  /** With those that were not chosen. */
  total: number;
}

const mostEvents = 200_000;
const searchTime = 45_000;

/**
 * How many revisions back a watch may start. etcd loads all of them, of every key, for each batch
 * that it sends, and writes wait meanwhile.
 */
export function longestSpan(revisions: number, dbBytes: number): number {
  const affordable = Math.floor((revisions * 256 * 1024 ** 2) / Math.max(dbBytes, 1));
  return Math.min(Math.max(affordable, 10_000), 500_000);
}

/** How far back to go next. It starts small, as a few revisions can hold more than one answer may. */
function nextSpan(searched: number): number {
  return Math.max(16, searched * (searched < 5000 ? 8 : 4));
}

/** Searches ever further back, within bounds of time, of memory and of etcd's work. */
export async function searchHistory(
  client: KeyClient,
  prefix: Key,
  dbBytes: number,
  onLong: () => void,
): Promise<History> {
  let oldest = await client.oldestRevision(prefix);
  const revision = await client.revision(prefix);
  const furthest = revision - longestSpan(revision - oldest, dbBytes);
  const timeUp = AbortSignal.timeout(searchTime);
  const timer = setTimeout(onLong, 3000).unref();
  let events: KeyEvent[] = [];
  let searchedAfter = revision;
  while (searchedAfter > Math.max(oldest, furthest) && events.length < mostEvents) {
    const after = Math.max(revision - nextSpan(revision - searchedAfter), oldest, furthest);
    try {
      const range = { prefix, first: after + 1, last: searchedAfter };
      const earlier = await client.readEvents(range, timeUp);
      if (!earlier) break;
      [events, searchedAfter] = [earlier.concat(events), after];
    } catch (error) {
      if (isTooLarge(error)) break;
      if (!isCompacted(error)) throw error;
      oldest = Math.max(await client.oldestRevision(prefix), after + 1);
    }
  }
  clearTimeout(timer);
  const bursts = findBursts(events);
  return { revision, oldest, searchedAfter, bursts: chooseBursts(bursts), total: bursts.length };
}
