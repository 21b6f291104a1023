import { looksLikeId } from "../../etcd/ids.ts";
import { type Absence, type Entry, memberEntries, type Token } from "../token.ts";

/** How long a node may take from a registration, or from the end of one watch, to its next watch. */
export const briefPause = 10_000;
/** After a failed request etcd rests for up to 256 s. */
export const longestPause = 270_000;

/** What a process has seen of the nodes that wait on a token from one address. */
export interface Visit {
  /** Nodes that are watching, or are about to. */
  waiting: number;
  /** Nodes that may be resting after a failed request. */
  resting: number;
  lastAt: number;
  /** The newest registration that these counts include. */
  revision: number;
}

/** What a process has seen of one token. */
export interface Sightings {
  /** Since when it has seen every watch. Never, if other replicas take some. */
  since: number;
  openWatches(): ReadonlyMap<string, number>;
  visitFrom(source: string): Visit | undefined;
  /** How a node stands that reports by itself, and holds no watch. */
  reportedPresence?(entry: Entry): Presence | undefined;
}

/** For a reader that serves no watches. */
export const noSightings: Sightings = {
  since: Number.POSITIVE_INFINITY,
  openWatches: () => new Map(),
  visitFrom: () => undefined,
};

/**
 * Whether a registered node waits. `unsure`: a watch is missing, but perhaps not this node's, or
 * only for a while. `unseen`: this process cannot tell. `gone`: stopped for longer than etcd ever rests.
 */
export type Presence = "waiting" | "unsure" | "unseen" | "stopped" | "gone";

/** Who of a forming token is there. */
export interface RollCall {
  /** By key. A script's entry has none, as nothing waits for it. */
  presences: Map<string, Presence>;
  absences: Absence[];
}

/** A watch does not say whose it is, so the nodes of one address can only be counted. */
function countAddress(
  entries: readonly Entry[],
  visit: Visit | undefined,
  { since, strays, now }: { since: number; strays: number; now: number },
): { presence: Presence; missing: number } {
  const uncounted = entries.filter(
    ({ at, revision }) => revision > (visit?.revision ?? 0) && now - at < briefPause,
  );
  const waiting = (visit?.waiting ?? 0) + uncounted.length;
  if (waiting >= entries.length) return { presence: "waiting", missing: 0 };
  if (now - since < longestPause && entries.some(({ at }) => at < since))
    return { presence: "unseen", missing: 0 };
  const possible = waiting + (visit?.resting ?? 0) + strays;
  if (possible > 0) return { presence: "unsure", missing: entries.length - possible };
  const lastAt = Math.max(visit?.lastAt ?? 0, ...entries.map(({ at }) => at));
  return { presence: now - lastAt < longestPause ? "stopped" : "gone", missing: entries.length };
}

/** Tells which registered nodes still wait: by their own reports, or else by their watches. */
export function callRoll(token: Token, sightings: Sightings, now: number): RollCall {
  const { since } = sightings;
  const roll: RollCall = { presences: new Map(), absences: [] };
  const note = (entries: readonly Entry[], presence: Presence, missing: number): void => {
    for (const { key } of entries) roll.presences.set(key, presence);
    if (missing > 0) roll.absences.push({ keys: entries.map(({ key }) => key), missing });
  };
  const nodes = memberEntries(token).filter(
    ({ action, key }) => action === "create" && looksLikeId(key),
  );
  const byAddress = new Map<string, Entry[]>();
  for (const entry of nodes) {
    const { source } = entry;
    const reported = sightings.reportedPresence?.(entry);
    if (reported) note([entry], reported, hasStopped(reported) ? 1 : 0);
    else byAddress.set(source, [...(byAddress.get(source) ?? []), entry]);
  }
  // Behind a pool of addresses, a node watches from another one than it registered from.
  const strays = [...sightings.openWatches()].reduce(
    (sum, [source, count]) => sum + Math.max(0, count - (byAddress.get(source)?.length ?? 0)),
    0,
  );
  for (const [source, entries] of byAddress) {
    const visit = sightings.visitFrom(source);
    const { presence, missing } = countAddress(entries, visit, { since, strays, now });
    note(entries, presence, missing);
  }
  return roll;
}

/** Whether a node is known not to wait. */
export function hasStopped(presence: Presence | undefined): boolean {
  return presence === "stopped" || presence === "gone";
}

/** The absences, less the nodes that are accounted for. */
export function withoutSeen(
  absences: readonly Absence[],
  isSeen: (key: string) => boolean,
): Absence[] {
  return absences
    .map(({ keys, missing }) => ({
      keys: keys.filter((key) => !isSeen(key)),
      missing: missing - keys.filter(isSeen).length,
    }))
    .filter(({ missing }) => missing > 0);
}
