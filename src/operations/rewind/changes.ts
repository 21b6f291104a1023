import { createHash } from "node:crypto";
import { isFull } from "../../etcd/alarms.ts";
import type { Key, KeyState } from "../../etcd/keys.ts";
import type { LiveNode } from "../../etcd/live/clusters.ts";

/** What tells two states of a key apart, without the value. */
export interface Fingerprint {
  digest: string;
  modRevision: number;
  lease: string | undefined;
}

/** A key that is not as it was. It has no state where it did not or does not exist. */
export interface Difference {
  key: Key;
  past: Fingerprint | undefined;
  present: Fingerprint | undefined;
  /** Where its old value is kept. */
  offset: number;
  size: number;
}

/** What is written. */
export const actions = ["restore", "revert", "delete"] as const;

/**
 * What becomes of a key that differs. Two kinds are left as they are:
 *
 * - `leaseGone`: its lease has ended, so nothing would ever remove it again.
 * - `leaseHeld`: a running client has made or taken it since, under a lease of its own.
 */
export const fates = [...actions, "leaseGone", "leaseHeld"] as const;
export type Fate = (typeof fates)[number];

/** The keys that differ, by what becomes of them. */
export type Changes = Record<Fate, Difference[]>;

export function fingerprintOf({ value, modRevision, lease }: KeyState): Fingerprint {
  return { digest: createHash("sha256").update(value).digest("base64"), modRevision, lease };
}

/** Whether a key has the same value and lease in both, or exists in neither. */
export function isSame(a: Fingerprint | undefined, b: Fingerprint | undefined): boolean {
  return a?.digest === b?.digest && a?.lease === b?.lease;
}

export function fateOf({ past, present }: Difference, liveLeases: ReadonlySet<string>): Fate {
  const wasPermanent = past && !past.lease;
  if (present?.lease && present.lease !== past?.lease && !wasPermanent) return "leaseHeld";
  if (!past) return "delete";
  if (past.lease && !liveLeases.has(past.lease)) return "leaseGone";
  return present ? "revert" : "restore";
}

export function sortOut(
  differences: readonly Difference[],
  liveLeases: ReadonlySet<string>,
): Changes {
  const changes: Changes = { restore: [], revert: [], delete: [], leaseGone: [], leaseHeld: [] };
  for (const each of differences.toSorted((a, b) => (a.key < b.key ? -1 : 1)))
    changes[fateOf(each, liveLeases)].push(each);
  return changes;
}

/** The keys to write. Deletions come last, so a rewind that is interrupted has too much rather than too little. */
export function writesOf(changes: Changes): Difference[] {
  return actions.flatMap((action) => changes[action]);
}

/** What a key's change is decided by once its transaction has failed, given how the key is now. */
export function standingOf(
  { past, present }: Difference,
  current: Fingerprint | undefined,
): "due" | "done" | "changed" {
  if (current?.modRevision === present?.modRevision) return "due";
  return isSame(past, current) ? "done" : "changed";
}

/** How much the writes add to a db. Each is a new revision, in pages that are about two thirds full. */
export function growthOf(writes: readonly Difference[]): number {
  return Math.ceil(1.5 * writes.reduce((sum, { key, size }) => sum + key.length + size + 64, 0));
}

/** A member whose db would reach its quota. etcd fills free pages first. */
export function memberWithoutRoom(
  nodes: readonly LiveNode[],
  growth: number,
): LiveNode | undefined {
  return nodes.find(({ dbSize, dbInUse, dbQuota }) =>
    isFull(Math.max(dbSize, (dbInUse || dbSize) + growth), dbQuota),
  );
}

/** A key that a prefix without a slash takes in beside the folder of that name, as `/app` does `/apple`. */
export function keyBesideFolder(prefix: Key, writes: readonly Difference[]): Key | undefined {
  if (prefix === "" || prefix.endsWith("/")) return undefined;
  const isInside = ({ key }: Difference): boolean => `${key}/`.startsWith(`${prefix}/`);
  return writes.some(isInside) ? writes.find((each) => !isInside(each))?.key : undefined;
}
