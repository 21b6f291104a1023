import { withEvent } from "../../discovery/lifecycle.ts";
import type { Requester } from "../../discovery/policy.ts";
import { Refusal } from "../../discovery/refusal.ts";
import { isSamePeer, type Peer } from "../../etcd/peer.ts";
import { type Cluster, leftNodes, type TokenAndCluster } from "../cluster.ts";
import { refuseWhileDrained } from "./drain.ts";
import type { LeaseRequest } from "./requests.ts";

/** Grants the lease unless another holds it. It expires, so a holder that dies blocks nobody for long. */
export function holdLease(
  cluster: Cluster,
  { holder, duration, node, ignoresDrain }: LeaseRequest,
  now: number,
): Cluster {
  const { lease } = cluster;
  const isTaken = lease !== undefined && lease.holder !== holder && lease.until > now;
  if (duration === 0) return isTaken || !lease ? cluster : { ...cluster, lease: undefined };
  // An agent names no node, and holds the lease as `NAME at URL`.
  if (!ignoresDrain)
    refuseWhileDrained(cluster, (name) => name === node || holder.startsWith(`${name} at `), now);
  if (isTaken)
    throw new Refusal("conflict", `${lease.holder} is changing the membership, or defragmenting`);
  return { ...cluster, lease: { holder, until: now + duration } };
}

/** Marks a node as having left, so that its agent does not bring it back. With a duration the mark lapses. */
export function markLeft(
  { token, cluster }: TokenAndCluster,
  { duration, ...peer }: Peer & { duration?: number | undefined },
  requester: Requester,
): TokenAndCluster {
  const { now } = requester;
  const earlier = leftNodes(cluster, now);
  const before = earlier.find((other) => isSamePeer(other, peer));
  const mark = { ...peer, at: before?.at ?? now, until: duration && now + duration };
  return {
    token: before ? token : withEvent(token, requester, "membership", `${peer.name} is leaving`),
    cluster: { ...cluster, left: [...earlier.filter((other) => other !== before), mark] },
  };
}

/** Lets the nodes of a name join again. */
export function allowBack(
  { token, cluster }: TokenAndCluster,
  name: string,
  requester: Requester,
): TokenAndCluster {
  const left = cluster.left.filter((other) => other.name !== name);
  if (left.length === cluster.left.length) return { token, cluster };
  return {
    token: withEvent(token, requester, "membership", `${name} may join again`),
    cluster: { ...cluster, left },
  };
}
