import { endsInHash } from "../etcd/data-dir/db/db.ts";
import {
  allOwnedBy,
  isSameOwner,
  type LabelledSnapshot,
  labelOf,
  latestFirst,
  ownedBy,
  type SnapshotOwner,
  type StoredSnapshot,
} from "./label.ts";

// Which snapshots go. Days are counted and never compared with the present, so no step of a clock makes all of them old.

/** How many are kept without `--snapshot-keep`, besides the daily ones. */
export const usualKeep = 24;
// Today, and the week before it.
const keptDays = 8;
const dayLength = 24 * 60 * 60_000;
/** Of so many earlier clusters the newest snapshot stays, and of the first few all for a week. */
const keptClusters = { fully: 3, atAll: 10 };

const isWorthKeeping = ({ revision, size }: LabelledSnapshot): boolean =>
  revision > 1 && endsInHash(size);

/** The first in the log of each day, which no later snapshot can push out. `own` and the result are sorted newest first. */
function dailiesOf(own: readonly LabelledSnapshot[]): LabelledSnapshot[] {
  const firsts = new Map(
    own.filter(isWorthKeeping).map((each) => [Math.floor(each.at / dayLength), each]),
  );
  const chosen = new Set(firsts.values());
  return own.filter((each) => chosen.has(each)).slice(0, keptDays);
}

/**
 * The snapshots that may be deleted now that `saved` is stored; `own` is sorted newest first. Whoever
 * has the token's URL can ask for snapshots, so those may push out only half of the scheduled ones.
 */
export function snapshotsToPrune(
  own: readonly LabelledSnapshot[],
  saved: string,
  keep: number | undefined,
): LabelledSnapshot[] {
  const end = own.find(({ name }) => name === saved)?.index ?? 0;
  // One that is further on shows that this member runs on an old copy of its data.
  const past = own.filter(({ index }) => index <= end);
  const others = past.filter(({ name }) => name !== saved);
  const places = (keep ?? usualKeep) - 1;
  const reserved = others.filter(({ isAsked }) => !isAsked).slice(0, Math.floor(places / 2));
  const dailies = keep === undefined ? dailiesOf(past) : [];
  return [...reserved, ...others.filter((other) => !reserved.includes(other))]
    .slice(places)
    .filter((other) => !dailies.includes(other));
}

/** The snapshots of each other cluster or life that are worth keeping. The cluster that wrote last comes first. */
function earlierClusters(
  owner: SnapshotOwner,
  all: readonly StoredSnapshot[],
): LabelledSnapshot[][] {
  const owners = all
    .toSorted((a, b) => b.modifiedAt - a.modifiedAt)
    .flatMap(({ name }) => labelOf(name) ?? []);
  return owners
    .filter((each) => !isSameOwner(each, owner))
    .filter((each) => owners.find((other) => isSameOwner(other, each)) === each)
    .map((each) => ownedBy(each, all).filter(isWorthKeeping))
    .filter(({ length }) => length > 0);
}

/**
 * What earlier clusters have left in a node's own folder, and may go. Each one's newest may be
 * all that is left of it, as when an empty cluster has formed by mistake, and so stays longest.
 */
export function leftoversToPrune(
  owner: SnapshotOwner,
  all: readonly StoredSnapshot[],
): StoredSnapshot[] {
  const isWeekOld = dailiesOf(ownedBy(owner, all)).length === keptDays;
  const kept = earlierClusters(owner, all)
    .slice(0, isWeekOld ? keptClusters.fully : keptClusters.atAll)
    .flatMap((each, place) => (isWeekOld || place >= keptClusters.fully ? each.slice(0, 1) : each))
    .map(({ name }) => name);
  return all.filter(({ name }) => {
    const label = labelOf(name);
    return label && !isSameOwner(label, owner) && !kept.includes(name);
  });
}

/** The snapshots that may go for room, in that order: damaged ones, earlier clusters', the oldest, and the daily ones. No cluster's last good one is among them. */
export function expendableOf(
  owner: SnapshotOwner,
  all: readonly StoredSnapshot[],
  isOwnFolder: boolean,
): StoredSnapshot[] {
  const own = ownedBy(owner, all);
  const lastGood = own.find(({ size }) => endsInHash(size));
  const dailies = dailiesOf(own);
  const earlier = isOwnFolder ? earlierClusters(owner, all).flatMap((each) => each.slice(1)) : [];
  const damaged = allOwnedBy(owner, all).filter(({ isDamaged }) => isDamaged);
  // After a return to older data, the furthest in the log may be one that was undone.
  const latest = own.filter(isWorthKeeping).sort(latestFirst).slice(0, 1);
  return [...new Set([...latest, ...dailies, ...own, ...earlier, ...damaged])]
    .filter((each) => each !== lastGood)
    .reverse();
}
