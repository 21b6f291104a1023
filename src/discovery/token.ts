import type { Peer } from "../etcd/peer.ts";
import { firstLifeId } from "./life-id.ts";
import type { Moment } from "./policy.ts";
import { Refusal } from "./refusal.ts";
import type { TokenState } from "./states.ts";
import type { TimelineEvent } from "./timeline.ts";

// These shapes are stored as JSON: a field may be added as optional, and any other change needs a migration.

/** How an entry was written, in the words of the v2 protocol. */
export type EntryAction =
  "create" | "set" | "update" | "compareAndSwap" | "delete" | "compareAndDelete";

/** One version of a key below a token, and so also the event that watchers get for it. */
export interface Entry {
  key: string;
  value: string;
  action: EntryAction;
  createdRevision: number;
  revision: number;
  at: number;
  source: string;
  protocol: "v2" | "v3";
  /** The spelling of the token that the node hashed into its id, where the id reveals it. */
  seed?: string;
  /** It registered after the token was full. */
  overflow?: true;
}

/** Registered nodes that do not wait. Of several behind one address, only their number may be known. */
export interface Absence {
  keys: string[];
  /** How many of them. */
  missing: number;
}

/** What was fixed when the token filled. */
export interface Founding {
  at: number;
  entries: Entry[];
  clusterId: string | null;
  /** The cluster was already running, so no founder is still booting. */
  adopted?: true;
  adoptedLifeIds?: string[];
  /** The founders that had stopped waiting, some of which may have come since. */
  absences?: Absence[];
  /** The earlier life in which it formed, if adopting it undid a reset. */
  life?: number;
  lifeId?: string | undefined;
}

/** A node that registered, as reports and lineage show it. */
export interface Member {
  id: string | null;
  name: string;
  peerUrls: string[];
  source: string;
  at: number;
  /** In a lineage: an agent ran it, or it was plain etcd on v3 discovery. */
  startedBy?: "agent" | "v3";
}

/** An earlier life of this token, or of one that it was rotated from. */
export interface Ancestor {
  /** The id of the token that had this life. */
  token: string;
  life: number;
  lifeId?: string | undefined;
  endedBy: "reset" | "rotation";
  /** The recovery that ended it, which counts as a reset. */
  recoveryId?: string | undefined;
  /** The snapshot for which that recovery gave its live cluster up. */
  rolledBackTo?: string | undefined;
  endedAt: number;
  completedAt: number | null;
  clusterId: string | null;
  /** Its cluster's last known members, or else the founders and whoever scripts listed later. */
  members: Member[];
  overflow: Member[];
}

/** A meeting place for etcd's discovery. Values are never changed in place. */
export interface Token {
  /** The secret in its URL, and the API's `token`. */
  id: string;
  /** The service chose the id, so the token's URL has no `/v2/keys`. */
  minted: boolean;
  keyHash: string | null;
  size: number;
  targetSize?: number;
  pinned: boolean;
  life: number;
  lifeId: string;
  /** The order that began this life, if it named the one before. */
  begunBy?: { lifeId: string; signature: string };
  /** The ids of the last few orders that changed it, oldest first. */
  lastOrders?: { id: string; kind: string }[];
  /** A digest of what its old server held when it was imported. */
  importDigest?: string;
  /** Someone has written its size, which would make it again if it were gone. Only a minted token notes this. */
  isSizeWritten?: true;
  createdAt: number;
  usedAt: number;
  /** When a node last registered or the state last changed. */
  changedAt: number;
  revision: number;
  firstRevision: number;
  sizeRevision: number;
  /** A watch from this revision or before began in an earlier life. */
  resetRevision: number;
  /** A watch from this revision or before has counted a peer that was since removed or changed. */
  editRevision: number;
  /** Events up to this revision may have left `past`. */
  forgottenRevision: number;
  /** In order of creation. */
  entries: Entry[];
  /** Overwritten versions and deletions. */
  past: Entry[];
  founding?: Founding;
  tombstone?: { state: "rotated" | "expired"; at: number; successor?: string };
  /** Newest first. */
  ancestors: Ancestor[];
  timeline: TimelineEvent[];
}

