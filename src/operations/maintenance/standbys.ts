import type { AgentView, TokenView } from "../../api/token-view.ts";
import { reportsFor } from "../../cluster/agents/agent.ts";
import type { Zoned } from "../../cluster/agents/zones.ts";
import { votersOf } from "../../etcd/cluster.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { isSamePeer, sharesUrl } from "../../etcd/peer.ts";

// Who stays in a cluster, and who may join it, by its token.

/** The voters that are not marked as leaving. */
export function stayingVoters<Listed extends ClusterMember>(
  members: readonly Listed[],
  { left }: TokenView,
): Listed[] {
  return votersOf(members).filter((member) => !left.some((peer) => isSamePeer(peer, member)));
}

/** Their zones, each by the agent that has reported for it last. */
export function stayingZones(view: TokenView, members: readonly ClusterMember[]): Zoned[] {
  const latestFirst = view.agents.toSorted((a, b) => Date.parse(b.seenAt) - Date.parse(a.seenAt));
  return stayingVoters(members, view).map((member) => ({
    zone: latestFirst.find((agent) => reportsFor(agent, member))?.zone,
  }));
}

/** The standbys that can join beside the present members. */
export function readyStandbys(view: TokenView, members: readonly ClusterMember[]): AgentView[] {
  return view.agents.filter(
    (agent) =>
      agent.isLive &&
      agent.canJoin &&
      !view.left.some((peer) => isSamePeer(peer, agent)) &&
      !members.some((member) => member.name === agent.name && !sharesUrl(member, agent)),
  );
}
