import { expiresAfter } from "./expiry.ts";
import { ancestorsAfter, beginNextLife, toTombstone } from "./lives.ts";
import type { Policy, Requester } from "./policy.ts";
import { type Cause, Refusal } from "./refusal.ts";
import { nextSizes } from "./size.ts";
import { record, type TimelineEvent } from "./timeline.ts";
import {
  type ClusterFacts,
  createToken,
  explainTombstone,
  requireLive,
  stateOf,
  type Token,
} from "./token.ts";

/** The options of a rotation. */
export interface Rotation {
  size?: number | undefined;
  force: boolean;
}

/** The token with a requested change on its timeline. */
export function withEvent(
  token: Token,
  { source, now }: Requester,
  kind: TimelineEvent["kind"],
  message: string,
): Token {
  return {
    ...token,
    usedAt: now,
    timeline: record(token.timeline, { at: now, kind, message, source }),
  };
}

const secondCluster: Cause = {
  code: "second-cluster",
  text: "agents are sending heartbeats for this token, so its cluster may be running, and new nodes would found a second one",
};

/** The danger of resetting a token that has formed a cluster. */
export const sameIdsComeBack =
  "After a reset the same member and cluster ids come back, so etcd cannot reject an old data dir, and one left in place can silently corrupt the new cluster";

const sameIds: Cause = {
  code: "same-ids",
  text: `this token has formed a cluster. ${sameIdsComeBack}. Rotating has no such risk`,
};

/** It names every danger at once, as one `force` lifts them all. */
function needsForce(causes: Cause[], advice: string): Refusal {
  const dangers = causes.map(({ text }) => text).join(". Also, ");
  return new Refusal("needs-force", `${dangers}. ${advice}`, { causes });
}

/** Starting over beside a running cluster would have new nodes found a second one. */
export function refuseWhileLive({ isLive }: ClusterFacts, force: boolean): void {
  if (force || !isLive) return;
  throw needsForce(
    [secondCluster],
    "Stop the agents and wait for their --dead-after, or force it (force=true, --force)",
  );
}

/** Empties a token and keeps its URL. An expired one comes back, for user-data that cannot be edited. */
export function reset(
  token: Token,
  cluster: ClusterFacts,
  force: boolean,
  requester: Requester,
): Token {
  if (token.tombstone?.state === "rotated")
    throw new Refusal("conflict", explainTombstone(token.tombstone));
  if (token.founding && !force) {
    throw needsForce(
      cluster.isLive ? [secondCluster, sameIds] : [sameIds],
      "Rotate it instead, or force the reset (force=true, --force), stop every old node and move its data dir aside",
    );
  }
  refuseWhileLive(cluster, force);
  return beginNextLife(token, cluster, requester);
}

/** Retires a token for a successor with a new URL, and so new ids. */
export function rotate(
  token: Token,
  cluster: ClusterFacts,
  successorId: string,
  { size, force }: Rotation,
  requester: Requester,
): { token: Token; successor: Token } {
  const { now } = requester;
  refuseWhileLive(cluster, force);
  const { keyHash, pinned } = token;
  const sizes = size === undefined ? nextSizes(token) : { size };
  const successor: Token = {
    ...createToken({ id: successorId, minted: true, keyHash, size: sizes.size }, now),
    ...sizes,
    pinned,
    ancestors: ancestorsAfter(token, cluster, "rotation", now),
  };
  const retired = withEvent(token, requester, "rotated", "replaced by a token with a new URL");
  return {
    token: toTombstone(retired, { state: "rotated", at: now, successor: successorId }),
    successor: withEvent(successor, requester, "created", `size ${successor.size}, by rotation`),
  };
}

/** Changes the size of an unused token. A complete one keeps its size, or new nodes would found a second cluster. */
export function resize(candidate: Token, size: number, requester: Requester): Token {
  const { targetSize, ...token } = requireLive(candidate);
  const isFounded = token.founding !== undefined;
  if (size === (targetSize ?? token.size) && (isFounded || size === token.size)) return candidate;
  if (!isFounded && size === token.size) {
    // Only a target from an earlier life goes, which no waiting node has read.
    return withEvent(token, requester, "resized", `target size ${size}`);
  }
  if (stateOf(token) === "forming") {
    throw new Refusal(
      "conflict",
      "nodes have registered for the present size, and a waiting etcd would not learn of another: rotate the token with a new size, or stop the nodes, reset it and then resize it",
    );
  }
  const revision = token.revision + 1;
  return isFounded
    ? withEvent({ ...token, targetSize: size }, requester, "resized", `target size ${size}`)
    : withEvent(
        { ...token, size, revision, sizeRevision: revision, editRevision: revision },
        requester,
        "resized",
        `size ${size}`,
      );
}

/** A pinned token never expires. */
export function setPinned(
  token: Token,
  pinned: boolean,
  requester: Requester,
  policy: Policy,
): Token {
  if (requireLive(token).pinned === pinned) return token;
  const effect =
    expiresAfter(token, policy) === undefined
      ? "it still does not expire, as this service keeps complete tokens"
      : "it expires if it is not used";
  return pinned
    ? withEvent({ ...token, pinned }, requester, "pinned", "it will not expire")
    : withEvent({ ...token, pinned }, requester, "unpinned", effect);
}

/** A token that may still be managed: any but one that has passed everything on to a successor. */
export function requireUnrotated(token: Token): Token {
  if (token.tombstone?.state !== "rotated") return token;
  throw new Refusal("token-gone", explainTombstone(token.tombstone));
}

/** Gives a token a new key, which ends the old one. */
export function rekey(token: Token, keyHash: string, requester: Requester): Token {
  const rekeyed = { ...requireUnrotated(token), keyHash };
  return withEvent(rekeyed, requester, "edited", "its key was replaced");
}
