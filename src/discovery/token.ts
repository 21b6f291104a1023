import type { Cluster } from "../cluster/cluster.ts";
import type { Inquiry } from "../cluster/recovery/inquiry.ts";
import type { Recovery } from "../cluster/recovery/recovery.ts";
import type { AuditEvent } from "../fleet/audit-event.ts";
import type { Moment } from "./policy.ts";
import { Refusal } from "./refusal.ts";
import type { TimelineEvent } from "./timeline.ts";

// These shapes are stored as JSON, so they are part of the database format: fields may be added
// as optional, and any other change needs a migration.

/** The states of a token, in the order that lists show them. */
export const tokenStates = ["forming", "complete", "unused", "rotated", "expired"] as const;
export type TokenState = (typeof tokenStates)[number];

/** Forming tokens are listed with the longest stuck on top, and the rest newest first. */
export function listOrderOf(state: TokenState): "asc" | "desc" {
  return state === "forming" ? "asc" : "desc";
}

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
  /** Read it through `missingFounders`. */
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
}

/** An earlier life of this token, or of one that it was rotated from. */
export interface Ancestor {
  name: string;
  life: number;
  lifeId?: string | undefined;
  endedBy: "reset" | "rotation";
  /** The recovery that ended it, which counts as a reset. */
  recoveryId?: string | undefined;
  endedAt: number;
  completedAt: number | null;
  clusterId: string | null;
  /** The agents' last roster, or else the founders and whoever scripts listed later. */
  members: Member[];
  overflow: Member[];
}

/** Everything about one token. Values are never changed in place. */
export interface Token {
  name: string;
  /** The service chose the name, so the token's URL has no `/v2/keys`. */
  minted: boolean;
  keyHash: string | null;
  /** Random, from its first heartbeat on, and never shown. It signs the lineage that agents keep. */
  lineageKey?: string;
  /** What people call it, and the API's `name`. No two of one owner's tokens share one. */
  alias?: string;
  labels?: Record<string, string>;
  /** The team whose key manages it. */
  owner?: string;
  size: number;
  targetSize?: number;
  pinned: boolean;
  life: number;
  /** Read it through `lifeIdOf`. */
  lifeId?: string;
  /** Read it through `readIdOf`. */
  readId?: string;
  /** The order that began this life, if it named the one before. */
  begunBy?: { lifeId: string; signature: string };
  /** A digest of what its old server held when it was imported. */
  importDigest?: string;
  /** Someone has written its size, which would make it again if it were gone. Only a minted token notes this. */
  isSizeWritten?: true;
  /** Agents were heard in an earlier life. Read it through `hasHadAgents`. */
  hadAgents?: true;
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
  /** The stored name stays, as it is part of the format. */
  crew?: Cluster;
  inquiries?: Inquiry[];
  recovery?: Recovery;
  tombstone?: { state: "rotated" | "expired"; at: number; successor?: string };
  /** Newest first. */
  ancestors: Ancestor[];
  timeline: TimelineEvent[];
}

/** What a rule decided: the answer, and the tokens to store before it leaves. */
export interface Outcome<Result> {
  result: Result | Refusal;
  /** The token's next state; `null` deletes it. */
  token?: Token | null;
  /** A new token, stored in the same transaction. */
  successor?: Token;
  /** The order's records, stored in the same transaction too. */
  audit?: AuditEvent[];
}

/** A token that nobody has used yet. */
export function createToken(
  { name, minted, keyHash, size }: Pick<Token, "name" | "minted" | "keyHash" | "size">,
  now: number,
): Token {
  // A chosen name can be deleted and made again, and must not reuse the revisions that old watchers hold.
  const revision = minted ? 1 : now;
  return {
    name,
    minted,
    keyHash,
    size,
    pinned: false,
    life: 1,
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

/** Whether an agent was ever heard. A lease, a drain or a leave gives a token a `crew` too. */
export function hasHadAgents({ hadAgents, crew }: Token): boolean {
  return hadAgents === true || (crew?.agents.length ?? 0) > 0;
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

/** The token, tombstone or not. */
export function requireToken(token: Token | undefined): Token {
  if (token) return token;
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
