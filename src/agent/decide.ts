import type { LiveCluster } from "../etcd/live/survey.ts";
import { isSamePeer, sameUrls } from "../etcd/peer.ts";
import type { TokenView } from "../tokens/view.ts";
import { labelOf, votersOf } from "./cluster.ts";
import { decideBlank, quorumAdvice } from "./decide-blank.ts";
import { decideWithData } from "./decide-with-data.ts";
import type { Decision, Facts } from "./facts.ts";
import { agentsOf, isDead } from "./liveness.ts";

/** The token, if it stands for the cluster that this node is in. Any other has no say over it. */
export function governingView(
  { view, record }: Pick<Facts, "view" | "record">,
  clusterId: string,
): TokenView | null {
  const isOwn =
    view?.state === "complete" &&
    view.clusterId === clusterId &&
    (record?.life ?? view.clusterLife) === view.clusterLife;
  return isOwn ? view : null;
}

/** Finishes or undoes a join. Any member's agent does it for a learner whose own agent has gone. */
function decideOnLearners(
  facts: Facts,
  view: TokenView,
  { members }: LiveCluster,
): Decision | undefined {
  const hasRoom = votersOf(members).length < view.targetSize;
  for (const member of members.filter(({ isLearner }) => isLearner)) {
    const label = labelOf(member);
    if (isDead(member, facts))
      return {
        kind: "remove",
        member,
        reason: `the learner ${label} is dead, and blocks every other join`,
      };
    const agents = agentsOf(member, facts);
    if (view.left.some((peer) => agents.some((agent) => agent.isLive && isSamePeer(agent, peer)))) {
      return { kind: "remove", member, reason: `the learner ${label} was told to leave` };
    }
    const isOurs =
      member.id === facts.memberId ||
      (agents.length > 0 &&
        !agents.some(({ isLive }) => isLive) &&
        !facts.unreachableFor.has(member.id));
    if (!isOurs) continue;
    return hasRoom
      ? {
          kind: "promote",
          member,
          reason: `the learner ${label} is running, and the cluster is below its size`,
        }
      : {
          kind: "remove",
          member,
          reason: `the cluster has reached its size without the learner ${label}`,
        };
  }
  return undefined;
}

function decideRunning(facts: Facts): Decision {
  const { cluster, memberId, node, view, failure } = facts;
  if (facts.ownFailure !== null) {
    return {
      kind: "wait",
      reason: `etcd is running, but does not answer yet at ${node.clientUrls[0]} or ${node.peerUrls[0]}: ${facts.ownFailure}`,
    };
  }
  if (!cluster)
    return { kind: "no-quorum", reason: `etcd is running, but has no leader yet. ${quorumAdvice}` };
  const self = cluster.members.find(({ id }) => id === memberId);
  if (self && !sameUrls(self.peerUrls, node.peerUrls)) {
    return {
      kind: "update-url",
      member: self,
      reason: `the peer URL has changed from ${self.peerUrls.join(",")}`,
    };
  }
  const role = `a ${self?.isLearner ? "learner in" : "member of"} cluster ${cluster.clusterId}`;
  const governing = governingView(facts, cluster.clusterId);
  if (governing)
    return decideOnLearners(facts, governing, cluster) ?? { kind: "supervise", reason: role };
  const why = view
    ? `the token is now ${view.state}, in life ${view.life}, and no longer stands for it`
    : failure?.message;
  return { kind: "supervise", reason: `${role}, which runs on without the service: ${why}` };
}

/** A marked node stays up for as long as it is a member: only `muster leave` knows when it is safe to go. */
function hasLeft({ view, node, dir, cluster }: Facts): boolean {
  const self = dir?.membership?.members.find(({ id }) => id === dir.wal?.memberId);
  const isMarked =
    view?.left.some((peer) => isSamePeer(peer, node) || (self && isSamePeer(peer, self))) ?? false;
  const mayBeMember =
    dir?.wal && (cluster?.members.some(({ id }) => id === dir.wal?.memberId) ?? true);
  return isMarked && !mayBeMember;
}

/** The one next step. It rests on the facts alone, so an agent killed at any point carries on where it was. */
export function decide(facts: Facts): Decision {
  const { dir, orphanPid } = facts;
  if (!dir) return decideRunning(facts);
  if (orphanPid !== null)
    return {
      kind: "stop-orphan",
      pid: orphanPid,
      reason: "an earlier agent left its etcd running unsupervised",
    };
  if (dir.holder.isHeld) {
    return {
      kind: "refuse",
      reason: `another etcd${dir.holder.pid ? ` (pid ${dir.holder.pid})` : ""} is running on ${dir.path}: stop it first`,
    };
  }
  if (hasLeft(facts))
    return {
      kind: "left",
      reason: "this node has left the cluster. `muster leave --undo` lets it join again",
    };
  return decideWithData(facts, dir) ?? decideBlank(facts);
}
