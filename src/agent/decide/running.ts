import type { TokenView } from "../../api/token-view.ts";
import { harmlessOffers, isRetired } from "../../doctor/index.ts";
import { isLeftBehind, leaderIndexOf, seatsOf } from "../../etcd/cluster.ts";
import type { LiveCluster } from "../../etcd/live/clusters.ts";
import { labelOf, namesOf } from "../../etcd/member.ts";
import { isSamePeer, sameUrls } from "../../etcd/peer.ts";
import { stayingVoters } from "../../operations/maintenance/standbys.ts";
import { promoteLearner, removeMember } from "../../operations/recipes/members.ts";
import { changeBy, type Decision, governingView, type RunningFacts } from "../facts.ts";
import { decideOnUpkeep } from "../upkeep/decide.ts";
import { decideOnMove } from "./address.ts";
import { agentsOf, isDead } from "./dead.ts";
import { decideOnLostTouch } from "./moved.ts";
import { withoutQuorum } from "./no-quorum.ts";
import { decideOnSecret } from "./secret.ts";

/** Finishes or undoes a join. Any member's agent does it for a learner whose own agent has gone. */
function decideOnLearners(
  facts: RunningFacts,
  view: TokenView,
  cluster: LiveCluster,
): Decision | undefined {
  const seats = seatsOf(cluster, facts.survey.probes);
  const hasRoom = stayingVoters(seats, view).length < view.targetSize;
  for (const member of cluster.members.filter(({ isLearner }) => isLearner)) {
    const label = `the learner ${labelOf(member)}`;
    const remove = (reason: string): Decision =>
      changeBy(() => removeMember(seats, member), { kind: "remove", member, reason });
    if (isDead(member, facts)) return remove(`${label} is dead, and blocks every other join`);
    const agents = agentsOf(member, view);
    if (view.left.some((peer) => agents.some((agent) => agent.isLive && isSamePeer(agent, peer))))
      return remove(`${label} was told to leave`);
    const isAbandoned =
      agents.length > 0 && !agents.some(({ isLive }) => isLive) && !facts.failingFor.has(member.id);
    if (member.id !== facts.memberId && !isAbandoned) continue;
    if (!hasRoom) return remove(`the cluster has reached its size without ${label}`);
    const reason = `${label} is running, and the cluster is below its size`;
    return changeBy(() => promoteLearner(seats, member), { kind: "promote", member, reason });
  }
  return undefined;
}

/** Why this etcd must not go on. The service's word alone never suffices: its own mark does, or the real cluster's. */
function whyStop({
  missedMark,
  survey,
  cluster,
  clusterId,
  memberId,
  isServing,
}: RunningFacts): string | undefined {
  if (missedMark?.isProven)
    return `etcd was started on an old copy of its data, from before term ${missedMark.term}, index ${missedMark.index}`;
  const real = survey.clusters.find(
    (other) =>
      other.clusterId === clusterId &&
      (other.unlisted?.[memberId ?? ""] === "removed" ||
        (isServing && cluster !== undefined && isLeftBehind(cluster, other))),
  );
  return real && `cluster ${clusterId} runs without this node, as ${namesOf(real.members)}`;
}

/** What a node does while its etcd runs. */
export function decideRunning(facts: RunningFacts): Decision {
  const { cluster, memberId, node, view, failure, ownFailure, survey } = facts;
  const danger = whyStop(facts);
  if (danger) return { kind: "stop", reason: `${danger}. etcd is stopped, and its data stays` };
  const members =
    cluster?.members ?? survey.probes.find((seen) => node.peerUrls.includes(seen.url))?.members;
  const self = members?.find(({ id }) => id === memberId);
  const hasMoved = !sameUrls((self ?? facts.record ?? node).peerUrls, node.peerUrls);
  if (hasMoved && !cluster && node.misnamed.length > 0) {
    const reason = `etcd has moved to ${node.peerUrls}, and ${node.misnamed.join(", and ")}. Reissue that in place; nothing needs a restart`;
    return { kind: "wait", isUnfit: true, reason };
  }
  if (ownFailure !== null) {
    const reason = `etcd is running, but does not answer yet at ${node.clientUrls[0]} or ${node.peerUrls[0]}: ${ownFailure}`;
    return { kind: "wait", reason };
  }
  if (!cluster && hasMoved && members) return decideOnLostTouch(facts, members);
  if (!cluster) {
    const trouble = facts.denial ? "refuses this agent" : "has no leader yet";
    return withoutQuorum(facts, facts.clusterId, `etcd is running, but ${trouble}`);
  }
  if (self && hasMoved) return decideOnMove(facts, cluster, self);
  if (!facts.isServing && (cluster.leaderId === memberId || leaderIndexOf(cluster) === undefined))
    return {
      kind: "wait",
      reason: "etcd names a leader that does not answer, as before an election",
    };
  if (!facts.isServing)
    return {
      kind: "cut-off",
      reason: `cluster ${cluster.clusterId} has a leader, but this member is not in touch with it. If that lasts, check the peer ports`,
    };
  if (facts.missedMark) {
    const reason = `etcd may run on an old copy: it started behind the mark of term ${facts.missedMark.term}, index ${facts.missedMark.index}, and its dir has no secret to prove that mark. Stop it, unless \`muster token rollback\` is meant`;
    return { kind: "suspect", reason };
  }
  const role = `a ${self?.isLearner ? "learner in" : "member of"} cluster ${cluster.clusterId}`;
  const governing = governingView(facts, cluster.clusterId);
  const upkeep = decideOnUpkeep(facts, cluster);
  const supervise = (reason: string): Decision =>
    "kind" in upkeep
      ? upkeep
      : {
          kind: "supervise",
          reason,
          ...(upkeep.obstacle && {
            upkeepObstacle: upkeep.obstacle,
            awaitsTurn: upkeep.awaitsTurn,
          }),
        };
  if (governing)
    return decideOnLearners(facts, governing, cluster) ?? decideOnSecret(facts) ?? supervise(role);
  const why = view
    ? `the token is now ${view.state}, in life ${view.life}, and no longer stands for it. To have the cluster healed again, ${waysToKeep(view, cluster.clusterId)}`
    : failure?.message;
  return supervise(`${role}, which runs on without the service: ${why}`);
}

/** After a rotation or a reset there is no old token to go back to. */
function waysToKeep(view: TokenView, clusterId: string): string {
  if (view.state === "rotated")
    return "have its successor stand for it with `muster token adopt`, and restart the agents with that URL";
  return isRetired(clusterId, view)
    ? "have the token stand for it with `muster token adopt`"
    : harmlessOffers;
}
