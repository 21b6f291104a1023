import { shortHash } from "../../discovery/keys.ts";
import type { Cluster } from "../cluster.ts";
import { type HighWaterMark, isNearQuota, type StoredAgent } from "./agent.ts";
import { raiseMarks } from "./marks.ts";
import type { Heartbeat } from "./requests.ts";

// Nearly every heartbeat repeats its agent's last. Such a pulse moves on four numbers in that agent's
// row, and neither reads nor writes the token or the cluster.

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

/** A repeated heartbeat, as a store takes it. */
export interface Pulse extends Progress {
  fingerprint: string;
  at: number;
}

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
export function fingerprintOf(tokenId: string, { digest }: ShortBeat): string {
  return shortHash(`${digest} ${tokenId}`);
}

/** A heartbeat to a token, as a pulse. */
export function pulseOf(tokenId: string, beat: ShortBeat, now: number): Pulse {
  const { markIndex, raftIndex, dbSize } = beat;
  return { fingerprint: fingerprintOf(tokenId, beat), at: now, markIndex, raftIndex, dbSize };
}

/** An agent after a pulse. */
export function agentAfter(agent: StoredAgent, pulse: Omit<Pulse, "fingerprint">): StoredAgent {
  const { runningAt, servingAt, isServing, vitals, led, repeat } = agent;
  if (!repeat) return agent;
  const { at, markIndex, raftIndex, dbSize } = pulse;
  return {
    ...agent,
    seenAt: at,
    runningAt: repeat.isRunning ? at : runningAt,
    servingAt: isServing ? at : servingAt,
    ...(repeat.hasVitals && {
      vitals: vitals && { ...vitals, dbSize },
      led: led && { from: led.from, to: at },
    }),
    repeat: {
      ...repeat,
      mark: repeat.mark && { ...repeat.mark, index: markIndex },
      raftIndex: repeat.raftIndex === undefined ? undefined : raftIndex,
    },
  };
}

/** The cluster as it would be had each of these pulses been applied as a heartbeat. */
export function withPulses(cluster: Cluster, pulses: readonly Pulse[] = []): Cluster {
  if (pulses.length === 0) return cluster;
  const latest = new Map(pulses.map((pulse) => [pulse.fingerprint, pulse]));
  const agents = cluster.agents.map((agent) => {
    const pulse = agent.repeat && latest.get(agent.repeat.fingerprint);
    return pulse && pulse.at > agent.seenAt ? agentAfter(agent, pulse) : agent;
  });
  const moved = agents.filter((agent, place) => agent !== cluster.agents[place]);
  if (moved.length === 0) return cluster;
  let { roster } = cluster;
  const reported: HighWaterMark[] = [];
  for (const { repeat, memberId, seenAt } of moved.sort((a, b) => a.seenAt - b.seenAt)) {
    const { mark, raftIndex } = repeat ?? {};
    if (mark && memberId) reported.push({ memberId, ...mark });
    if (roster && raftIndex !== undefined && raftIndex >= roster.raftIndex && seenAt >= roster.at)
      roster = { ...roster, raftIndex, at: seenAt };
  }
  return { ...cluster, agents, roster, marks: raiseMarks(cluster.marks, reported) };
}
