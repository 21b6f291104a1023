import { hash } from "node:crypto";
import type { Token } from "../../discovery/token.ts";
import { type HighWaterMark, isHeard, isNearQuota, lateAfter, type StoredAgent } from "./agent.ts";
import { raiseMarks } from "./marks.ts";
import type { Heartbeat } from "./requests.ts";
import { replacesRoster } from "./roster.ts";

// Nearly every heartbeat repeats its agent's last. The store keeps such a one as a pulse, apart
// from the token, and lays the pulses over the token whenever that is read.

/** The numbers that move on in a repeated heartbeat. One that the heartbeat lacks is 0. */
interface Progress {
  markIndex: number;
  raftIndex: number;
  dbSize: number;
}

/** A heartbeat in short, as an agent at rest sends it. */
export interface ShortBeat extends Progress {
  /** Of all but those numbers. It covers the mark's secret, so only that dir's agent knows it. */
  digest: string;
  knownStamp?: string | undefined;
}

/** What a store keeps of a repeated heartbeat. */
export interface Pulse extends Progress {
  fingerprint: string;
  at: number;
}

/** An agent whose heartbeats may come as pulses. */
export interface AwaitedPulse extends Pick<Pulse, "fingerprint" | "at"> {
  lateAfter: number;
  deadAfter: number;
  /** The stored health has it as late, by its heartbeat of this time. */
  missedAt: number | null;
}

/** All that a store needs to take a token's pulses, and to tell when they stop. */
export interface PulseSheet<Row = AwaitedPulse> {
  stamp: string;
  until: number;
  rows: Row[];
}

const shortHash = (text: string): string => hash("sha256", text, "base64url").slice(0, 22);

/** The short form of a heartbeat whose fields are in the order of its schema. */
export function shortenBeat({ cluster, mark, vitals, ...steady }: Heartbeat): ShortBeat {
  const parts = [
    { ...steady, snapshots: steady.snapshots && { ...steady.snapshots, age: undefined } },
    cluster && { ...cluster, raftIndex: 0 },
    mark && { ...mark, index: 0 },
    vitals && { ...vitals, dbSize: isNearQuota(vitals) },
  ];
  return {
    digest: shortHash(JSON.stringify(parts)),
    markIndex: mark?.index ?? 0,
    raftIndex: cluster?.raftIndex ?? 0,
    dbSize: vitals?.dbSize ?? 0,
  };
}

/** What a token knows a heartbeat by. Whoever reads it in a backup cannot send that heartbeat. */
export function fingerprintOf(name: string, { digest }: ShortBeat): string {
  return shortHash(`${digest} ${name}`);
}

/** A heartbeat to a token, as a pulse. */
export function pulseOf(name: string, beat: ShortBeat, now: number): Pulse {
  const { markIndex, raftIndex, dbSize } = beat;
  return { fingerprint: fingerprintOf(name, beat), at: now, markIndex, raftIndex, dbSize };
}

/** The pulses that a token awaits, if any. */
export function sheetOf({ crew }: Token): PulseSheet | undefined {
  if (!crew?.quiet) return undefined;
  const { stamp, from, until } = crew.quiet;
  const rows = crew.agents.flatMap((agent): AwaitedPulse[] => {
    const { repeat, seenAt: at, deadAfter } = agent;
    if (!repeat) return [];
    const missedAt = isHeard(agent, from) ? null : at;
    return [
      { fingerprint: repeat.fingerprint, at, lateAfter: lateAfter(agent), deadAfter, missedAt },
    ];
  });
  return rows.length > 0 ? { stamp, until, rows } : undefined;
}

/** Whether a pulse may take the last one's place: its agent is still live, and nothing goes backwards. PostgreSQL has this as SQL. */
export function follows(last: AwaitedPulse & Pulse, pulse: Pulse, until: number): boolean {
  return (
    pulse.at > last.at &&
    pulse.at < Math.min(until, last.at + last.deadAfter) &&
    pulse.markIndex >= last.markIndex &&
    pulse.raftIndex >= last.raftIndex
  );
}

/** Whether an agent has fallen silent, or come back, since its token's health was stored. PostgreSQL has this as SQL. */
export function needsReview({ at, lateAfter, missedAt }: AwaitedPulse, now: number): boolean {
  return missedAt === null ? at + lateAfter <= now : at > missedAt;
}

function agentAfter(agent: StoredAgent, { at, dbSize }: Pulse): StoredAgent {
  const { runningAt, servingAt, isServing, vitals, led, repeat } = agent;
  return {
    ...agent,
    seenAt: at,
    runningAt: repeat?.isRunning ? at : runningAt,
    servingAt: isServing ? at : servingAt,
    ...(repeat?.hasVitals && {
      vitals: vitals && { ...vitals, dbSize },
      led: led && { from: led.from, to: at },
    }),
  };
}

/** The token as it would be had each of these pulses been applied as a heartbeat. */
export function withPulses(token: Token, pulses: readonly Pulse[] | null | undefined): Token {
  const { crew } = token;
  if (!crew || !pulses) return token;
  const latest = new Map(pulses.map((pulse) => [pulse.fingerprint, pulse]));
  const news: [StoredAgent, Pulse][] = [];
  const agents = crew.agents.map((agent) => {
    const pulse = agent.repeat && latest.get(agent.repeat.fingerprint);
    if (!pulse || pulse.at <= agent.seenAt) return agent;
    news.push([agent, pulse]);
    return agentAfter(agent, pulse);
  });
  if (news.length === 0) return token;
  let { roster } = crew;
  const reported: HighWaterMark[] = [];
  for (const [{ repeat, memberId, deadAfter }, pulse] of news.sort(([, a], [, b]) => a.at - b.at)) {
    const { at, raftIndex, markIndex: index } = pulse;
    const { mark, hasCluster } = repeat ?? {};
    if (mark && memberId) reported.push({ memberId, owner: mark.owner, term: mark.term, index });
    const report = { raftIndex, hasMark: mark !== undefined, deadAfter };
    if (hasCluster && roster && replacesRoster(roster, report, at))
      roster = { ...roster, raftIndex, at: Math.max(at, roster.at) };
  }
  const marks = reported.length > 0 ? raiseMarks(crew.marks ?? [], reported) : crew.marks;
  return {
    ...token,
    crew: { ...crew, agents, ...(marks && { marks }), ...(roster && { roster }) },
  };
}
