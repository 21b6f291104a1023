import { limits } from "../../discovery/limits.ts";
import { Refusal } from "../../discovery/refusal.ts";
import type { Token } from "../../discovery/token.ts";
import { isSamePeer } from "../../etcd/peer.ts";
import type { Cluster } from "../cluster.ts";
import { presentMembers } from "../health/health.ts";
import { datedSnapshots } from "../health/last-snapshot.ts";
import { forgetTime, isHeard, isLive, reportsFor, type StoredAgent } from "./agent.ts";
import { activeDrain, drainAfter } from "./drain.ts";
import { marksAfter } from "./marks.ts";
import type { Heartbeat } from "./requests.ts";

/** For how long it has led. A heartbeat that is only repeated has no vitals, and proves nothing new. */
function leadershipAfter(
  before: StoredAgent | undefined,
  { vitals, memberId, isServing }: Heartbeat,
  now: number,
): StoredAgent["led"] {
  if (!isServing) return undefined;
  if (!vitals) return before?.led;
  if (vitals.leaderId !== memberId) return undefined;
  return {
    from: before?.led && before.vitals?.term === vitals.term ? before.led.from : now,
    to: now,
  };
}

function agentAfter(before: StoredAgent | undefined, beat: Heartbeat, now: number): StoredAgent {
  const { name, peerUrls, clientUrls, activity, detail, deadAfter, memberId, runId } = beat;
  const { canJoin, crash, certificate, obstacle, failure, denial, snapshots } = beat;
  // A released agent reports its cluster only while it has a leader.
  const isServing = beat.isServing ?? beat.cluster !== undefined;
  return {
    ...{ name, peerUrls, clientUrls, activity, detail, deadAfter, memberId, runId },
    ...{ canJoin, crash, certificate, obstacle, failure, denial, snapshots, isServing },
    seenAt: now,
    firstSeenAt: before ? (before.firstSeenAt ?? before.seenAt) : now,
    runningAt: beat.isRunning ? now : (before?.runningAt ?? null),
    servingAt: isServing ? now : before?.servingAt,
    vitals: beat.vitals ?? before?.vitals,
    led: leadershipAfter(before, beat, now),
  };
}

/** The agents' state after one's heartbeat. A member's agent is never forgotten, so it stays dead until it is replaced. */
export function noteAgent(token: Token, crew: Cluster, beat: Heartbeat, now: number): Cluster {
  const before = crew.agents.find((agent) => isSamePeer(agent, beat));
  const snapshots = datedSnapshots(beat.snapshots, crew.agents, now);
  const agent = agentAfter(before, { ...beat, snapshots }, now);
  const speaksLastForMember = (other: StoredAgent): boolean =>
    presentMembers(token).some(
      (member) =>
        reportsFor(other, member) &&
        !crew.agents.some((later) => later.seenAt > other.seenAt && reportsFor(later, member)),
    );
  const isRecent = (other: StoredAgent): boolean =>
    crew.agents.length < limits.agents ? now < forgetTime(other) : isLive(other, now);
  const others = crew.agents.filter(
    (other) => other !== before && (isRecent(other) || speaksLastForMember(other)),
  );
  if (others.length >= limits.agents)
    throw new Refusal("too-many-entries", `a token has at most ${limits.agents} agents`);
  return {
    ...crew,
    agents: [...others, agent].sort((a, b) => (a.name < b.name ? -1 : 1)),
    marks: marksAfter(token, beat),
    drain: drainAfter(activeDrain(crew, now), beat, agent.isServing === true),
    ...(crew.strays && { strays: crew.strays.filter((stray) => !isSamePeer(stray, beat)) }),
  };
}

/** The token after a heartbeat from another cluster or life, if its health must tell of that. */
export function noteStray(token: Token, beat: Heartbeat, now: number): Token | undefined {
  const { name, peerUrls, deadAfter, obstacle, cluster } = beat;
  const { crew, founding } = token;
  if (!crew || !founding || !((beat.isServing ?? cluster) || obstacle)) return undefined;
  const clusterId = cluster?.clusterId ?? beat.clusterId ?? null;
  const others =
    crew.strays?.filter((stray) => isHeard(stray, now) && !isSamePeer(stray, beat)) ?? [];
  const strays = [...others, { name, peerUrls, deadAfter, obstacle, clusterId, seenAt: now }]
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .slice(0, limits.strays);
  return { ...token, crew: { ...crew, strays } };
}
