import { join } from "node:path";
import type { Position } from "../../position.ts";
import { listNames } from "../files.ts";
import { isSnapshotName, readSnapshot, type Snapshot } from "./snapshot.ts";

/** What the `.snap` files of a data dir say together. */
export interface Snapshots {
  /** The one that etcd would start from. */
  usable: Snapshot | null;
  /** The indexes of all that the WAL records. */
  indexes: number[];
  /** Some file has v2 keys, even if it is an old one or not this WAL's. */
  hasV2Keys: boolean;
}

/** Reads every `.snap` file. `logged` is where the WAL records snapshots, or null without one. */
export async function readSnapshots(folder: string, logged: Position[] | null): Promise<Snapshots> {
  const found: Snapshots = { usable: null, indexes: [], hasV2Keys: false };
  for (const name of ((await listNames(folder)) ?? []).filter(isSnapshotName)) {
    const snapshot = await readSnapshot(join(folder, name));
    found.hasV2Keys ||= snapshot.hasV2Keys;
    if (
      logged?.some(({ term, index }) => term === snapshot.term && index === snapshot.index) ??
      true
    ) {
      found.usable = snapshot;
      found.indexes.push(snapshot.index);
    }
  }
  return found;
}
