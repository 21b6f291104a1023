import type { ClusterMember } from "../etcd/member.ts";
import type { Peer } from "../etcd/peer.ts";
import { type HighWaterMark, isLive, type StoredAgent, type Stray } from "./agents/agent.ts";
import type { HealthStatus } from "./health/status.ts";

// `AgentState` and its parts are stored with the token, and so belong to the database format.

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

/** What a token holds once it has had agents. */
export interface Cluster {
  agents: StoredAgent[];
  roster?: Roster;
  /** Whoever holds it may change the membership. */
  lease?: { holder: string; until: number };
  /** Nodes that left, and must not rejoin unasked. */
  left: (Peer & { at: number; until?: number | undefined })[];
  /** Of the spare ones, the last raised comes last. */
  marks?: HighWaterMark[];
  drain?: Drain | undefined;
  strays?: Stray[];
  review?: Review;
  quiet?: Quiet;
}

/** The span in which repeated heartbeats bring no news. */
export interface Quiet {
  /** It changes with anything that an agent may act on. */
  stamp: string;
  /** When the token was stored. */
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
}

/** The state of a token that has had no agents. */
export const noCluster: Cluster = { agents: [], left: [] };

/** Whether any agent's heartbeats are still coming. */
export function hasLiveAgents(crew: Cluster | undefined, now: number): boolean {
  return crew?.agents.some((agent) => isLive(agent, now)) ?? false;
}

/** The nodes that have left, and whose marks have not lapsed. */
export function leftNodes({ left }: Cluster, now: number): Cluster["left"] {
  return left.filter(({ until }) => until === undefined || until > now);
}
