import { basename } from "node:path";
import { isAtLeast } from "../../version.ts";
import type { DataDirReport } from "../report.ts";

// Whether a dir's db fits its log.

/** The index up to which the db must have everything, as etcd applies only the entries after it. */
export function neededIndex({ wal, snapshot, clusterVersion }: DataDirReport): number {
  const marked = isAtLeast(clusterVersion ?? "3.0", 7) ? wal?.markedIndex : 0;
  return Math.max(snapshot?.index ?? 0, wal?.restoredAt ?? 0, marked ?? 0);
}

/** Whether there is no db, though the log alone does not make up for it. etcd 2 has none. */
export function lacksDb(dir: DataDirReport): boolean {
  return (
    !dir.db &&
    (dir.snapshot !== null || neededIndex(dir) > 0) &&
    !dir.clusterVersion?.startsWith("2.")
  );
}

/** etcd panics on a db that is older than its snapshot, unless the leader's copy for that snapshot lies beside it. */
export function isDbBehind(dir: DataDirReport): boolean {
  const { db, wal, strayPaths = [], clusterVersion } = dir;
  const needed = neededIndex(dir);
  if (!db || !(db.consistentIndex < needed)) return false;
  const leadersCopy = `${needed.toString(16).padStart(16, "0")}.snap.db`;
  // Before 3.2 a db that was never used may be at index 0.
  const isUsed = db.consistentIndex > 0 || isAtLeast(clusterVersion, 2) || !!wal?.restoredAt;
  return isUsed && !strayPaths.some((path) => basename(path) === leadersCopy);
}

/** Whether a replay would lack the keys that the cluster was restored with. */
export function losesRestoredKeys({ wal, replayStart }: DataDirReport): boolean {
  return !!wal?.restoredAt && !replayStart?.keepsDb;
}
