import { type Requester, refuseWhileAgentsRun, withEvent } from "../discovery/lifecycle.ts";
import { limits } from "../discovery/limits.ts";
import { beginNextLife } from "../discovery/lives.ts";
import { Refusal } from "../discovery/refusal.ts";
import { type Entry, isHidden, type Outcome, stateOf, type Token } from "../discovery/token.ts";
import { formatPeers, isSamePeer, type Peer } from "../etcd/peer.ts";
import { refuseWhileDrained } from "./agents/drain.ts";
import type { ClusterReport, LeaseRequest } from "./agents/requests.ts";
import { leftNodes, noCluster } from "./cluster.ts";

/** Grants the lease unless another holds it. It expires, so a holder that dies blocks nobody for long. */
export function holdLease(
  token: Token,
  { holder, duration, node, ignoresDrain }: LeaseRequest,
  now: number,
): Outcome<void> {
  const { lease, ...crew } = token.crew ?? noCluster;
  const isTaken = lease !== undefined && lease.holder !== holder && lease.until > now;
  if (duration === 0)
    return isTaken || !lease
      ? { result: undefined }
      : { result: undefined, token: { ...token, crew } };
  if (!ignoresDrain)
    refuseWhileDrained(token, (name) => name === node || holder.startsWith(`${name} at `), now);
  if (isTaken) throw new Refusal("conflict", `${lease.holder} is changing the membership`);
  return {
    result: undefined,
    token: { ...token, crew: { ...crew, lease: { holder, until: now + duration } } },
  };
}

/** Marks a node as having left, so that its agent does not bring it back. With a duration the mark lapses. */
export function markLeft(
  token: Token,
  { duration, ...peer }: Peer & { duration?: number | undefined },
  requester: Requester,
): Outcome<Token> {
  const { now } = requester;
  const state = token.crew ?? noCluster;
  const before = leftNodes(state, now).find((other) => isSamePeer(other, peer));
  const mark = { ...peer, at: before?.at ?? now, until: duration && now + duration };
  const left = [...leftNodes(state, now).filter((other) => other !== before), mark].slice(
    -limits.agents,
  );
  const marked = { ...token, crew: { ...state, left } };
  const next = before
    ? marked
    : withEvent(marked, requester, "membership", `${peer.name} is leaving`);
  return { result: next, token: next };
}

/** Lets the nodes of a name join again. */
export function allowBack(token: Token, name: string, requester: Requester): Outcome<Token> {
  const { crew } = token;
  if (!crew?.left.some((other) => other.name === name)) return { result: token };
  const left = crew.left.filter((other) => other.name !== name);
  const next = withEvent(
    { ...token, crew: { ...crew, left } },
    requester,
    "membership",
    `${name} may join again`,
  );
  return { result: next, token: next };
}

/** Makes a token stand for a cluster that did not form on it, such as a restored one. */
export function adopt(
  current: Token,
  { clusterId, members, raftIndex }: ClusterReport,
  force: boolean,
  requester: Requester,
): Outcome<Token> {
  const { now, source } = requester;
  if (stateOf(current) === "forming") {
    throw new Refusal(
      "conflict",
      "nodes have registered on this token and wait for others: reset it first, or use a new one",
    );
  }
  const isKnown = current.founding?.clusterId === clusterId;
  if (!isKnown) refuseWhileAgentsRun(current, force, now);
  const token = current.founding && !isKnown ? beginNextLife(current, source, now) : current;
  const entries = members.map(({ id, name, peerUrls }, index): Entry => {
    const revision = token.revision + 1 + index;
    const value = formatPeers([{ name: name || id, peerUrls }]);
    return {
      key: id,
      value,
      action: "set",
      createdRevision: revision,
      revision,
      at: now,
      source,
      protocol: "v2",
    };
  });
  const earlier = token.ancestors.find(
    (ancestor) => ancestor.name === token.name && ancestor.clusterId === clusterId,
  );
  const adopted: Token = {
    ...token,
    revision: token.revision + entries.length,
    // Whoever is watching has counted nodes that are no longer the whole story.
    editRevision: token.revision + entries.length,
    changedAt: now,
    entries: [...token.entries.filter(({ key }) => isHidden(key)), ...entries],
    founding: token.founding ?? {
      at: now,
      entries,
      clusterId,
      adopted: true,
      ...(earlier ? { life: earlier.life, lifeId: earlier.lifeId } : {}),
    },
    ancestors: isKnown
      ? token.ancestors
      : token.ancestors.filter((ancestor) => ancestor.clusterId !== clusterId),
    ...(token.crew
      ? { crew: { ...token.crew, marks: [], roster: { members, raftIndex, at: now } } }
      : {}),
  };
  const next = withEvent(
    adopted,
    requester,
    "adopted",
    `cluster ${clusterId}, with ${members.length} of ${token.targetSize ?? token.size}`,
  );
  return { result: next, token: next };
}
