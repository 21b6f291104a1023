import type { TokenView } from "../api/token-view.ts";
import { harmlessOffers } from "../doctor/index.ts";
import { seatsOf, votersOf } from "../etcd/cluster.ts";
import type { LiveCluster } from "../etcd/live/clusters.ts";
import { labelOf } from "../etcd/member.ts";
import { isSamePeer, sameUrls } from "../etcd/peer.ts";
import { promoteLearner, removeMember } from "../operations/recipes/members.ts";
import { relateLife } from "../tokens/life-id.ts";
import { decideBlank } from "./decide-blank.ts";
import { decideOnMove, decideWithData } from "./decide-with-data.ts";
import { changeBy, type Decision, type Facts } from "./facts.ts";
import { agentsOf, isDead, withoutQuorum } from "./liveness.ts";

/** The token, if it stands for the cluster that this node is in. Any other has no say over it. */
export function governingView(
  { view, record }: Pick<Facts, "view" | "record">,
  clusterId: string,
): TokenView | null {
  const isOwn =
    view?.state === "complete" &&
    view.clusterId === clusterId &&
    (!record || relateLife(record, view) === "current");
  return isOwn ? view : null;
}

/** Finishes or undoes a join. Any member's agent does it for a learner whose own agent has gone. */
function decideOnLearners(
  facts: Facts,
  view: TokenView,
  cluster: LiveCluster,
): Decision | undefined {
  const seats = seatsOf(cluster, facts.survey.probes);
  const hasRoom = votersOf(seats).length < view.targetSize;
  for (const member of cluster.members.filter(({ isLearner }) => isLearner)) {
    const label = `the learner ${labelOf(member)}`;
    const remove = (reason: string): Decision =>
      changeBy(() => removeMember(seats, member), { kind: "remove", member, reason });
    if (isDead(member, facts)) return remove(`${label} is dead, and blocks every other join`);
    const agents = agentsOf(member, facts);
    if (view.left.some((peer) => agents.some((agent) => agent.isLive && isSamePeer(agent, peer))))
      return remove(`${label} was told to leave`);
    const isAbandoned =
      agents.length > 0 &&
      !agents.some(({ isLive }) => isLive) &&
      !facts.unreachableFor.has(member.id);
    if (member.id !== facts.memberId && !isAbandoned) continue;
    if (!hasRoom) return remove(`the cluster has reached its size without ${label}`);
    const reason = `${label} is running, and the cluster is below its size`;
    return changeBy(() => promoteLearner(seats, member), { kind: "promote", member, reason });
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
    return withoutQuorum(facts, facts.clusterId, "etcd is running, but has no leader yet");
  const self = cluster.members.find(({ id }) => id === memberId);
  if (self && !sameUrls(self.peerUrls, node.peerUrls)) return decideOnMove(facts, cluster, self);
  const role = `a ${self?.isLearner ? "learner in" : "member of"} cluster ${cluster.clusterId}`;
  const governing = governingView(facts, cluster.clusterId);
  if (governing)
    return decideOnLearners(facts, governing, cluster) ?? { kind: "supervise", reason: role };
  const why = view
    ? `the token is now ${view.state}, in life ${view.life}, and no longer stands for it. To have the cluster healed again, ${harmlessOffers}`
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