/** What a write decided: the answer, and the token to store before it leaves. */
export interface TokenOutcome<Result> {
  result: Result | Refusal;
  token: Token;
}

/** What a token's rules need to know of the cluster that formed on it, where something keeps track of that. */
export interface ClusterFacts {
  /** It has lately been reported as running. */
  isLive: boolean;
  members: readonly (Peer & { id: string })[];
  /** The nodes that an agent runs. */
  agents: readonly Peer[];
}

/** A token that nobody has used yet. `random` tells it from an earlier one with the same id. */
export function createToken(
  { id, minted, keyHash, size }: Pick<Token, "id" | "minted" | "keyHash" | "size">,
  now: number,
  random = id,
): Token {
  // A chosen path can be deleted and made again, and must not reuse the revisions that old watchers hold.
  const revision = minted ? 1 : now;
  return {
    id,
    minted,
    keyHash,
    size,
    pinned: false,
    life: 1,
    lifeId: firstLifeId(random),
    createdAt: now,
    usedAt: now,
    changedAt: now,
    revision,
    firstRevision: revision,
    sizeRevision: revision,
    resetRevision: 0,
    editRevision: 0,
    forgottenRevision: 0,
    entries: [],
    past: [],
    ancestors: [],
    timeline: [],
  };
}

/** Keys that start with `_` are scripts' notes: never listed, never peers. */
export function isHidden(key: string): boolean {
  return key.startsWith("_");
}

/** The entries that a directory listing shows. */
export function listedEntries(token: Token): Entry[] {
  return token.entries.filter((entry) => !isHidden(entry.key));
}

/** The entries that stand for members of the cluster. */
export function memberEntries(token: Token): Entry[] {
  return listedEntries(token).filter((entry) => !entry.overflow);
}

/** Where the token is in its life. */
export function stateOf(token: Token): TokenState {
  if (token.tombstone) return token.tombstone.state;
  if (token.founding) return "complete";
  return token.entries.some((entry) => !isHidden(entry.key)) ? "forming" : "unused";
}

/** The founding entries, for as long as their nodes may still be booting. */
export function foundersInGrace(token: Token, { now, policy }: Moment): Entry[] | undefined {
  const { founding } = token;
  const inGrace =
    founding && !founding.adopted && policy.grace > 0 && now < founding.at + policy.grace;
  return inGrace ? founding.entries : undefined;
}

/** The list that etcd itself reads. It never holds overflow, so overflow is never promoted. */
export function entriesForEtcd(token: Token, moment: Moment): Entry[] {
  return foundersInGrace(token, moment) ?? memberEntries(token);
}

/** What was found under a token's id, tombstone or not. */
export function requireToken<Found>(found: Found | undefined): Found {
  if (found) return found;
  throw new Refusal("token-not-found", "no such token: check the URL, or make a token at /new");
}

/** Says when and why a token ended. It never names the successor. */
export function explainTombstone(
  { state, at }: NonNullable<Token["tombstone"]>,
  founding?: Founding,
): string {
  const when = new Date(at).toISOString();
  if (state === "expired" && founding)
    return `this token expired at ${when}, but its cluster may still run, and a new token would form a second one. Join it with \`etcdctl member add\`, or if it is gone, make a token at /new`;
  return state === "rotated"
    ? `this token was rotated at ${when}: get the new URL from whoever rotated it, then restart etcd with it`
    : `this token expired at ${when} because it was not used: make a token at /new, then restart etcd with it`;
}

/** The token, unless it is unknown or a tombstone. */
export function requireLive(candidate: Token | undefined): Token {
  const token = requireToken(candidate);
  if (token.tombstone)
    throw new Refusal("token-gone", explainTombstone(token.tombstone, token.founding));
  return token;
}
