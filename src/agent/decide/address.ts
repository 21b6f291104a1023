import { type Seat, seatsOf, whyNotReaddress } from "../../etcd/cluster.ts";
import type { LiveCluster } from "../../etcd/live/clusters.ts";
import { isListening } from "../../etcd/live/probe.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { sameUrls, sharesUrl } from "../../etcd/peer.ts";
import { whyVersionCannotStart } from "../../etcd/version-rules.ts";
import {
  removeMember,
  takeAddress,
  updateUrls,
  without,
} from "../../operations/recipes/members.ts";
import { changeBy, type Decision, type Facts, isChange, type StoppedFacts } from "../facts.ts";

/** Whether a member that the cluster still lists at this node's address is no longer there. */
function hasMovedAway(holder: Seat, facts: Facts): boolean {
  const { node, view, survey } = facts;
  const isElsewhere = view?.agents.some(
    (agent) => agent.isLive && agent.name === holder.name && !sharesUrl(agent, node),
  );
  const isVacant =
    facts.state === "running" ||
    !survey.probes.some((seen) => node.peerUrls.includes(seen.url) && isListening(seen));
  return isVacant && (!holder.isUp || isElsewhere === true);
}

/** Tells the cluster this node's new address. A learner cannot be given one, so it joins afresh. */
export function decideOnMove(facts: Facts, cluster: LiveCluster, member: ClusterMember): Decision {
  const { node } = facts;
  const seats = seatsOf(cluster, facts.survey.probes);
  const reason = `the peer URL has changed from ${member.peerUrls.join(",")}`;
  if (whyNotReaddress(member))
    return changeBy(() => removeMember(seats, member), {
      kind: "remove",
      member,
      reason: `${reason}, and a learner must join again to change it`,
    });
  const holder = without(seats, member).find((seat) => sharesUrl(seat, node));
  return changeBy(
    () =>
      holder && hasMovedAway(holder, facts)
        ? takeAddress(seats, member, node, holder)
        : updateUrls(seats, member, node),
    { kind: "update-url", member, reason },
  );
}

/** Starts a member, after telling a live cluster of a new address. Plain etcd would start even so, and may be needed for the quorum. */
export function decideToStart(facts: StoppedFacts): Decision {
  const { cluster, node, dir, failedKind } = facts;
  // The program is looked at again, so the node starts by itself once 3.5 is back.
  const obstacle = whyVersionCannotStart(node.version, dir);
  if (obstacle) return { kind: "wait", isUnfit: true, reason: obstacle };
  const self = cluster?.members.find(({ id }) => id === dir.wal?.memberId);
  if (cluster && self && !sameUrls(self.peerUrls, node.peerUrls) && failedKind !== "update-url") {
    const decision = decideOnMove(facts, cluster, self);
    if (isChange(decision)) return decision;
  }
  return { kind: "start", reason: `the data dir belongs to cluster ${dir.wal?.clusterId}` };
}
