import { membersOf } from "../../discovery/members.ts";
import { silentSince } from "../../discovery/stalls.ts";
import { memberEntries } from "../../discovery/token.ts";
import { votersOf } from "../../etcd/cluster.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { asMember } from "../../etcd/member.ts";
import { indexPeers } from "../../etcd/peer.ts";
import {
  hasSignedOff,
  isHeard,
  lateAfter,
  type SnapshotStatus,
  type StoredAgent,
} from "../agents/agent.ts";
import { activeDrain } from "../agents/drain.ts";
import { type Cluster, leftNodes, noCluster, type TokenAndCluster } from "../cluster.ts";
import { findAgentProblems } from "./agent-problems.ts";
import { findClusterProblems } from "./cluster-problems.ts";
import { lastSnapshotOf } from "./last-snapshot.ts";
import { findMemberProblems, stuckTime } from "./member-problems.ts";
import { type HealthClock, isWorking, judgeMembers } from "./members.ts";
import { clusterSettings, flagsOf } from "./node-flags.ts";
import { findNotices } from "./notices.ts";
import { findProbedProblems } from "./probed-problems.ts";
import { everyProblemCode, type Notice, type Problem, type Situation } from "./problems.ts";
import { hasNeverServed } from "./starting.ts";
import type { HealthStatus } from "./status.ts";

/** How a cluster stands. */
export interface Health extends Pick<Situation, "members" | "standbys"> {
  status: HealthStatus;
  /** Founders are coming up, and nothing is wrong so far. */
  isStarting: boolean;
  voters: number;
  votersUp: number;
  problems: Problem[];
  notices: Notice[];
  /** What a new node needs after its URL. */
  nodeFlags: string[];
  snapshot: SnapshotStatus["last"];
  /** The name of the node that is drained. */
  drained: string | undefined;
  judgedAt: number;
}

function statusOf({ members, probed }: Situation, problems: readonly Problem[]): HealthStatus {
  if (problems.some(({ code }) => code === "no-quorum" || code === "alarm")) return "down";
  // Probes that reach no working voter, and prove no loss, leave open whether it takes writes.
  if (probed && !votersOf(members).some(isWorking)) return "unknown";
  if (problems.length > 0) return "degraded";
  return members.length > 0 && members.every(isWorking) ? "healthy" : "unknown";
}

/** The one judgement of a cluster's health, by heartbeats or by probes. Every page, command and metric shows this. */
export function judgeSituation(situation: Situation): Health {
  const { members, standbys, cluster, now } = situation;
  const problems = [findProbedProblems, findClusterProblems, findMemberProblems, findAgentProblems]
    .flatMap((find) => find(situation))
    .sort((a, b) => everyProblemCode.indexOf(a.code) - everyProblemCode.indexOf(b.code));
  const voters = votersOf(members);
  const last = lastSnapshotOf(cluster);
  return {
    status: statusOf(situation, problems),
    isStarting:
      voters.some(({ state }) => state === "starting") &&
      problems.every(({ code }) => code === "recovering" || code === "below-size"),
    voters: voters.length,
    votersUp: voters.filter(isWorking).length,
    problems,
    notices: findNotices(situation),
    nodeFlags: flagsOf(clusterSettings(members)),
    snapshot: last && { revision: last.revision, at: Math.min(last.takenAt, now) },
    drained: activeDrain(cluster, now)?.name,
    judgedAt: now,
    members,
    standbys,
  };
}

/** A token's present members: the agents' roster, or else its own list. */
export function presentMembers({ token, cluster }: TokenAndCluster): ClusterMember[] {
  return cluster.roster?.members ?? membersOf(memberEntries(token)).map(asMember);
}

/** Judges a token's cluster by its agents' heartbeats. Only a complete token stands for one. */
export function healthOf(records: TokenAndCluster, clock: HealthClock): Health {
  const { now } = clock;
  const { token, cluster } = records;
  const { founding, tombstone, size, targetSize = size } = token;
  if (!founding || tombstone)
    return judgeSituation({ members: [], standbys: [], cluster: noCluster, targetSize, now });
  const members = judgeMembers(presentMembers(records), cluster, founding, clock);
  const findLeft = indexPeers(leftNodes(cluster, now));
  const ofMembers = new Set(members.flatMap(({ agents }) => agents));
  const standbys = cluster.agents.filter(
    (agent) =>
      isHeard(agent, now) && !hasSignedOff(agent) && !ofMembers.has(agent) && !findLeft(agent),
  );
  return judgeSituation({
    members,
    standbys,
    cluster,
    targetSize,
    now,
    hasNeverServed: hasNeverServed(cluster, founding),
  });
}

/** The next time at which a health can change although no heartbeat comes. The store tells when pulses stop. */
export function nextChange(
  { members }: Health,
  cluster: Cluster,
  clock: HealthClock,
): number | null {
  const { now } = clock;
  const living = members.filter(({ state }) => state !== "dead");
  const heard = cluster.agents.filter((agent) => isHeard(agent, now));
  const isKeptAlive = (agent: StoredAgent | undefined): boolean =>
    agent?.repeat?.isRunning === true && isHeard(agent, now);
  const withoutPulses = [...heard.filter(({ repeat }) => !repeat), ...cluster.strays];
  const times = [
    ...withoutPulses.map((agent) => agent.seenAt + lateAfter(agent)),
    ...living.flatMap(({ agent }) =>
      agent && !isHeard(agent, now) ? silentSince(agent.seenAt, clock) + lateAfter(agent) : [],
    ),
    ...living.flatMap(({ agent, deadAt }) => (isKeptAlive(agent) ? [] : (deadAt ?? []))),
    ...living.flatMap(({ startBy }) => startBy ?? []),
    ...heard.flatMap(({ certificate }) => certificate?.warnAt ?? []),
    ...members.flatMap((member) => stuckTime(member, cluster) ?? []),
  ].filter((time) => time > now);
  return times.length > 0 ? Math.ceil(Math.min(...times)) : null;
}
