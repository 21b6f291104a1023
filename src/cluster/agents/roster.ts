import { limits } from "../../discovery/limits.ts";
import { record } from "../../discovery/timeline.ts";
import { votersOf } from "../../etcd/cluster.ts";
import { type ClusterMember, labelOf } from "../../etcd/member.ts";
import { indexPeers } from "../../etcd/peer.ts";
import type { Cluster, Roster, TokenAndCluster } from "../cluster.ts";
import { agentsByMember } from "./agent.ts";
import type { ClusterReport, Heartbeat } from "./requests.ts";

function missingFrom(
  list: readonly ClusterMember[],
  others: readonly ClusterMember[],
): ClusterMember[] {
  const ids = new Set(votersOf(others).map(({ id }) => id));
  return votersOf(list).filter(({ id }) => !ids.has(id));
}

/** A zone that has lost a voter is still one to spread over. One that a person has emptied is not. */
function lostZonesAfter(cluster: Cluster, gone: readonly ClusterMember[]): Cluster["lostZones"] {
  if (gone.length === 0) return cluster.lostZones;
  const findLeft = indexPeers(cluster.left.filter(({ until }) => !until));
  const agents = agentsByMember(gone, cluster.agents);
  return gone.reduce((zones, member, place) => {
    const [{ zone } = {}] = agents[place]?.toSorted((a, b) => b.seenAt - a.seenAt) ?? [];
    if (zone === undefined) return zones;
    const isMeant = findLeft(member) !== undefined;
    const others = zones?.filter((other) => other !== zone) ?? [];
    return isMeant ? others : [...others, zone].slice(-limits.lostZones);
  }, cluster.lostZones);
}

function describeChanges(
  before: readonly ClusterMember[],
  after: readonly ClusterMember[],
): string[] {
  return [
    ...missingFrom(before, after).map((member) => `${labelOf(member)} is no longer a member`),
    ...missingFrom(after, before).map((member) => `${labelOf(member)} became a member`),
  ];
}

/**
 * Neither a lagging member nor an old copy may undo a newer report. But a forced new cluster
 * lowers the index, and a faked one must not stand for ever. A mark shows a checked dir.
 */
function replacesRoster(
  roster: Roster,
  report: { raftIndex: number; hasMark: boolean; deadAfter: number },
  now: number,
): boolean {
  const { raftIndex, hasMark, deadAfter } = report;
  return raftIndex >= roster.raftIndex || (hasMark && now - roster.at >= deadAfter);
}

/** The records after an agent has reported its cluster. */
export function noteRoster(
  { token, cluster }: TokenAndCluster,
  { members, raftIndex }: ClusterReport,
  { mark, deadAfter }: Heartbeat,
  now: number,
): TokenAndCluster {
  const { roster } = cluster;
  if (roster && !replacesRoster(roster, { raftIndex, hasMark: mark !== undefined, deadAfter }, now))
    return { token, cluster };
  const timeline = describeChanges(roster?.members ?? members, members).reduce(
    (events, message) => record(events, { at: now, kind: "membership", message }),
    token.timeline,
  );
  const learnersSince = Object.fromEntries(
    members
      .filter(({ isLearner }) => isLearner)
      .map(({ id }) => [id, roster?.learnersSince?.[id] ?? now]),
  );
  const lostZones = lostZonesAfter(cluster, missingFrom(roster?.members ?? [], members));
  return {
    token: timeline === token.timeline ? token : { ...token, timeline },
    cluster: {
      ...cluster,
      ...(lostZones && { lostZones }),
      roster: { members, raftIndex, at: now, learnersSince },
    },
  };
}
