import type { Origin } from "../etcd/ids.ts";
import type { ClusterMember } from "../etcd/member.ts";
import type { Peer } from "../etcd/peer.ts";

// `AgentState` and its parts are stored with the token, and so belong to the database format.

/** A `muster run` process, as of its last heartbeat. */
export interface StoredAgent extends Peer {
  clientUrls: string[];
  /** Its last decision, and the reason. */
  activity: string;
  detail: string;
  seenAt: number;
  /** The last heartbeat at which its etcd was running. */
  runningAt: number | null;
  deadAfter: number;
}

/** The cluster's members as an agent last saw them. */
export interface Roster {
  members: ClusterMember[];
  raftIndex: number;
  at: number;
}

/** What a token holds once it has had agents. */
export interface AgentState {
  agents: StoredAgent[];
  roster?: Roster;
  /** Whoever holds it may change the membership. */
  lease?: { holder: string; until: number };
  /** Nodes that left, and must not rejoin unasked. */
  left: (Peer & { at: number })[];
}

/** The state of a token that has had no agents. */
export const noAgents: AgentState = { agents: [], left: [] };

/** Whether an agent's heartbeats are still coming. */
export function isLive({ seenAt, deadAfter }: StoredAgent, now: number): boolean {
  return now - seenAt < deadAfter;
}

/** Whether any agent's heartbeats are still coming. */
export function hasLiveAgents(crew: AgentState | undefined, now: number): boolean {
  return crew?.agents.some((agent) => isLive(agent, now)) ?? false;
}

/** A live cluster, as someone who reached its leader reports it. */
export interface ClusterReport {
  clusterId: string;
  members: ClusterMember[];
  raftIndex: number;
}

/** What an agent sends at every turn. `heartbeatSchema` describes each field. */
export interface Heartbeat
  extends Pick<StoredAgent, keyof Peer | "clientUrls" | "activity" | "detail" | "deadAfter"> {
  isRunning: boolean;
  life?: number | undefined;
  lifeId?: string | undefined;
  origin?: Origin | undefined;
  clusterId?: string | undefined;
  cluster?: ClusterReport | undefined;
  register?: string | undefined;
}

/** Taking or renewing the lease, or with no duration giving it up. */
export interface LeaseRequest {
  holder: string;
  duration: number;
}
