import { join } from "node:path";
import type { Position } from "../../position.ts";
import { isAtLeast } from "../../version.ts";
import type { Fault } from "../faults.ts";
import { listNames } from "../files.ts";
import { isSnapshotName, positionInName, readSnapshot, type Snapshot } from "./snapshot.ts";

/** What the `.snap` files of a data dir say together. */
export interface Snapshots {
  /** The one that etcd would start from. */
  usable: Snapshot | null;
  /** The indexes of all that the WAL records. */
  indexes: number[];
  /** Some file has v2 keys, even if it is an old one or not this WAL's. */
  hasV2Keys: boolean;
  /** Files that a crash may have cut short, and that etcd passes over. */
  brokenPaths: string[];
}

/** What a sound WAL says of its snapshots. */
export interface SnapshotLog {
  markers: Position[];
  restoredAt: number;
  clusterVersion: string | null;
}

function isAmong({ term, index }: Position, markers: readonly Position[] | null): boolean {
  return markers?.some((marker) => marker.term === term && marker.index === index) ?? true;
}

/**
 * The snapshots whose files were surely written to their end. etcd writes a file in place, and
 * then records it in the WAL. Until a patch of 3.4 it recorded it first. A restore is not cut short.
 */
function finishedOf(wal: SnapshotLog): Position[] {
  const { markers, restoredAt, clusterVersion } = wal;
  const isLastFinished =
    isAtLeast(clusterVersion ?? "3.0", 5) || markers.at(-1)?.index === restoredAt;
  return isLastFinished ? markers : markers.slice(0, -1);
}

/** Reads every `.snap` file. Without a sound WAL, each counts and must be whole. */
export async function readSnapshots(folder: string, wal: SnapshotLog | null): Promise<Snapshots> {
  const found: Snapshots = { usable: null, indexes: [], hasV2Keys: false, brokenPaths: [] };
  for (const name of ((await listNames(folder)) ?? []).filter(isSnapshotName)) {
    const path = join(folder, name);
    const snapshot = await readSnapshot(path).catch((fault: Fault) => {
      if (fault.code !== "damaged" || isAmong(positionInName(name), wal && finishedOf(wal)))
        throw fault;
      found.brokenPaths.push(path);
    });
    if (!snapshot) continue;
    found.hasV2Keys ||= snapshot.hasV2Keys;
    if (isAmong(snapshot, wal?.markers ?? null)) {
      found.usable = snapshot;
      found.indexes.push(snapshot.index);
    }
  }
  return found;
}
