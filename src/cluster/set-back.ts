import { clockTolerance } from "../discovery/policy.ts";
import type { StoredAgent } from "./agents/agent.ts";
import type { Cluster } from "./cluster.ts";

/** How far a cluster was stored in the future, as by a service that has since started on an earlier clock. */
export function leadOf({ unchanged, agents }: Cluster, now: number): number {
  const times = [unchanged?.from ?? 0, ...agents.map(({ seenAt }) => seenAt)];
  const lead = Math.max(...times) - now;
  return lead > clockTolerance ? lead : 0;
}

function setAgentBack(agent: StoredAgent, lead: number): StoredAgent {
  const { seenAt, runningAt, servingAt, firstSeenAt, hasSecretSince, led } = agent;
  return {
    ...agent,
    seenAt: seenAt - lead,
    runningAt: runningAt && runningAt - lead,
    servingAt: servingAt && servingAt - lead,
    firstSeenAt: firstSeenAt && firstSeenAt - lead,
    ...(hasSecretSince && { hasSecretSince: hasSecretSince - lead }),
    led: led && { from: led.from - lead, to: led.to - lead },
    // Its last pulse lies in the future too, and goes with this.
    repeat: undefined,
  };
}

/** The cluster with every running span moved back, so that each has as long to go as when it was stored. History keeps its dates. */
export function setBack(cluster: Cluster, lead: number): Cluster {
  const { agents, roster, lease, drain, left, strays, inquiries } = cluster;
  const learners = Object.entries(roster?.learnersSince ?? {});
  return {
    ...cluster,
    agents: agents.map((agent) => setAgentBack(agent, lead)),
    left: left.map((node) => ({
      ...node,
      at: node.at - lead,
      until: node.until && node.until - lead,
    })),
    ...(roster && {
      roster: {
        ...roster,
        at: roster.at - lead,
        learnersSince: Object.fromEntries(learners.map(([id, since]) => [id, since - lead])),
      },
    }),
    ...(lease && { lease: { ...lease, until: lease.until - lead } }),
    ...(drain && { drain: { ...drain, until: drain.until - lead } }),
    strays: strays.map((stray) => ({ ...stray, seenAt: stray.seenAt - lead })),
    inquiries: inquiries.map((inquiry) => ({ ...inquiry, askedAt: inquiry.askedAt - lead })),
  };
}
