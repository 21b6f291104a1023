import { hasLiveAgents } from "../cluster/cluster.ts";
import { readIdOf } from "../fleet/read-url.ts";
import { tagsOf } from "../fleet/tags.ts";
import { expiresAfter } from "./expiry.ts";
import { ancestorsAfter, beginNextLife, nextSizes, toTombstone } from "./lives.ts";
import type { Policy } from "./policy.ts";
import { Refusal } from "./refusal.ts";
import { record, type TimelineEvent } from "./timeline.ts";
import {
  createToken,
  explainTombstone,
  type Outcome,
  requireLive,
  stateOf,
  type Token,
} from "./token.ts";

/** Who asks for a change, and when. */
export interface Requester {
  source: string;
  now: number;
}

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

/** Starting over under running agents would have new nodes found a second cluster. */
export function refuseWhileAgentsRun(token: Token, force: boolean, now: number): void {
  if (force || !hasLiveAgents(token.crew, now)) return;
  throw new Refusal(
    "needs-force",
    "agents are sending heartbeats for this token, so its cluster may be running, and new nodes would found a second one. Stop the agents and wait for their --dead-after, or force it (force=true, --force)",
  );
}

/** Empties a token and keeps its URL. An expired one comes back, for user-data that cannot be edited. */
export function reset(token: Token, force: boolean, { source, now }: Requester): Outcome<Token> {
  if (token.tombstone?.state === "rotated")
    throw new Refusal("conflict", explainTombstone(token.tombstone));
  refuseWhileAgentsRun(token, force, now);
  if (token.founding && !force) {
    throw new Refusal(
      "needs-force",
      "this token has formed a cluster. After a reset the same member and cluster ids come back, so etcd cannot reject an old data dir, and one left in place can silently corrupt the new cluster. Rotate it instead, or force the reset (force=true, --force) and move every old data dir aside",
    );
  }
  const next = beginNextLife(token, source, now);
  return { result: next, token: next };
}

/** Retires a token for a successor with a new URL, and so new ids. The result is the successor's name. */
export function rotate(
  token: Token,
  successorName: string,
  { size, force }: Rotation,
  requester: Requester,
): Outcome<string> {
  if (token.tombstone?.successor !== undefined) return { result: token.tombstone.successor };
  const { now } = requester;
  refuseWhileAgentsRun(token, force, now);
  const { keyHash, pinned } = token;
  const { alias, labels, ...untagged } = token;
  const sizes = size === undefined ? nextSizes(token) : { size };
  const successor: Token = {
    ...createToken({ name: successorName, minted: true, keyHash, size: sizes.size }, now),
    ...sizes,
    ...tagsOf(token),
    pinned,
    readId: readIdOf(token),
    ancestors: ancestorsAfter(token, "rotation", now),
  };
  return {
    result: successorName,
    token: toTombstone(
      withEvent(untagged, requester, "rotated", "replaced by a token with a new URL"),
      {
        state: "rotated",
        at: now,
        successor: successorName,
      },
    ),
    successor: withEvent(successor, requester, "created", `size ${successor.size}, by rotation`),
  };
}

/** Changes the size of an unused token. A complete one keeps its size, or new nodes would found a second cluster. */
export function resize(candidate: Token, size: number, requester: Requester): Outcome<Token> {
  const { targetSize, ...token } = requireLive(candidate);
  const isFounded = token.founding !== undefined;
  if (size === (targetSize ?? token.size) && (isFounded || size === token.size))
    return { result: candidate };
  if (!isFounded && size === token.size) {
    // Only a target from an earlier life goes, which no waiting node has read.
    const next = withEvent(token, requester, "resized", `target size ${size}`);
    return { result: next, token: next };
  }
  if (stateOf(token) === "forming") {
    throw new Refusal(
      "conflict",
      "nodes are waiting for the present size, and would not learn of another: reset the token and then resize it, or rotate it with a new size",
    );
  }
  const revision = token.revision + 1;
  const next = isFounded
    ? withEvent({ ...token, targetSize: size }, requester, "resized", `target size ${size}`)
    : withEvent(
        { ...token, size, revision, sizeRevision: revision, editRevision: revision },
        requester,
        "resized",
        `size ${size}`,
      );
  return { result: next, token: next };
}

/** A pinned token never expires. */
export function setPinned(
  token: Token,
  pinned: boolean,
  requester: Requester,
  policy: Policy,
): Outcome<Token> {
  if (requireLive(token).pinned === pinned) return { result: token };
  const effect =
    expiresAfter(token, policy) === undefined
      ? "it still does not expire, as this service keeps complete tokens"
      : "it expires if it is not used";
  const next = pinned
    ? withEvent({ ...token, pinned }, requester, "pinned", "it will not expire")
    : withEvent({ ...token, pinned }, requester, "unpinned", effect);
  return { result: next, token: next };
}

/** Gives a token a new read URL, which ends the old one. */
export function replaceReadUrl(token: Token, readId: string, requester: Requester): Outcome<Token> {
  const next = withEvent(
    { ...requireLive(token), readId },
    requester,
    "edited",
    "its read URL was replaced",
  );
  return { result: next, token: next };
}

/** Gives a token a new key, which ends the old one. */
export function rekey(token: Token, keyHash: string, requester: Requester): Outcome<Token> {
  if (token.tombstone?.state === "rotated")
    throw new Refusal("token-gone", explainTombstone(token.tombstone));
  // The read URL may be derived from the old key's hash, and must not change with it.
  const rekeyed = { ...token, keyHash, readId: readIdOf(token) };
  const next = withEvent(rekeyed, requester, "edited", "its key was replaced");
  return { result: next, token: next };
}
