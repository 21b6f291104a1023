import { type Hearing, pastStalls, silentSince } from "../../discovery/stalls.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { type Peer, sharesUrl } from "../../etcd/peer.ts";
import type { Position } from "../../etcd/position.ts";
import type { Heartbeat } from "./requests.ts";

/** What a member's etcd says of itself. */
export type Vitals = NonNullable<Heartbeat["vitals"]>;

/** Of a node's certificates, the one that ends first. */
export type CertificateEnd = NonNullable<Heartbeat["certificate"]>;

/** What may still hold data, on a node that finds none. */
export type Emptiness = NonNullable<Heartbeat["empty"]>;

/** How an agent's snapshots stand. Once stored, it has when the last was taken by the service's time, in place of its age. */
export type SnapshotStatus = NonNullable<Heartbeat["snapshots"]> & { takenAt?: number | undefined };

/** What a heartbeat says of its data and its cluster, which is not stored with the agent. */
type NotOfAgent =
  | "mark"
  | "steps"
  | "secret"
  | "agentKeys"
  | "life"
  | "lifeId"
  | "origin"
  | "signedLineage"
  | "clusterId"
  | "cluster"
  | "register";

/** A `muster run` process, as of its last heartbeat. Its `vitals` are the last that it reported. */
export interface StoredAgent extends Omit<Heartbeat, NotOfAgent | "isRunning"> {
  seenAt: number;
  firstSeenAt?: number | undefined;
  /** The newest of the cluster's secrets that it holds. */
  newestSecretId?: string | undefined;
  /** The last heartbeat at which its etcd was running. */
  runningAt: number | null;
  isServing: boolean;
  /** Since when this run of its etcd has been reported with the one secret that its member's marks have. */
  hasSecretSince?: number | undefined;
  /** The last heartbeat at which its etcd served, in touch with a quorum. */
  servingAt?: number | undefined;
  /** The first and last heartbeat at which its etcd served as the leader of its present term. */
  led?: { from: number; to: number } | undefined;
  snapshots?: SnapshotStatus | undefined;
  /** Present while that heartbeat, sent again, would change only times and numbers. */
  repeat?: Repeat | undefined;
}

/** How to know a heartbeat again, and what its repeats move on. */
export interface Repeat {
  fingerprint: string;
  mark?: Pick<HighWaterMark, "owner" | "term" | "index"> | undefined;
  /** Only if it reports its cluster. */
  raftIndex?: number | undefined;
  isRunning: boolean;
  hasVitals: boolean;
  /** The stored health has it as late, by its heartbeat of this time. */
  missedAt?: number | undefined;
}

/** An agent whose data is of another cluster or life, and which serves it or cannot join for it. */
export interface Stray extends Pick<StoredAgent, keyof Peer | "seenAt" | "deadAfter" | "obstacle"> {
  clusterId: string | null;
}

/** How far a member's log had come, by its own agent's word. */
export interface HighWaterMark extends Position {
  memberId: string;
  /** The hash of the secret that it came with. A mark under any other is not that dir's. */
  owner: string;
  /** It may be evicted. Any other is a member's, and goes only by an order with the key. */
  isSpare?: true;
}

/** Whether a db is close to the size at which it takes no more writes. */
export function isNearQuota({ dbSize, dbQuota }: Pick<Vitals, "dbSize" | "dbQuota">): boolean {
  return dbQuota > 0 && dbSize >= 0.8 * dbQuota;
}

/** Whether an agent's heartbeats are still coming. */
export function isLive({ seenAt, deadAfter }: StoredAgent, now: number): boolean {
  return now - seenAt < deadAfter;
}

/** The same, where they may only have waited out the service's stalls. */
export function seemsLive({ seenAt, deadAfter }: StoredAgent, hearing: Hearing): boolean {
  return hearing.now - pastStalls(seenAt, hearing) < deadAfter;
}

/** The time between an idle agent's heartbeats. */
export function heartbeatInterval(deadAfter: number): number {
  return Math.round(Math.min(Math.max(deadAfter / 10, 100), 10_000));
}

/** The silence after which an agent is late: two missed heartbeats, and no less than a busy machine can stall. */
export function lateAfter({ deadAfter }: Pick<StoredAgent, "deadAfter">): number {
  return Math.min(Math.max(2.5 * heartbeatInterval(deadAfter), 1500), deadAfter);
}

