import { toTombstone } from "./lives.ts";
import type { Moment, Policy } from "./policy.ts";
import type { TokenState } from "./states.ts";
import { record } from "./timeline.ts";
import { stateOf, type Token } from "./token.ts";

const hour = 3_600_000;
const tombstoneLife = 365 * 24 * hour;

/** How long a token in this state lasts after its last use, if it ends at all. */
export function lifetimeOf(state: TokenState, policy: Policy): number | undefined {
  if (state === "unused" || state === "forming") return policy.minAge;
  return state === "complete" ? policy.keepComplete || undefined : tombstoneLife;
}

/** How long a token may go unused unless it is pinned. A tombstone has ended already. */
export function expiresAfter(token: Token, policy: Policy): number | undefined {
  return token.tombstone ? undefined : lifetimeOf(stateOf(token), policy);
}

/** Whether a cluster has ever formed on a token, or on one that it was rotated from. */
export function hasHadCluster({ founding, ancestors }: Token): boolean {
  return founding !== undefined || ancestors.some(({ completedAt }) => completedAt !== null);
}

/** Whether a tombstone is all that keeps a second cluster from forming, on a new token of the same name or path. */
function isKeptForGood(token: Token, isNamed: boolean): boolean {
  const { tombstone, minted, importDigest, isSizeWritten } = token;
  const canRecur = !minted || isSizeWritten === true || isNamed || importDigest !== undefined;
  return tombstone !== undefined && hasHadCluster(token) && canRecur;
}

/** A tombstone with no more than its names, ids and times. */
function withoutNodes(token: Token): Token {
  const { founding, ancestors, timeline } = token;
  return {
    ...token,
    entries: [],
    ...(founding && { founding: { ...founding, entries: [], absences: [] } }),
    ancestors: ancestors.map((life) => ({ ...life, members: [], overflow: [] })),
    timeline: timeline.slice(-1),
  };
}

function sweptAt(token: Token, policy: Policy): number | undefined {
  const lifetime = lifetimeOf(stateOf(token), policy);
  return token.pinned || lifetime === undefined ? undefined : token.usedAt + lifetime;
}

/** When the token expires, or when its tombstone goes. */
export function expiresAt(token: Token, isNamed: boolean, policy: Policy): number | undefined {
  return isKeptForGood(token, isNamed) ? undefined : sweptAt(token, policy);
}

/** When a use is next worth a write: once a hundredth of the lifetime, or an hour, has passed. */
export function useStaleAt(token: Token, policy: Policy): number {
  const lifetime = lifetimeOf(stateOf(token), policy) ?? Number.POSITIVE_INFINITY;
  return token.usedAt + Math.min(lifetime / 100, hour);
}

/** Whether a read is worth a write. */
export function isUseStale(token: Token, { now, policy }: Moment): boolean {
  return !token.tombstone && now >= useStaleAt(token, policy);
}

/** What a sweep does to one token. */
export interface Swept {
  /** `null` deletes it. */
  token: Token | null;
  /** It is kept for good, and whatever else is known of its nodes may go too. */
  forgetsNodes?: true;
}

/** Sweeps one token. It is in use while a node waits on it, or its cluster is reported as running. */
export function expire(
  token: Token,
  { isNamed, isInUse }: { isNamed: boolean; isInUse: boolean },
  { now, policy, clockSetAt = 0 }: Moment,
): Swept {
  const due = sweptAt(token, policy);
  if (due === undefined || due > now) return { token };
  // Its end fell before this service's time began, so a clock that has stepped may be all that passed.
  if (due < clockSetAt) return { token: { ...token, usedAt: now } };
  // Sweeps pass it by for another year, by when it may have given up its name.
  if (isKeptForGood(token, isNamed))
    return { token: { ...withoutNodes(token), usedAt: now }, forgetsNodes: true };
  if (token.tombstone) return { token: null };
  if (isInUse) return { token: { ...token, usedAt: now } };
  const message = `not used since ${new Date(token.usedAt).toISOString()}`;
  const timeline = record(token.timeline, { at: now, kind: "expired", message });
  return { token: toTombstone({ ...token, timeline }, { state: "expired", at: now }) };
}
