import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { useStaleAt } from "../../discovery/expiry.ts";
import type { Moment } from "../../discovery/policy.ts";
import { stateOf, type Token } from "../../discovery/token.ts";
import { isSamePeer } from "../../etcd/peer.ts";
import type { Cluster, Quiet } from "../cluster.ts";
import type { Health } from "../health/health.ts";
import { heardLeaders } from "../health/problems.ts";
import { inquiryDeadlines } from "../recovery/inquiries.ts";
import { stuckAfter, waitingSince } from "../stuck.ts";
import { forgetTime, isHeard, isLive, type StoredAgent } from "./agent.ts";
import { markOf } from "./marks.ts";
import { fingerprintOf, shortenBeat } from "./pulse.ts";
import type { Heartbeat } from "./requests.ts";

// Which heartbeats may come as pulses, and for how long.

/** Lets a heartbeat that the token has just taken in full be repeated as a pulse. */
export function allowRepeat(token: Token, beat: Heartbeat): Token {
  const { crew } = token;
  const { cluster, vitals, isRunning } = beat;
  // A report that differs from the roster may come to replace it.
  const agrees = !cluster || isDeepStrictEqual(cluster.members, crew?.roster?.members);
  if (!crew || !agrees || stateOf(token) !== "complete") return token;
  const mark = markOf(beat);
  const repeat = {
    fingerprint: fingerprintOf(token.name, shortenBeat(beat)),
    mark: mark && { owner: mark.owner, term: mark.term },
    ...{ isRunning, hasVitals: vitals !== undefined, hasCluster: cluster !== undefined },
  };
  const agents = crew.agents.map((agent) =>
    isSamePeer(agent, beat) ? { ...agent, repeat } : agent,
  );
  return { ...token, crew: { ...crew, agents } };
}

/** What a heartbeat's effect depends on, besides the time. */
function groundsOf({ life, founding, tombstone, crew }: Token): unknown {
  return [life, founding, tombstone, crew?.roster?.members, crew?.drain];
}

/** The agents, where those must be heard in full again whose heartbeat may now mean something else. */
export function withValidRepeats(
  agents: readonly StoredAgent[],
  token: Token,
  before: Token | undefined,
  now: number,
): StoredAgent[] {
  const isUnchanged =
    before !== undefined && isDeepStrictEqual(groundsOf(before), groundsOf(token));
  const earlier = new Set(before?.crew?.agents);
  const isValid = (agent: StoredAgent): boolean =>
    isLive(agent, now) && (isUnchanged || !earlier.has(agent));
  return agents.map((agent) =>
    !agent.repeat || isValid(agent) ? agent : { ...agent, repeat: undefined },
  );
}

/** Between two leaders, or two agents of one member, the order of their heartbeats decides the health. */
function isContested(crew: Cluster, { members }: Health, now: number): boolean {
  return (
    heardLeaders(crew, now).length > 1 ||
    members.some(({ agents }) => agents.filter((agent) => isHeard(agent, now)).length > 1)
  );
}

/** When a repeated heartbeat would next change the token, or be told something new. */
function quietEnd(token: Token, crew: Cluster, moment: Moment): number {
  const { now, policy } = moment;
  const silent = crew.agents.filter((agent) => !isHeard(agent, now));
  const times = [
    ...silent.flatMap((agent) => [agent.seenAt + agent.deadAfter, forgetTime(agent)]),
    ...[crew.drain, crew.lease, ...crew.left].map((timed) => timed?.until ?? 0),
    ...inquiryDeadlines(token),
    (token.founding?.at ?? 0) + policy.grace,
    (waitingSince(token) ?? 0) + stuckAfter + 1,
  ];
  return Math.floor(Math.min(useStaleAt(token, policy), ...times.filter((time) => time > now)));
}

/** The quiet that follows a write. One that is only a review keeps the stamp, unless it finds news for the agents. */
export function quietAfter(
  token: Token,
  crew: Cluster,
  health: Health,
  isOnlyReview: boolean,
  moment: Moment,
): Quiet {
  const { now } = moment;
  const last = crew.quiet;
  const isSame =
    last &&
    isOnlyReview &&
    now < last.until &&
    crew.agents.every((agent) => isLive(agent, now) === isLive(agent, last.from));
  return {
    stamp: isSame ? last.stamp : hash("sha256", `${last?.stamp} ${now}`, "base64url").slice(0, 11),
    from: now,
    until: isContested(crew, health, now) ? 0 : quietEnd(token, crew, moment),
  };
}
