import type { LiveCluster, Survey } from "../etcd/live/survey.ts";
import type { ClusterMember } from "../etcd/member.ts";
import { sharesUrl } from "../etcd/peer.ts";
import type { AgentView } from "../tokens/view.ts";
import type { Facts } from "./facts.ts";

/** A member publishes its client URLs when it first serves; founders have a name from the start. */
export function hasStarted({ clientUrls }: ClusterMember): boolean {
  return clientUrls.length > 0;
}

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
