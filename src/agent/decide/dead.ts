import type { AgentView, TokenView } from "../../api/token-view.ts";
import { reportsFor } from "../../cluster/agents/agent.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import type { Facts } from "../facts.ts";
import { statusOf } from "../observe/member-tracks.ts";

/** The agents that have reported for a member: by its id, or from its address. */
export function agentsOf(member: ClusterMember, view: TokenView | null): AgentView[] {
  return view?.agents.filter((agent) => reportsFor(agent, member)) ?? [];
}

/**
 * Dead by this node's probes, by its own heartbeats, and by its cluster's word. So a member that is
 * cut off from the service alone, or from this node alone, is not.
 */
export function isDead(member: ClusterMember, facts: Facts): boolean {
  const { view, cluster, survey, failingFor, connectedIds } = facts;
  const { deadAfter } = facts.node;
  if (!view || !cluster || member.id === cluster.leaderId || view.drain?.name === member.name)
    return false;
  if ((failingFor.get(member.id) ?? 0) < deadAfter) return false;
  const agents = agentsOf(member, view);
  if (agents.some(({ notServingFor }) => notServingFor !== null && notServingFor < deadAfter))
    return false;
  if (agents.some(({ isLive, activity }) => isLive && activity === "defragment")) return false;
  if (statusOf(member, cluster, survey)) return true;
  return connectedIds ? !connectedIds.has(member.id) : agents.length > 0;
}
