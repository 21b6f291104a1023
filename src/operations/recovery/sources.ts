import { basename } from "node:path";
import type { TokenView } from "../../api/token-view.ts";
import type { HeldDir, Holdings } from "../../cluster/recovery/holdings.ts";
import { outsideSchema } from "../../cluster/recovery/inquiry.ts";
import { sourceOf } from "../../cluster/recovery/recovery.ts";
import { tokenHalf } from "../../discovery/life-id.ts";
import { isFull } from "../../etcd/alarms.ts";
import { endsInHash } from "../../etcd/data-dir/db/db.ts";
import type { Peer } from "../../etcd/peer.ts";
import { isBehind, type Position } from "../../etcd/position.ts";
import { oldestOf } from "../../etcd/version.ts";
import { isOlderThanData } from "../../etcd/version-rules.ts";
import {
  isSameOwner,
  labelOf,
  ownerOf,
  type SnapshotOwner,
  type StoredSnapshot,
  timeOf,
} from "../../snapshots/label.ts";
import { formatBytes } from "../../text/bytes.ts";
import { type Descent, hasGoneBack, ownersOf, traceDir, traceSnapshot } from "./lineage.ts";

/** A node, with the data dir and the snapshots that its agent has reported. */
export type Holder = Peer & Holdings;

/** A data dir or a snapshot that a cluster could be recovered from. */
export interface Source {
  kind: "dir" | "snapshot";
  /** Of the node, or of the snapshot. */
  name: string;
  /** The node that would restore it. */
  holder: Holder;
  owner: SnapshotOwner | undefined;
  /** How many recoveries ago its cluster was the token's. None if the token's data does not come from it. */
  age: number | undefined;
  /** It has no age, and yet may be the token's newest data. */
  isUntraced: boolean;
  end: Position | undefined;
  /** How much of a dir's log is known to be committed. */
  commit?: number | undefined;
  revision: number | undefined;
  at: number | undefined;
  dbBytes: number;
  /** The room that its holder needs. */
  neededBytes: number;
  /** The etcd that it is known to need, and the one that has likely written it. */
  versions: { needed?: string | undefined; likely?: string | undefined };
  /** Why it is passed over. */
  fault: string | undefined;
}

/** What a recovery is planned from. */
export interface RecoverySituation {
  view: TokenView;
  holders: readonly Holder[];
  /** A person accepts that a cluster with a leader is rolled back. */
  isForced?: boolean | undefined;
  /** The node or snapshot that a person has named, or the absolute path or URL of a snapshot. */
  from: string | undefined;
  /** The snapshots that a restore has failed on. */
  damaged: readonly string[];
}

/** Whether a source is named by its path or URL, and not as one in the store. */
export const isOutside = (name: string): boolean => outsideSchema.safeParse(name).success;

// etcd sets 64 MB aside for each of two WAL segments.
const walReserve = 256 * 1024 ** 2;

/** The room for a member's data dir. */
export function roomToJoin(dbBytes: number): number {
  return dbBytes + walReserve;
}

/** The room for a copy of a source, and for the data dir that is made from it. */
export function roomToRestore(dbBytes: number, walBytes = 0): number {
  return roomToJoin(dbBytes) + dbBytes + walBytes;
}

/** Why a disk is too full. */
export function whyNoRoom(freeBytes: number, neededBytes: number): string | undefined {
  return freeBytes < neededBytes
    ? `its data dir's disk has ${formatBytes(freeBytes)} free, and it needs ${formatBytes(neededBytes)}`
    : undefined;
}

/** Why a source's holder cannot restore it. */
export function whyNotRestore({ holder, neededBytes, versions }: Source): string | undefined {
  if (isOlderThanData(holder.version, versions.needed))
    return `it has etcd ${holder.version}, and the data needs ${versions.needed}`;
  return holder.toolFault ?? whyNoRoom(holder.freeBytes, neededBytes);
}

/** Whether no key was ever written. */
export function hasNoKeys({ revision }: Source): boolean {
  return revision !== undefined && revision <= 1;
}

/** Whether two sources are of one raft log, so that their positions can be compared. */
export function isSameHistory(a: Source, b: Source): boolean {
  if (a.age !== undefined || b.age !== undefined) return a.age === b.age;
  return a.owner ? !!b.owner && isSameOwner(a.owner, b.owner) : a.name === b.name;
}

/** Whether a snapshot from before an adoption is further than any member has come since. The token has no record of what its cluster did then. */
function wasUndoneBeforeAdoption({ kind, age, owner, end }: Source, view: TokenView): boolean {
  const { marks, clusterLifeId } = view;
  if (kind !== "snapshot" || age !== 0 || !end || owner?.lifeId === clusterLifeId) return false;
  return marks.length > 0 && marks.every((mark) => isBehind(mark, end));
}

/** Whether a source's cluster has gone back to older data within its life, so that the furthest log need not be the newest. */
export function isForked(source: Source, sources: readonly Source[], view: TokenView): boolean {
  const { age, end, revision = 0 } = source;
  if (!end) return false;
  // In one log, a later term has all that was committed before it.
  const isLeftOut = (other: Source): boolean =>
    isSameHistory(other, source) &&
    other.end !== undefined &&
    other.end.term < end.term &&
    (other.kind === "dir"
      ? (other.commit ?? 0) > end.index
      : other.end.index > end.index && (other.revision ?? 0) > revision);
  return (
    (age !== undefined && hasGoneBack(view, ownersOf(view)[age])) ||
    wasUndoneBeforeAdoption(source, view) ||
    sources.some(isLeftOut)
  );
}

