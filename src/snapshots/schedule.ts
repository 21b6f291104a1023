import { endsInHash } from "../etcd/data-dir/db/db.ts";
import type { ClusterMember } from "../etcd/member.ts";
import type { Position } from "../etcd/position.ts";
import type { LabelledSnapshot, Progress } from "./label.ts";

// Members take turns by the clock, and see in the store what the others did. So snapshots go on without the service.
// The log says which is the newest, so a wrong date can delay one snapshot by a period at most.

const longestTurn = 5 * 60_000;
const firstPeriod = 30_000;
const newClusterRevisions = 1000;

/** The time in which one snapshot is taken. */
export interface Period {
  start: number;
  every: number;
}

/** A new cluster's first snapshot is empty. So its periods are short until it has keys, and then double up to `every`. */
export function nextPeriod(before: number | undefined, revision: number, every: number): number {
  const isNew = before === undefined ? revision < newClusterRevisions : revision <= 1;
  return Math.min(isNew ? firstPeriod : 2 * (before ?? every), every);
}

/** When a cluster's present period began. Its id shifts that, so that a fleet does not upload all at once. */
export function periodStart(clusterId: string, every: number, now: number): number {
  return now - ((now + Number.parseInt(clusterId.slice(-8), 16)) % every);
}

/** How long into a period a voter waits, so that those before it can take the snapshot. The leader comes last. */
export function turnDelayOf(
  memberId: string,
  voters: readonly ClusterMember[],
  leaderId: string,
  every: number,
): number {
  const followers = voters.map(({ id }) => id).filter((id) => id !== leaderId);
  const place = [...followers.sort(), leaderId].indexOf(memberId);
  return Math.max(place, 0) * Math.min(every / voters.length, longestTurn);
}

/**
 * The newest whole snapshot that is not ahead of a member's log; `own` is sorted newest first. One
 * that is ahead is from before a restore by hand, or the member runs on an old copy of its data.
 */
export function newestWithin(
  own: readonly LabelledSnapshot[],
  end: Position | undefined,
): LabelledSnapshot | undefined {
  return own.find(
    ({ size, term, index }) =>
      endsInHash(size) && (!end || (term <= end.term && index <= end.index)),
  );
}

/**
 * Whether a period still lacks its snapshot. `progress` is as of the period's start, and `isNew`
 * says that `newest` has appeared since this member's last turn.
 */
export function isDue(
  newest: LabelledSnapshot | undefined,
  isNew: boolean,
  progress: Progress,
  { start, every }: Period,
): boolean {
  if (!newest) return true;
  if (newest.revision === progress.revision && newest.authVersion === progress.authVersion)
    return false;
  const periodsAgo = -Math.floor((newest.at - start) / every);
  // A new one of any other date is from a node whose clock disagrees with this one's.
  return isNew ? periodsAgo === 1 : periodsAgo !== 0;
}
