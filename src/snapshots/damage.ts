import { Readable } from "node:stream";
import { endsInHash } from "../etcd/data-dir/db/db.ts";
import {
  allOwnedBy,
  type LabelledSnapshot,
  type SnapshotOwner,
  type StoredSnapshot,
} from "./label.ts";
import { bucketOf } from "./location.ts";
import { HashMismatch, withHashCheck } from "./save.ts";
import type { SnapshotStore } from "./snapshot-store.ts";

// A damaged snapshot stays, with an empty file beside it. So all who share a store know of it, also after a restart.

const markSuffix = ".damaged";
const day = 24 * 60 * 60_000;
// Downloads cost money.
const bytesCheckedDaily = { folder: 24 * 1024 ** 3, bucket: 1024 ** 3 };

/** The name of the file that marks a snapshot as damaged. */
export function markOf(name: string): string {
  return name + markSuffix;
}

/** Whether a file in a store is a snapshot or its mark. */
export function isListed(name: string): boolean {
  return name.endsWith(".db") || name.endsWith(`.db${markSuffix}`);
}

/** The snapshots among those files. A mark does not count for one that was written again since. */
export function withMarks(files: readonly StoredSnapshot[]): StoredSnapshot[] {
  const times = new Map(files.map(({ name, modifiedAt }) => [name, modifiedAt]));
  return files
    .filter(({ name }) => !name.endsWith(markSuffix))
    .map((file) =>
      (times.get(markOf(file.name)) ?? -1) >= file.modifiedAt ? { ...file, isDamaged: true } : file,
    );
}

/** Marks a snapshot as damaged, or as whole again. */
export function setMark(
  store: SnapshotStore,
  name: string,
  isDamaged: boolean,
  signal: AbortSignal,
): Promise<void> {
  const mark = markOf(name);
  return isDamaged ? store.save(mark, Readable.from([]), signal) : store.remove(mark);
}

/** Reads a snapshot through, and keeps nothing of it. Throws if the store does not hand it over. */
export async function isWhole(
  store: SnapshotStore,
  { name, size }: StoredSnapshot,
  signal: AbortSignal,
): Promise<boolean> {
  if (!endsInHash(size)) return false;
  try {
    for await (const _ of withHashCheck(await store.read(name, signal)));
    return true;
  } catch (error) {
    if (error instanceof HashMismatch) return false;
    throw error;
  }
}

/** How long an agent checks nothing after it has read so much. */
export function restAfterCheck(location: string, size: number): number {
  return (day * size) / bytesCheckedDaily[bucketOf(location) ? "bucket" : "folder"];
}

/** One owner's damaged snapshots, the furthest in the log first. */
export function damagedOf(
  owner: SnapshotOwner,
  snapshots: readonly StoredSnapshot[],
): LabelledSnapshot[] {
  return allOwnedBy(owner, snapshots).filter(({ isDamaged }) => isDamaged);
}

/** The whole snapshots that were stored after a damaged one. */
export function successorsOf(
  damaged: LabelledSnapshot,
  whole: readonly LabelledSnapshot[],
): LabelledSnapshot[] {
  return whole.filter(
    ({ index, modifiedAt }) =>
      index > damaged.index || (index === damaged.index && modifiedAt >= damaged.modifiedAt),
  );
}

/** The damaged snapshots that may go. The newest tells of the fault until `keep` whole ones have followed it. */
export function damagedToPrune(
  damaged: readonly LabelledSnapshot[],
  whole: readonly LabelledSnapshot[],
  keep: number,
): LabelledSnapshot[] {
  return damaged.filter(
    (each, place) => successorsOf(each, whole).length > (place === 0 ? keep - 1 : 0),
  );
}
