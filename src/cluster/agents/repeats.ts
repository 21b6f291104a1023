import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { useStaleAt } from "../../discovery/expiry.ts";
import type { Moment } from "../../discovery/policy.ts";
import { pastStalls } from "../../discovery/stalls.ts";
import { stateOf } from "../../discovery/token.ts";
import { isSamePeer } from "../../etcd/peer.ts";
import type { Cluster, TokenAndCluster, UnchangedWindow } from "../cluster.ts";
import { heardLeaders } from "../health/cluster-problems.ts";
import type { Health } from "../health/health.ts";
import { inquiryDeadlines } from "../recovery/inquiries.ts";
import { stuckAfter, waitingSince } from "../waiting.ts";
import { forgetTime, isHeard, isLive, type Repeat, type StoredAgent } from "./agent.ts";
import { markOf } from "./marks.ts";
import { fingerprintOf, shortenBeat } from "./pulse.ts";
import type { Heartbeat } from "./requests.ts";

// Which heartbeats may come as pulses, and for how long.

/** Lets a heartbeat that the cluster has just taken in full be repeated as a pulse. */
export function allowRepeat({ token, cluster }: TokenAndCluster, beat: Heartbeat): Cluster {
  const { cluster: report, vitals, isRunning } = beat;
  // A report that differs from the roster may come to replace it.
  const agrees = !report || isDeepStrictEqual(report.members, cluster.roster?.members);
  if (!agrees || beat.steps || stateOf(token) !== "complete") return cluster;
  const mark = markOf(beat);
  const repeat: Repeat = {
    fingerprint: fingerprintOf(token.id, shortenBeat(beat)),
    mark: mark && { owner: mark.owner, term: mark.term, index: mark.index },
    raftIndex: report?.raftIndex,
    isRunning,
    hasVitals: vitals !== undefined,
  };
  const agents = cluster.agents.map((agent) =>
    isSamePeer(agent, beat) ? { ...agent, repeat } : agent,
  );
  return { ...cluster, agents };
}

/** What a heartbeat's effect depends on, besides the time. */
function groundsOf({ token, cluster }: TokenAndCluster): unknown {
  const { roster, drain, secretId } = cluster;
  return [token.life, token.founding, token.tombstone, roster?.members, drain, secretId];
}

/** The agents at a review. One whose heartbeat may now mean something else must be heard in full again. */
export function reviewRepeats(
  changed: TokenAndCluster,
  before: TokenAndCluster | undefined,
  now: number,
): StoredAgent[] {
  const isUnchanged =
    before !== undefined && isDeepStrictEqual(groundsOf(before), groundsOf(changed));
  const earlier = new Set(before?.cluster.agents);
  return changed.cluster.agents.map((agent) => {
    const { repeat } = agent;
    if (!repeat) return agent;
    if (!isLive(agent, now) || (!isUnchanged && earlier.has(agent)))
      return { ...agent, repeat: undefined };
    const missedAt = isHeard(agent, now) ? undefined : agent.seenAt;
    return missedAt === repeat.missedAt ? agent : { ...agent, repeat: { ...repeat, missedAt } };
  });
}

/** Between two leaders, or two agents of one member, the order of their heartbeats decides the health. */
function isContested(cluster: Cluster, { members }: Health, now: number): boolean {
  return (
    heardLeaders(cluster, now).length > 1 ||
    members.some(({ agents }) => agents.filter((agent) => isHeard(agent, now)).length > 1)
  );
}

/** When agents whose reports are behind the roster may come to replace it, which no pulse does. */
function rosterDeadlines({ roster, agents }: Cluster): number[] {
  return agents.flatMap(({ repeat, seenAt, deadAfter }) => {
    if (!roster || repeat?.raftIndex === undefined) return [];
    return seenAt >= roster.at && repeat.raftIndex < roster.raftIndex ? roster.at + deadAfter : [];
  });
}

/** When a repeated heartbeat would next change the token, or be told something new. */
function windowEnd({ token, cluster }: TokenAndCluster, moment: Moment): number {
  const { now, policy } = moment;
  const silent = cluster.agents.filter((agent) => !isHeard(agent, now));
  const times = [
    ...silent.flatMap((agent) => [
      agent.seenAt + agent.deadAfter,
      pastStalls(agent.seenAt, moment) + agent.deadAfter,
      forgetTime(agent),
    ]),
    ...[cluster.drain, cluster.lease, ...cluster.left].map((timed) => timed?.until ?? 0),
    ...inquiryDeadlines(cluster),
    ...rosterDeadlines(cluster),
    (token.founding?.at ?? 0) + policy.grace,
    (waitingSince({ token, cluster }) ?? 0) + stuckAfter + 1,
  ];
  return Math.floor(Math.min(useStaleAt(token, policy), ...times.filter((time) => time > now)));
}

/** The window that follows a write. It keeps the stamp, unless there is news for the agents. */
export function windowAfter(
  records: TokenAndCluster,
  health: Health,
  hasNews: boolean,
  moment: Moment,
): UnchangedWindow {
  const { now } = moment;
  const { unchanged: last, agents } = records.cluster;
  const isSame =
    last &&
    !hasNews &&
    now < last.until &&
    agents.every((agent) => isLive(agent, now) === isLive(agent, last.from));
  return {
    stamp: isSame ? last.stamp : hash("sha256", `${last?.stamp} ${now}`, "base64url").slice(0, 11),
    from: now,
    until: isContested(records.cluster, health, now) ? 0 : windowEnd(records, moment),
  };
}