/** When a silent agent that is no member's is no longer listed. Until then an operator can see that it went. */
export function forgetTime({ seenAt, deadAfter }: StoredAgent): number {
  return seenAt + 10 * deadAfter;
}

/** Whether an agent's last heartbeat is recent enough to go by. */
export function isHeard(agent: Pick<StoredAgent, "seenAt" | "deadAfter">, now: number): boolean {
  return now - agent.seenAt < lateAfter(agent);
}

/** Whether an agent without data has said that it ends, and so need not be waited for to fall silent. */
export function hasSignedOff({ activity, memberId, runningAt, seenAt }: StoredAgent): boolean {
  return activity === "stop" && !memberId && runningAt !== seenAt;
}

/**
 * The agents whose word on a member's new address counts. Anyone with the URL can name an id, so that takes the
 * member's secret. A copy of its disk has that too, so no other agent may be running the member.
 */
export function provenAgents(agents: readonly StoredAgent[], hearing: Hearing): Set<StoredAgent> {
  const { now } = hearing;
  // One that has been silent since is its former self. No working agent is silent for this long, whatever its --dead-after.
  const longestSilence = lateAfter({ deadAfter: Number.POSITIVE_INFINITY });
  const mayRunUntil = (agent: StoredAgent): number => {
    if (["stop", "refuse"].includes(agent.activity)) return 0;
    if (now - silentSince(agent.seenAt, hearing) < longestSilence) return Number.MAX_VALUE;
    return seemsLive(agent, hearing) ? agent.seenAt : 0;
  };
  const latestFirst = agents
    .map((agent) => ({ agent, until: mayRunUntil(agent) }))
    .sort((a, b) => b.until - a.until);
  const byMember = groupBy(latestFirst, ({ agent }) => [agent.memberId]);
  return new Set(
    agents.filter((agent) => {
      const { memberId, hasSecretSince: since, runningAt, seenAt } = agent;
      if (since === undefined || runningAt !== seenAt || !isLive(agent, now)) return false;
      const rival = byMember.get(memberId)?.find((other) => other.agent !== agent);
      return !rival || rival.until <= since;
    }),
  );
}

function groupBy<Item, Key>(
  items: readonly Item[],
  keysOf: (item: Item) => readonly Key[],
): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items)
    for (const key of keysOf(item)) if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  return groups;
}

/** Whether an agent has reported for a member: by its id, or from its address. */
export function reportsFor(
  agent: Pick<StoredAgent, "memberId" | "peerUrls">,
  member: ClusterMember,
): boolean {
  return agent.memberId ? agent.memberId === member.id : sharesUrl(agent, member);
}

/** etcd gives no two members one id, and lists an address twice at most. A made-up roster must not give every member all agents. */
const mostClaims = 2;

/** For each member, the agents that report for it. */
export function agentsByMember(
  members: readonly ClusterMember[],
  agents: readonly StoredAgent[],
): StoredAgent[][] {
  const byId = groupBy(agents, ({ memberId }) => (memberId ? [memberId] : []));
  const byUrl = groupBy(agents, ({ memberId, peerUrls }) => (memberId ? [] : peerUrls));
  const claims = new Map<StoredAgent[], number>();
  const claim = (group: StoredAgent[] | undefined): StoredAgent[] => {
    if (!group) return [];
    const count = claims.get(group) ?? 0;
    claims.set(group, count + 1);
    return count < mostClaims ? group : [];
  };
  return members.map(({ id, peerUrls }) => [
    ...new Set([byId.get(id), ...peerUrls.map((url) => byUrl.get(url))].flatMap(claim)),
  ]);
}

/** For each member, the agent that has reported for it last. */
export function membersAgents(
  members: readonly ClusterMember[],
  agents: readonly StoredAgent[],
): Set<StoredAgent> {
  return new Set(
    agentsByMember(members, agents).flatMap((own) => {
      const lastSeenAt = Math.max(...own.map(({ seenAt }) => seenAt));
      return own.filter(({ seenAt }) => seenAt === lastSeenAt);
    }),
  );
}

/** The order in which a cluster lists its nodes. */
export function byName(a: Peer, b: Peer): number {
  return a.name < b.name ? -1 : Number(a.name > b.name);
}
