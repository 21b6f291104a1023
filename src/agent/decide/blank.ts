import { isJustFounded } from "../../api/present-members.ts";
import type { TokenView } from "../../api/token-view.ts";
import { relateLife } from "../../discovery/life-id.ts";
import { seatsOf } from "../../etcd/cluster.ts";
import type { LiveCluster } from "../../etcd/live/clusters.ts";
import { type ClusterMember, hasStarted, labelOf } from "../../etcd/member.ts";
import { isSamePeer, sameUrls, sharesUrl } from "../../etcd/peer.ts";
import { whyNotJoin } from "../../etcd/version-rules.ts";
import { stayingVoters } from "../../operations/maintenance/standbys.ts";
import { addLearner, removeMember } from "../../operations/recipes/members.ts";
import { changeBy, type Decision, denialIn, isChange, type StoppedFacts } from "../facts.ts";
import { isDead } from "./dead.ts";
import { giveWay } from "./give-way.ts";
import { withoutQuorum } from "./no-quorum.ts";

/**
 * A founder that lost its disk must not bootstrap again: two such would form an empty cluster with
 * the ids of the real one. So it needs proof that it has not booted yet, and none that it has.
 */
function mayFound(facts: StoppedFacts, view: TokenView): boolean {
  const { node, survey } = facts;
  const record = facts.record && relateLife(facts.record, view) === "current" ? facts.record : null;
  const lists = [
    view.roster?.members ?? [],
    ...survey.probes
      .filter(({ clusterId }) => clusterId === view.clusterId)
      .map(({ members }) => members),
  ].filter(({ length }) => length > 0);
  const isAwaited = lists.every((members) =>
    members.some((member) => isSamePeer(member, node) && !hasStarted(member)),
  );
  const isFresh = record ? record.phase === "registered" : view.inGrace;
  return (
    view.founders.some((founder) => isSamePeer(founder, node)) &&
    isAwaited &&
    (isFresh || (lists.length > 0 && !record))
  );
}

/** Why this node could not join a cluster, even if it were needed. */
export function whyUnfit({ node, denial }: StoppedFacts, cluster: LiveCluster): string | undefined {
  return whyNotJoin(node.version, cluster) ?? (denial === null ? undefined : explainDenial(denial));
}

function explainDenial(denial: string): string {
  return `etcd refuses this agent (${denial}). It needs a user with the root role: give --user, or in --cert a client certificate with that CN, which etcd must not serve with`;
}

function unfit(obstacle: string): Decision {
  return {
    kind: "stand-by",
    isUnfit: true,
    reason: `this node cannot join, and changes nothing: ${obstacle}`,
  };
}

function decideOnCluster(facts: StoppedFacts, view: TokenView, cluster: LiveCluster): Decision {
  const { node, survey } = facts;
  const { members, clusterId } = cluster;
  const obstacle = whyUnfit(facts, cluster);
  if (obstacle) return unfit(obstacle);
  const self = members.find((member) => sharesUrl(member, node));
  if (
    self &&
    survey.probes.some((seen) => seen.state === "answered" && node.peerUrls.includes(seen.url))
  ) {
    return {
      kind: "wait",
      isUnfit: true,
      reason: `another etcd is running at this node's peer URL, as ${labelOf(self)}: give each node its own --peer-url`,
    };
  }
  if (self && !hasStarted(self) && sameUrls(self.peerUrls, node.peerUrls)) {
    return {
      kind: "join",
      members,
      reason: `cluster ${clusterId} lists this node, which has not started yet`,
    };
  }
  if (view.drain && view.drain.name !== node.name)
    return {
      kind: "stand-by",
      reason: `${view.drain.name} is drained, so no member changes until it is back`,
    };
  const seats = seatsOf(cluster, facts.survey.probes);
  const replace = (member: ClusterMember, reason: string): Decision =>
    changeBy(() => removeMember(seats, member), { kind: "replace", member, reason });
  // Addresses can change hands at a restart, and the member may be about to say so.
  if (self && self.name !== node.name) {
    const reason = `this node has the address of the member ${labelOf(self)}`;
    return isDead(self, facts)
      ? replace(self, `${reason}, which is dead`)
      : { kind: "wait", reason };
  }
  if (self) return replace(self, `this node is member ${self.id}, but has lost its data`);

  const voters = stayingVoters(members, view);
  // One behind a firewall dials out and reports, but never catches up. It has no vote to lose.
  const isOutOfReach = ({ id, isLearner }: ClusterMember): boolean =>
    isLearner && (facts.failingFor.get(id) ?? 0) >= node.deadAfter;
  const dead = members.filter((member) => isDead(member, facts) || isOutOfReach(member));
  const namesake = members.find(({ name }) => name === node.name);
  const count = `the cluster has ${voters.length} of ${view.targetSize} members`;
  // etcd adds nobody while a voter is down, so the dead go first.
  const [member] = dead;
  if (
    member &&
    voters.filter((voter) => !dead.includes(voter)).length < view.targetSize &&
    (!namesake || dead.includes(namesake))
  )
    return replace(
      member,
      `${labelOf(member)} ${isDead(member, facts) ? "is dead, by its heartbeats and by direct probes" : "is a learner that cannot be reached, and blocks every other join"}`,
    );
  if (voters.length >= view.targetSize) return { kind: "stand-by", reason: count };
  const join = changeBy(() => addLearner(seats, node), { kind: "add-learner", reason: count });
  return (isChange(join) && giveWay(facts, view, members)) || join;
}

/** What a node with no data does. */
export function decideBlank(facts: StoppedFacts): Decision {
  const { view, failure, refusal, cluster, node } = facts;
  if (!view) {
    return failure?.isMissing
      ? {
          kind: "refuse",
          reason: "the token does not exist, and this node has no data: check the URL",
        }
      : { kind: "wait", reason: `a node with no data needs the service: ${failure?.message}` };
  }
  if (view.endedAt)
    return {
      kind: "refuse",
      reason: `the token was ${view.state} at ${view.endedAt}, and this node has no data: give it the new URL`,
    };
  if (view.state !== "complete") {
    if ((facts.completeLife ?? 0) >= view.life) {
      return {
        kind: "wait",
        reason:
          "the service has forgotten that this token's cluster formed, as after a restore from a backup. Its members' agents will tell it",
      };
    }
    if (view.members.some((member) => isSamePeer(member, node)))
      return {
        kind: "wait",
        awaits: "founders",
        reason: `registered: ${view.members.length} of ${view.size}`,
      };
    return {
      kind: "register",
      reason: refusal === null ? "the token is forming" : `not registered yet: ${refusal}`,
    };
  }
  if (cluster) return decideOnCluster(facts, view, cluster);
  const denial = facts.survey.probes.map(denialIn).find(Boolean);
  if (denial) return unfit(explainDenial(denial));
  if (mayFound(facts, view)) {
    return {
      kind: "found",
      founders: view.founders,
      seed: view.seed ?? node.url,
      reason: `this node is one of the ${view.size} founders`,
    };
  }
  const isFounder = view.founders.some((founder) => isSamePeer(founder, node));
  if (isJustFounded(view) && !isFounder)
    return { kind: "wait", reason: "the founders are booting" };
  return withoutQuorum(
    facts,
    view.clusterId,
    `no leader of cluster ${view.clusterId} can be reached`,
  );
}
