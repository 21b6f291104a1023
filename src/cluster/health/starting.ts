import { clockTolerance } from "../../discovery/policy.ts";
import { type Hearing, pastStalls } from "../../discovery/stalls.ts";
import type { Token } from "../../discovery/token.ts";
import type { StoredAgent } from "../agents/agent.ts";
import type { Cluster } from "../cluster.ts";

// A new member is not expected to serve at once. Only a member that has never served gets that time, and only once.

/** A founder has no data to load. Its time follows `--dead-after`, within these bounds. */
const foundingTime = { least: 20_000, most: 60_000 };

/** When a token came to stand for its cluster, and whether that ran before. */
export type Founded = Pick<NonNullable<Token["founding"]>, "at" | "adopted">;

/** Whether an agent was there when its token filled. One that came later may have taken over an old member. */
function sawFounding({ firstSeenAt }: StoredAgent, { at, adopted }: Founded): boolean {
  return !adopted && firstSeenAt !== undefined && firstSeenAt <= at;
}

/** How long a member may take before it first serves. A learner and a recovery's founder have a whole db to load. */
function timeToStart(
  agent: StoredAgent,
  learnerSince: number | undefined,
  founding: Founded,
  { recovery }: Cluster,
): number {
  const { deadAfter } = agent;
  if (learnerSince !== undefined) return deadAfter;
  if (recovery?.state === "starting") return Math.max(deadAfter, foundingTime.least);
  return sawFounding(agent, founding)
    ? Math.min(Math.max(deadAfter, foundingTime.least), foundingTime.most)
    : 0;
}

/** When a member's time to start runs out. Nothing once it has, or once it has served or its agent tells of a fault. */
export function startDeadline(
  memberId: string,
  agent: StoredAgent,
  cluster: Cluster,
  founding: Founded,
  clock: Hearing,
): number | undefined {
  const learnerSince = cluster.roster?.learnersSince?.[memberId];
  const since = learnerSince ?? founding.at;
  // A node that replaces itself has served before, as another member.
  const hasServed = agent.servingAt !== undefined && agent.servingAt >= (learnerSince ?? 0);
  if (hasServed || agent.obstacle || since > clock.now + clockTolerance) return undefined;
  const deadline = pastStalls(since, clock) + timeToStart(agent, learnerSince, founding, cluster);
  return clock.now < deadline ? deadline : undefined;
}

/** Whether agents have watched a cluster from its founding on, and none has seen it serve. */
export function hasNeverServed({ agents, roster }: Cluster, founding: Founded): boolean {
  return (
    !roster &&
    agents.some((agent) => sawFounding(agent, founding)) &&
    agents.every(({ servingAt }) => servingAt === undefined)
  );
}
