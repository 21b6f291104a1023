import type { Position } from "../etcd/position.ts";

/** Whose a snapshot is. Two lives of a token can have one cluster id. */
export interface SnapshotOwner {
  clusterId: string;
  lifeId: string;
}

/** How far a member had come just before a snapshot. The snapshot holds at least that. */
export interface Progress extends Position {
  revision: number;
  /** It changes with the users and roles. */
  authVersion: number;
}

/** All that a snapshot's name tells. The name is a stored format. */
export interface Label extends SnapshotOwner, Progress {
  at: number;
  /** A person asked for it; the schedule did not. */
  isAsked: boolean;
}

/** A `*.db` file in a store. */
export interface StoredSnapshot {
  name: string;
  size: number;
  modifiedAt: number;
  /** An agent has found that it does not match its hash. */
  isDamaged?: boolean | undefined;
}

/** A snapshot that Muster has named. */
export type LabelledSnapshot = StoredSnapshot & Label;

const namePattern =
  /^(\d{4})(\d\d)(\d\dT\d\d)(\d\d)(\d\d\.\d{3}Z)_rev(\d{1,15})_([0-9a-f]+)_([0-9a-z-]+)_(\d{1,15})-(\d{1,15})-(\d+)(_asked)?\.db$/;

/** The owner of a cluster's snapshots. A life without an id, as in a data dir of the first release, goes by its number, and stored names have that form. */
export function ownerOf(
  clusterId: string,
  life: number,
  lifeId: string | undefined,
): SnapshotOwner {
  return { clusterId, lifeId: lifeId && /^[0-9a-f-]{1,40}$/.test(lifeId) ? lifeId : `life${life}` };
}

/** The name of a snapshot. Names sort by the clocks of the nodes that took them. */
export function nameOf(label: Label): string {
  const { at, revision, clusterId, lifeId, term, index, authVersion, isAsked } = label;
  const time = new Date(at).toISOString().replace(/[-:]/g, "");
  return `${time}_rev${revision}_${clusterId}_${lifeId}_${term}-${index}-${authVersion}${isAsked ? "_asked" : ""}.db`;
}

/** What a name tells; nothing if it is not one of Muster's. */
export function labelOf(name: string): Label | undefined {
  const [, year, month, dayAndHour, minute, second, revision, clusterId, lifeId, ...rest] =
    namePattern.exec(name) ?? [];
  const at = Date.parse(`${year}-${month}-${dayAndHour}:${minute}:${second}`);
  if (clusterId === undefined || lifeId === undefined || Number.isNaN(at)) return undefined;
  const [term = 0, index = 0, authVersion = 0] = rest.map(Number);
  const isAsked = rest[3] !== undefined;
  return { at, revision: Number(revision), clusterId, lifeId, term, index, authVersion, isAsked };
}

/** When a snapshot was taken, or else last written. */
export function timeOf({ name, modifiedAt }: StoredSnapshot): number {
  return labelOf(name)?.at ?? modifiedAt;
}

/** Whether two snapshots are of one life of one cluster. */
export function isSameOwner(a: SnapshotOwner, b: SnapshotOwner): boolean {
  return a.clusterId === b.clusterId && a.lifeId === b.lifeId;
}

/** The index of a snapshot's owner in a list. Nothing if it is another's, or does not tell. */
export function placeAmong(
  owners: readonly SnapshotOwner[],
  label: Label | undefined,
): number | undefined {
  const place = owners.findIndex((owner) => label && isSameOwner(owner, label));
  return place === -1 ? undefined : place;
}

/** Sorts by the log. */
export function furthestFirst(a: Label, b: Label): number {
  return b.index - a.index || b.revision - a.revision || latestFirst(a, b);
}

/** Sorts by date, which is only as good as one node's clock. */
export function latestFirst(a: Label, b: Label): number {
  return b.at - a.at;
}

/** One owner's snapshots, the furthest in the log first. */
export function allOwnedBy(
  owner: SnapshotOwner,
  snapshots: readonly StoredSnapshot[],
): LabelledSnapshot[] {
  return snapshots
    .flatMap((snapshot) => {
      const label = labelOf(snapshot.name);
      return label && isSameOwner(label, owner) ? { ...snapshot, ...label } : [];
    })
    .sort(furthestFirst);
}

/** Those of them that count: all but the damaged ones. */
export function ownedBy(
  owner: SnapshotOwner,
  snapshots: readonly StoredSnapshot[],
): LabelledSnapshot[] {
  return allOwnedBy(owner, snapshots).filter(({ isDamaged }) => !isDamaged);
}
