import { roomToJoin, roomToRestore } from "../../operations/recovery/sources.ts";
import type { StoredSnapshot } from "../../snapshots/label.ts";

// How much of a disk snapshots may take.

/** What a member's data takes now, and its quota, which is 0 if there is none. */
export interface EtcdSizes {
  dbBytes: number;
  walBytes: number;
  dbQuota: number;
}

/** The room for the db to grow to its quota and be defragmented there, or for a recovery, with the WAL's next segments. */
export function roomForEtcd({ dbBytes, walBytes, dbQuota }: EtcdSizes): number {
  const largest = Math.max(dbQuota, dbBytes);
  return Math.max(largest - dbBytes + roomToJoin(largest), roomToRestore(dbBytes, walBytes));
}

/** The room to leave on a disk that etcd does not use. It may be the system's. */
export function roomForOthers(diskBytes: number): number {
  return Math.min(diskBytes / 5, 10 * 1024 ** 3);
}

/** A disk, and what is to stay free on it. */
export interface Room {
  freeBytes: number;
  reservedBytes: number;
}

/** Many a small cluster has less room than its quota, and must not go without a backup for the sake of a trifle. */
function trifleOf(bytes: number): number {
  return Math.min(bytes / 50, 64 * 1024 ** 2);
}

const bytesOf = (snapshots: readonly StoredSnapshot[]): number =>
  snapshots.reduce((sum, { size }) => sum + size, 0);

/**
 * Whether a new snapshot fits beside those that are `held`, and which of the `expendable` ones must
 * go first. None goes for the sake of one that would not fit anyway.
 */
export function planRoom(
  { freeBytes, reservedBytes }: Room,
  held: readonly StoredSnapshot[],
  expendable: readonly StoredSnapshot[],
  newBytes: number,
): { fits: boolean; toRemove: StoredSnapshot[] } {
  const room = freeBytes + bytesOf(held);
  const spareBytes = Math.max(room - reservedBytes, trifleOf(room)) - bytesOf(held);
  const fits = newBytes <= spareBytes + bytesOf(expendable);
  const lack = (fits ? newBytes : 0) - spareBytes;
  return {
    fits,
    toRemove: expendable.filter((_, place) => bytesOf(expendable.slice(0, place)) < lack),
  };
}
