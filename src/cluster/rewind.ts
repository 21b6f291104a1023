import type { Token } from "../discovery/token.ts";
import { clockTolerance } from "../service/clock.ts";
import type { StoredAgent } from "./agents/agent.ts";
import type { Cluster } from "./cluster.ts";

/** How far a token's agents were stored in the future, as by a service that has since started on an earlier clock. */
export function leadOf({ crew }: Token, now: number): number {
  const times = [crew?.quiet?.from ?? 0, ...(crew?.agents.map(({ seenAt }) => seenAt) ?? [])];
  const lead = Math.max(...times) - now;
  return lead > clockTolerance ? lead : 0;
}

function rewindAgent(agent: StoredAgent, lead: number): StoredAgent {
  const { seenAt, runningAt, servingAt, firstSeenAt, led } = agent;
  return {
    ...agent,
    seenAt: seenAt - lead,
    runningAt: runningAt && runningAt - lead,
    servingAt: servingAt && servingAt - lead,
    firstSeenAt: firstSeenAt && firstSeenAt - lead,
    led: led && { from: led.from - lead, to: led.to - lead },
    // Its last pulse lies in the future too, and goes with this.
    repeat: undefined,
  };
}

function rewindAgents(state: Cluster, lead: number): Cluster {
  const { agents, roster, lease, drain, left, strays } = state;
  const learners = Object.entries(roster?.learnersSince ?? {});
  return {
    ...state,
    agents: agents.map((agent) => rewindAgent(agent, lead)),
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
    ...(strays && { strays: strays.map((stray) => ({ ...stray, seenAt: stray.seenAt - lead })) }),
  };
}

/** The token with every running span moved back, so that each has as long to go as when it was stored. Its history keeps its dates. */
export function rewind(token: Token, lead: number): Token {
  const { crew, inquiries } = token;
  return {
    ...token,
    ...(crew && { crew: rewindAgents(crew, lead) }),
    ...(inquiries && {
      inquiries: inquiries.map((inquiry) => ({ ...inquiry, askedAt: inquiry.askedAt - lead })),
    }),
  };
}
