import { isLive } from "../cluster/agents/agent.ts";
import type { TokenAndCluster } from "../cluster/cluster.ts";
import { healthOf } from "../cluster/health/health.ts";
import type { HealthClock } from "../cluster/health/members.ts";
import { viewHealth } from "./show-health.ts";
import type { TokenView } from "./token-view.ts";

/** The fields of a token's view that move on with every heartbeat. */
export type LivenessView = Required<Pick<TokenView, "health" | "roster" | "agents" | "marks">>;

/** Shows those fields. */
export function viewLiveness(records: TokenAndCluster, clock: HealthClock): LivenessView {
  const { now, listeningSince = 0 } = clock;
  const { agents, roster, marks } = records.cluster;
  const health = healthOf(records, clock);
  const ofDead = new Set(
    health.members.flatMap((member) => (member.state === "dead" ? member.agents : [])),
  );
  return {
    health: viewHealth(health),
    roster: roster
      ? { members: roster.members, reportedAt: new Date(roster.at).toISOString() }
      : null,
    agents: agents.map((agent) => {
      const { name, peerUrls, clientUrls, activity, detail, memberId, canJoin, crash } = agent;
      const { runningAt, servingAt, seenAt } = agent;
      // Agents replace members by these, and the service may have missed or lost heartbeats.
      const heardSince = ofDead.has(agent) ? 0 : listeningSince;
      return {
        name,
        peerUrls,
        clientUrls,
        activity,
        detail,
        memberId,
        canJoin,
        crash,
        seenAt: new Date(seenAt).toISOString(),
        isLive: isLive(agent, now),
        downFor: runningAt === null ? null : now - Math.max(runningAt, heardSince),
        notServingFor: servingAt === undefined ? null : now - Math.max(servingAt, heardSince),
      };
    }),
    marks: marks.map(({ memberId, owner, term, index }) => ({ memberId, owner, term, index })),
  };
}
