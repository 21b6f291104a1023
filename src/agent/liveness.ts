import type { AgentView } from "../api/token-view.ts";
import { assessQuorum } from "../etcd/cluster.ts";
import type { LiveCluster, Survey } from "../etcd/live/clusters.ts";
import type { ClusterMember } from "../etcd/member.ts";
import { sharesUrl } from "../etcd/peer.ts";
import { explainQuorum } from "../operations/reach-cluster.ts";
import type { Decision, Facts } from "./facts.ts";

/** Whether a member answered, on either port. */
export function answers(member: ClusterMember, clusterId: string, { probes }: Survey): boolean {
  return probes.some(
    (seen) =>
      seen.clusterId === clusterId &&
      (seen.status?.memberId === member.id || member.peerUrls.includes(seen.url)),
  );
}

/** Since when each member has not answered. The clock runs only while the cluster has a leader. */
export function trackSilence(
  since: ReadonlyMap<string, number>,
  cluster: LiveCluster | undefined,
  survey: Survey,
  now: number,
): Map<string, number> {
  const silent =
    cluster?.members.filter((member) => !answers(member, cluster.clusterId, survey)) ?? [];
  return new Map(silent.map(({ id }) => [id, since.get(id) ?? now]));
}

/** The agents that have reported from a member's address. */
export function agentsOf(member: ClusterMember, { view }: Facts): AgentView[] {
  return view?.agents.filter((agent) => sharesUrl(agent, member)) ?? [];
}

/** Dead by both signs: a member cut off from only the service, or from only this node, is not. */
export function isDead(member: ClusterMember, facts: Facts): boolean {
  const { deadAfter } = facts.node;
  const reportsRunning = agentsOf(member, facts).some(
    ({ downFor }) => downFor !== null && downFor < deadAfter,
  );
  return (
    facts.view !== null &&
    !reportsRunning &&
    (facts.unreachableFor.get(member.id) ?? 0) >= deadAfter
  );
}

/** The decision when no leader of a cluster was reached. The agent never forces a new one. */
export function withoutQuorum(
  { survey, view }: Facts,
  clusterId: string | null,
  situation: string,
): Decision {
  const seen = survey.probes.find(
    (each) => each.clusterId === clusterId && each.members.length > 0,
  );
  const quorum = assessQuorum(
    clusterId ?? "",
    seen?.members ?? view?.roster?.members ?? [],
    survey,
  );
  return {
    kind: "no-quorum",
    reason: `${situation}. Nothing is changed. ${explainQuorum(quorum)}`,
  };
}