/** Of ordered sources, the first of each history. */
export function newestOfEach(sources: readonly Source[]): Source[] {
  return sources.filter((source) => sources.find((each) => isSameHistory(each, source)) === source);
}

/** Why a dir is not used even if a person names it. */
export function whyUnusable({ fault, index }: HeldDir): string | undefined {
  // It has its cluster's id all the same, and so would outrank an earlier cluster's data.
  return fault ?? (index === 0 ? "it was joining, and has received no data" : undefined);
}

function standingOf(descent: Descent): Pick<Source, "age" | "isUntraced"> {
  return {
    age: typeof descent === "number" ? descent : undefined,
    isUntraced: descent === "untraced",
  };
}

function fromDir(holder: Holder, dir: HeldDir, view: TokenView): Source {
  const { clusterId, lifeId, term, index, revision, dbBytes, walBytes, isCorrupt } = dir;
  return {
    ...{ kind: "dir", name: holder.name, holder, revision, dbBytes, at: undefined },
    owner: ownerOf(clusterId, 0, lifeId),
    ...standingOf(traceDir(view, clusterId, lifeId)),
    versions: {},
    end: { term, index },
    commit: dir.commit,
    neededBytes: roomToRestore(dbBytes, walBytes),
    fault: whyUnusable(dir) ?? (isCorrupt ? "a CORRUPT alarm names it" : undefined),
  };
}

/** A snapshot's name does not tell which etcd wrote it. A failed recovery may, and the cluster's last version is a guess. */
function versionsOf({ recovery, health }: TokenView, name: string): Source["versions"] {
  return {
    needed: recovery && sourceOf(recovery) === name ? recovery.neededVersion : undefined,
    likely: oldestOf(health.members.flatMap(({ version }) => version ?? [])),
  };
}

function fromSnapshot(
  holder: Holder,
  snapshot: StoredSnapshot,
  { view, from, damaged }: RecoverySituation,
): Source {
  const { name, size } = snapshot;
  const label = labelOf(basename(name));
  const peeked = name === from ? holder.named : undefined;
  // A person may know better than a mark.
  const isDamaged = damaged.includes(name) || (snapshot.isDamaged && name !== from);
  const unhashed = "it does not end in etcd's hash, so it is cut short or a copied db";
  return {
    ...{
      kind: "snapshot",
      name,
      holder,
      owner: label,
      dbBytes: size,
      at: timeOf({ ...snapshot, name: basename(name) }),
    },
    ...standingOf(traceSnapshot(view, basename(name))),
    versions: versionsOf(view, name),
    end: label && { term: label.term, index: label.index },
    revision: label?.revision ?? peeked?.revision,
    neededBytes: roomToRestore(size),
    fault: isDamaged ? "it is damaged" : endsInHash(size) ? peeked?.fault : unhashed,
  };
}

/** Orders the token's own sources by lineage, and those of one cluster by their logs, as raft does. No clock has a say. */
function newestFirst(a: Source, b: Source): number {
  const far = Number.MAX_SAFE_INTEGER;
  const keysOf = (source: Source): number[] => [
    ...[source.age ?? far, -(source.end?.term ?? 0), -(source.end?.index ?? 0)],
    // One node's copy of a snapshot may be cut short.
    Number(source.kind === "snapshot" && source.fault !== undefined),
    Number(whyNotRestore(source) !== undefined),
    Number(source.kind === "snapshot"),
    Number(isOlderThanData(source.holder.version, source.versions.likely)),
    Number(isFull(source.dbBytes, source.holder.dbQuota)),
    // No older etcd can join the founder's.
    Number(source.holder.version?.split(".")[1] ?? far),
  ];
  const others = keysOf(b);
  const differences = keysOf(a).map((key, place) => key - (others[place] ?? 0));
  return differences.find(Boolean) ?? a.holder.name.localeCompare(b.holder.name);
}

/** Whether a snapshot is of this cluster under another token, and holds nothing beyond the newest source. Members keep those when their cluster is adopted. */
function isFromFormerToken(
  { kind, owner, end }: Source,
  newest: Source | undefined,
  view: TokenView,
): boolean {
  if (kind !== "snapshot" || !owner || !end || newest?.age !== 0 || !newest.end) return false;
  return (
    view.isAdopted === true &&
    owner.clusterId === view.clusterId &&
    tokenHalf(owner.lifeId) !== tokenHalf(view.clusterLifeId ?? "") &&
    !isBehind(newest.end, end)
  );
}

/**
 * The token's own sources, the newest first, and then the others, whose order tells something only
 * within one history. A snapshot that several nodes see stands once, with the fittest of them.
 */
export function sourcesOf(situation: RecoverySituation): Source[] {
  const { view, holders, from = "" } = situation;
  const all = holders
    .flatMap((holder) => [
      ...(holder.dir ? [fromDir(holder, holder.dir, view)] : []),
      ...[
        ...(holder.store?.snapshots ?? []),
        ...(holder.named && isOutside(from) ? [{ ...holder.named, name: from }] : []),
      ].map((each) => fromSnapshot(holder, each, situation)),
    ])
    .sort(newestFirst);
  return all
    .filter(
      ({ kind, name }, place) =>
        kind === "dir" ||
        all.findIndex((other) => other.kind === kind && other.name === name) === place,
    )
    .map((source) =>
      isFromFormerToken(source, all[0], view) ? { ...source, isUntraced: false } : source,
    );
}

/** A source, for a person. */
export function describeSource({ kind, name }: Source): string {
  return kind === "dir" ? `the data dir of ${name}` : `the snapshot ${name}`;
}
