import type { ClusterMember } from "../etcd/member.ts";
import type { Peer } from "../etcd/peer.ts";

// These shapes are stored with the token, and so are part of the database format.

/** A `muster run` process, as of its last heartbeat. */
export interface Agent extends Peer {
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
export interface Crew {
  agents: Agent[];
  roster?: Roster;
  /** Whoever holds it may change the membership. */
  lease?: { holder: string; until: number };
  /** Nodes that left, and must not rejoin unasked. */
  left: (Peer & { at: number })[];
}

/** A crew of nobody. */
export const emptyCrew: Crew = { agents: [], left: [] };

/** Whether an agent's heartbeats are still coming. */
export function isLive({ seenAt, deadAfter }: Agent, now: number): boolean {
  return now - seenAt < deadAfter;
}

/** Whether any agent's heartbeats are still coming. */
export function hasLiveAgents(crew: Crew | undefined, now: number): boolean {
  return crew?.agents.some((agent) => isLive(agent, now)) ?? false;
}
