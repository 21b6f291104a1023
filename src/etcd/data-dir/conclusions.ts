import type { ClusterMember } from "../member.ts";
import { sameUrls } from "../peer.ts";
import { isAtLeast, minorOf } from "../version.ts";
import type { DbContents } from "./db/buckets.ts";
import { Fault } from "./faults.ts";
import { type MembersAtIndex, replayMembership } from "./membership.ts";
import type { Membership, ReplayStart, WalReport } from "./report.ts";
import type { Snapshots } from "./snap/snap-dir.ts";
import type { RaftLog } from "./wal/raft-log.ts";

/** The parts of one data dir, each read by itself. */
export interface Parts {
  log: RaftLog;
  wal: WalReport | null;
  db: DbContents | null;
  snapshots: Snapshots | null;
}

/** The newest cluster version that any part records. */
export function clusterVersionOf({ log, db, snapshots }: Parts): string | null {
  const logged = log.changes.findLast((change) => change.action === "set-version");
  const snapshot = snapshots?.usable;
  if (logged && logged.index > (snapshot?.index ?? 0)) return logged.version;
  return snapshot?.clusterVersion ?? logged?.version ?? db?.report.clusterVersion ?? null;
}

/** The membership, for a WAL that was read to its end. Throws if nothing covers its purged part. */
export function membershipOf(parts: Parts): Membership | null {
  const { log, wal, db } = parts;
  if (!wal) return null;
  const start = startingMembers(parts);
  if (start.index < log.missingUpTo())
    throw new Fault("log-gap", `no snapshot covers the entries up to ${log.missingUpTo()}`);
  // The WAL records a commit only with the next entry, but what the db has applied is committed.
  const applied = db?.report.consistentIndex ?? 0;
  const commit = applied <= wal.lastIndex ? Math.max(wal.commit, applied) : wal.commit;
  return replayMembership(start, log.changes, commit, clusterVersionOf(parts), db?.listed);
}

/** Up to 3.5 the db can list members of the cluster that it was restored from. */
function startingMembers(parts: Parts): MembersAtIndex {
  const snapshot = parts.snapshots?.usable ?? { index: 0, members: [], removedIds: [] };
  const stored = parts.db?.listed;
  const isDbTrusted = isAtLeast(parts.db?.report.clusterVersion ?? "3.0", 6);
  return isDbTrusted && stored && stored.index >= snapshot.index ? stored : snapshot;
}

/**
 * 3.5 takes its members from the log, and 3.6 from the db. Before 3.5.20 etcd stored no change to
 * a member there, and 3.4's restore leaves the old members in it.
 */
export function misrecordedMembers(parts: Parts): ClusterMember[] {
  const { log, wal, db } = parts;
  const version = clusterVersionOf(parts);
  const start = startingMembers(parts);
  if (!wal || !db || minorOf(version ?? "") !== "3.5") return [];
  const stored = db.listed;
  if (stored.index < start.index || stored.index > wal.lastIndex) return [];
  const logged = replayMembership(start, log.changes, stored.index, version, stored).members;
  // 3.6 itself takes a promotion from the `.snap` file.
  const isVoterInSnapshot = (id: string): boolean =>
    start.members.some((member) => member.id === id && !member.isLearner);
  return stored.members.flatMap((member) => {
    const real = logged.find(({ id }) => id === member.id);
    if (!real) return member;
    const lacksPromotion = member.isLearner && !real.isLearner && !isVoterInSnapshot(member.id);
    return lacksPromotion || !sameUrls(member.peerUrls, real.peerUrls) ? real : [];
  });
}

/**
 * Where etcd can begin to apply the log again. The member's own db is kept wherever it can be: a
 * log from index 1 need not hold all the data, as after a restore or a forced start.
 */
export function replayStartOf(parts: Parts): ReplayStart | null {
  const { log, wal, db, snapshots } = parts;
  if (!wal) return null;
  const applied = db?.report.consistentIndex ?? 0;
  // 3.4's restore leaves it to the first start to write the new members into the db.
  const isAsRestored = applied > 0 && applied === wal.restoredAt && !!db?.report.hasData;
  const isOwn = db?.listed.members.some(({ id }) => id === wal.memberId) ?? false;
  const keepsDb = isAsRestored || (isOwn && applied >= wal.restoredAt);
  // Up to 3.6 etcd needs the `.snap` file too.
  const hasFile = (index: number): boolean =>
    isAtLeast(clusterVersionOf(parts) ?? "3.0", 7) || (snapshots?.indexes.includes(index) ?? false);
  const snapshot = log
    .snapshots()
    .findLast(({ index }) => index >= log.missingUpTo() && index <= applied && hasFile(index));
  if (keepsDb && snapshot) return { ...snapshot, keepsDb };
  // The `.snap` file of a restore can be written again.
  if (keepsDb && wal.restoredAt > 0 && wal.restoredAt >= log.missingUpTo())
    return { term: 1, index: wal.restoredAt, keepsDb };
  return wal.isWhole ? { term: 0, index: 0, keepsDb } : null;
}

/** Whether parts that were all read without a fault prove that there is no data. */
export function isProvablyEmpty(parts: Parts): boolean {
  const { log, wal, snapshots } = parts;
  const db = parts.db?.report;
  if (wal?.hasWrites || db?.hasData || snapshots?.hasV2Keys) return false;
  const applied = db?.consistentIndex ?? 0;
  // Whatever shows that the member once ran means that its WAL is somewhere else.
  if (!wal) return !snapshots?.usable && !db?.hasMembers && applied === 0;
  // The db has seen entries that this WAL has not.
  if (applied > wal.lastIndex) return false;
  const newest = log.snapshots().at(-1);
  if (!newest) return wal.isWhole;
  // Entries that are gone may have been writes, so both stores must be known as of a later point.
  const isV2Known = (snapshots?.usable?.index ?? 0) >= log.missingUpTo();
  const isEtcd2 = clusterVersionOf(parts)?.startsWith("2.");
  return isV2Known && (isEtcd2 || applied >= newest.index);
}
