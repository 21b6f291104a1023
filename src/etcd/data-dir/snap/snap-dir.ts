import { join } from "node:path";
import type { Position } from "../../position.ts";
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
  /** Broken files that the WAL does not record, and that etcd therefore passes over. */
  brokenPaths: string[];
}

/** Reads every `.snap` file. `logged` is where the WAL records snapshots, or null without one. */
export async function readSnapshots(folder: string, logged: Position[] | null): Promise<Snapshots> {
  const isLogged = ({ term, index }: Position): boolean =>
    logged?.some((marker) => marker.term === term && marker.index === index) ?? true;
  const found: Snapshots = { usable: null, indexes: [], hasV2Keys: false, brokenPaths: [] };
  for (const name of ((await listNames(folder)) ?? []).filter(isSnapshotName)) {
    const path = join(folder, name);
    const snapshot = await readSnapshot(path).catch((fault: Fault) => {
      // etcd writes the file in place and then records it, so a crash can leave any part of it.
      if (fault.code !== "damaged" || isLogged(positionInName(name))) throw fault;
      found.brokenPaths.push(path);
    });
    if (!snapshot) continue;
    found.hasV2Keys ||= snapshot.hasV2Keys;
    if (isLogged(snapshot)) {
      found.usable = snapshot;
      found.indexes.push(snapshot.index);
    }
  }
  return found;
}
