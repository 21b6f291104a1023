import type { Origin } from "../etcd/ids.ts";
import type { ClusterMember } from "../etcd/member.ts";
import type { Peer } from "../etcd/peer.ts";
import type { Position } from "../etcd/position.ts";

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
  /** The last heartbeat at which its etcd served, in touch with a quorum. */
  servingAt?: number | undefined;
  memberId?: string | undefined;
  /** Differs at each start of its etcd. */
  runId?: string | undefined;
  canJoin?: boolean | undefined;
  /** etcd's last fatal line, while it keeps crashing. */
  crash?: string | undefined;
}

/** How far a member's log had come, by its own agent's word. */
export interface HighWaterMark extends Position {
  memberId: string;
  /** The hash of the secret that it came with. A mark under any other is not that dir's. */
  owner: string;
}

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
}

/** What a token holds once it has had agents. */
export interface AgentState {
  agents: StoredAgent[];
  roster?: Roster;
  /** Whoever holds it may change the membership. */
  lease?: { holder: string; until: number };
  /** Nodes that left, and must not rejoin unasked. */
  left: (Peer & { at: number; until?: number | undefined })[];
  /** The last one raised comes last. */
  marks?: HighWaterMark[];
  drain?: Drain | undefined;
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
  extends Pick<
    StoredAgent,
    | keyof Peer
    | "clientUrls"
    | "activity"
    | "detail"
    | "deadAfter"
    | "memberId"
    | "runId"
    | "canJoin"
    | "crash"
  > {
  isRunning: boolean;
  isServing?: boolean | undefined;
  mark?: (Position & { secret: string }) | undefined;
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
  node?: string | undefined;
  ignoresDrain?: boolean | undefined;
}

/** The nodes that have left, and whose marks have not lapsed. */
export function leftNodes({ left }: AgentState, now: number): AgentState["left"] {
  return left.filter(({ until }) => until === undefined || until > now);
}
