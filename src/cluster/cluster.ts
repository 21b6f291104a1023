import type { ClusterFacts, Token } from "../discovery/token.ts";
import type { ClusterMember } from "../etcd/member.ts";
import type { Peer } from "../etcd/peer.ts";
import { type HighWaterMark, isLive, type StoredAgent, type Stray } from "./agents/agent.ts";
import type { HealthStatus } from "./health/status.ts";
import type { Inquiry } from "./recovery/inquiry.ts";
import type { Recovery } from "./recovery/recovery.ts";

// These shapes are stored as JSON: a field may be added as optional, and any other change needs a migration.

/** A node that may be stopped, and is not to be replaced meanwhile. */
export interface Drain {
  name: string;
  until: number;
  /** The run of etcd that was drained. */
  runId?: string | undefined;
  hasRestarted?: boolean;
}

/** The cluster's members as an agent last saw them. */
export interface Roster {
  members: ClusterMember[];
  raftIndex: number;
  at: number;
  /** When each learner was first reported, by id. */
  learnersSince?: Record<string, number>;
}

/** The newest snapshot that a member has seen in its store. */
export interface LastSnapshot {
  revision: number;
  /** By the clock of the node that took it, and by the service's. */
  at: number;
  takenAt: number;
  /** The node whose word it rests on. */
  seenBy: string;
}

/** What agents keep whole once a token has formed it. Values are never changed in place. */
export interface Cluster {
  /** By name. */
  agents: StoredAgent[];
  roster?: Roster | undefined;
  /** Whoever holds it may change the membership. */
  lease?: { holder: string; until: number } | undefined;
  /** Nodes that left, and must not rejoin unasked. */
  left: (Peer & { at: number; until?: number | undefined })[];
  /** Of the spare ones, the last raised comes last. */
  marks: HighWaterMark[];
  /** The lives that went back to older data. Each has had two logs, whose positions do not compare. An adoption can bring one back after a reset. */
  forkedLifeIds?: string[] | undefined;
  /** The members whose agents have a say in the flags of printed commands. */
  vouchedIds?: string[] | undefined;
  /** The zones whose last voter to go was not told to leave for good. They outlast the records of its agent. */
  lostZones?: string[] | undefined;
  drain?: Drain | undefined;
  strays: Stray[];
  inquiries: Inquiry[];
  recovery?: Recovery | undefined;
  lastSnapshot?: LastSnapshot | undefined;
  review?: Review | undefined;
  unchanged?: UnchangedWindow | undefined;
  /** An agent was heard, in this life or an earlier one. A lease, a drain or a leave does not count. */
  hadAgents?: true | undefined;
  /** Agents that compact by age have founded it, so no application counts on older history. A recovery keeps that. */
  limitsHistory?: boolean | undefined;
  /** The secret that its nodes share, by the hash of its agents' key. */
  secretId?: string | undefined;
  /** Random, from the first heartbeat on, and never shown. It signs the lineage that agents keep. */
  lineageKey?: string | undefined;
}

/** The two records that most rules of a cluster need. They are stored in one transaction. */
export interface TokenAndCluster {
  token: Token;
  cluster: Cluster;
}

/** The span in which repeated heartbeats bring no news. */
export interface UnchangedWindow {
  /** It changes with anything that an agent may act on. */
  stamp: string;
  /** When the cluster was stored. */
  from: number;
  until: number;
}

/** The cluster's health when it was last stored, for lists and counts. */
export interface Review {
  status: HealthStatus;
  /** When that can next change although no heartbeat comes. */
  dueAt: number | null;
  /** The members whose death is on the timeline. */
  deadIds: string[];
  /** The outage whose beginning is on the timeline, and whose end is not. */
  outage?: "quorum" | "silence" | undefined;
}

/** The cluster of a token that only serves discovery. It is never stored. */
export const noCluster: Cluster = { agents: [], left: [], marks: [], strays: [], inquiries: [] };

/** What is left of a cluster when its token starts over. */
export function startOver(cluster: Cluster): Cluster {
  const { limitsHistory, hadAgents, lineageKey, forkedLifeIds } = cluster;
  return cluster === noCluster
    ? cluster
    : { ...noCluster, limitsHistory, hadAgents, lineageKey, forkedLifeIds };
}

/** What the rules of a token need to know of its cluster. */
export function factsOf({ agents, roster }: Cluster, now: number): ClusterFacts {
  const members = roster?.members ?? [];
  return { isLive: agents.some((agent) => isLive(agent, now)), members, agents };
}

/** The nodes that have left, and whose marks have not lapsed. */
export function leftNodes({ left }: Cluster, now: number): Cluster["left"] {
  return left.filter(({ until }) => until === undefined || until > now);
}
