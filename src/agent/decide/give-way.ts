import type { TokenView } from "../../api/token-view.ts";
import { isHeard } from "../../cluster/agents/agent.ts";
import { betterThan, crowding } from "../../cluster/agents/zones.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { readyStandbys, stayingZones } from "../../operations/maintenance/standbys.ts";
import type { Decision, StoppedFacts } from "../facts.ts";
import { timingOf } from "../settings/node.ts";

// etcd adds nobody for 5 s after the last join, and the other standby must outlast that.
const leastPatience = 10_000;

/**
 * Leaves a free place to a standby that spreads the voters better, for a few heartbeats. Healing,
 * growing and leaving all end in a free place, so it does not matter who has removed a dead member.
 */
export function giveWay(
  { node, vacantFor }: StoppedFacts,
  view: TokenView,
  members: readonly ClusterMember[],
): Decision | undefined {
  // While this node is drained, no other may join.
  if (view.drain) return undefined;
  const { deadAfter } = node;
  const now = Date.parse(view.health.judgedAt ?? "");
  const heard = readyStandbys(view, members).filter(({ seenAt }) =>
    isHeard({ seenAt: Date.parse(seenAt), deadAfter }, now),
  );
  const voters = stayingZones(view, members);
  const better = betterThan(node, heard, voters);
  // If the best does not act, the second best goes before the rest.
  const turns = Math.min(new Set(better.map((other) => crowding(other, voters))).size, 2);
  const patience = turns * Math.max(3 * timingOf(deadAfter).tick, leastPatience);
  const [best] = better;
  if (!best || vacantFor >= patience) return undefined;
  return {
    kind: "wait",
    reason: `a place is free, and ${best.name} in zone ${best.zone} spreads the voters better. This node takes it if it is still free after ${patience / 1000}s`,
  };
}
