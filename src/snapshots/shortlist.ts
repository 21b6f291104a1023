import { labelOf, placeAmong, type SnapshotOwner, type StoredSnapshot, timeOf } from "./label.ts";

/** Which snapshots must be listed besides the owners' own. */
export interface ExtraSnapshots {
  /** The one that a person has named. */
  named?: string | undefined;
  /** Whether one of another cluster may be the token's all the same. */
  mayBeOwn?: (name: string) => boolean;
}

interface Ranked {
  snapshot: StoredSnapshot;
  /** The index of its owner among the token's. */
  age: number | undefined;
  revision: number;
  /** How many of its cluster have a further log. Files that tell no cluster count as one's. */
  newer: number;
}

/** Each cluster's newest first, then each one's second, and so on. */
function rank(snapshots: readonly StoredSnapshot[], owners: readonly SnapshotOwner[]): Ranked[] {
  const counts = new Map<string, number>();
  return snapshots
    .toSorted((a, b) => b.modifiedAt - a.modifiedAt)
    .map((snapshot) => ({ snapshot, label: labelOf(snapshot.name) }))
    .sort(
      ({ label: a }, { label: b }) =>
        (b?.term ?? 0) - (a?.term ?? 0) ||
        (b?.index ?? 0) - (a?.index ?? 0) ||
        (b?.at ?? 0) - (a?.at ?? 0),
    )
    .map(({ snapshot, label }) => {
      const cluster = `${label?.clusterId} ${label?.lifeId}`;
      const newer = counts.get(cluster) ?? 0;
      counts.set(cluster, newer + 1);
      return { snapshot, age: placeAmong(owners, label), revision: label?.revision ?? 0, newer };
    })
    .sort((a, b) => a.newer - b.newer || b.snapshot.modifiedAt - a.snapshot.modifiedAt);
}

/**
 * Picks at most `places` snapshots from a store that clusters share. The service may cut the list short,
 * so those that decide a plan come first. A quarter of the places is left to other clusters.
 */
export function shortlist(
  snapshots: readonly StoredSnapshot[],
  owners: readonly SnapshotOwner[],
  places: number,
  { named, mayBeOwn = (): boolean => false }: ExtraSnapshots = {},
): StoredSnapshot[] {
  const all = rank(
    snapshots.filter(({ name }) => name.length <= 256),
    owners,
  );
  const own = all
    .filter(({ age }) => age !== undefined)
    .sort((a, b) => (a.age ?? 0) - (b.age ?? 0));
  const others = all.filter(({ age }) => age === undefined);
  const chosen = new Set([
    ...all.filter(({ snapshot }) => snapshot.name === named),
    ...own.slice(0, 2),
    // After a return to older data, those further on in the log may all have been undone.
    ...own.toSorted((a, b) => timeOf(b.snapshot) - timeOf(a.snapshot)).slice(0, 1),
    ...others
      .filter(({ snapshot, newer }) => newer === 0 && mayBeOwn(snapshot.name))
      .sort((a, b) => b.revision - a.revision),
    ...own.filter(({ newer }) => newer === 0),
    ...own.slice(0, 0.75 * places),
    ...others,
    ...own,
  ]);
  return [...chosen].slice(0, places).map(({ snapshot }) => snapshot);
}
