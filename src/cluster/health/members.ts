import { clockTolerance } from "../../discovery/policy.ts";
import { type Hearing, silentSince } from "../../discovery/stalls.ts";
import { unstartedVoters } from "../../etcd/cluster.ts";
import { type ClusterMember, labelOf } from "../../etcd/member.ts";
import { sharesUrl } from "../../etcd/peer.ts";
import {
  agentsByMember,
  isHeard,
  lateAfter,
  type StoredAgent,
  type Vitals,
} from "../agents/agent.ts";
import type { Cluster } from "../cluster.ts";
import { type Founded, startDeadline } from "./starting.ts";

/** How a member stands. It is `unknown` without an agent that etcd answers, and while the service itself has only just come back. */
export const memberStates = [
  "up",
  "starting",
  "late",
  "dead",
  "crash-looping",
  "no-leader",
  "unknown",
] as const;
export type MemberState = (typeof memberStates)[number];

/** The times that health depends on. */
export type HealthClock = Hearing;

/** A member, with the agent that speaks for it. */
export interface JudgedMember extends ClusterMember {
  agent: StoredAgent | undefined;
  /** Every agent that has reported for it. */
  agents: StoredAgent[];
  state: MemberState;
  /** While it does not serve: its agent, if that reports from another address than the cluster has. */
  moved?: StoredAgent | undefined;
  /** The last that its etcd said of itself. */
  vitals?: Vitals | undefined;
  /** When its etcd last ran. */
  lastSignAt?: number | null;
  /** By probes: why it would not serve, and the command to run then. */
  absence?: { cause: string; advice: { next: string; note: string } };
  /** When it will count as dead, unless its etcd runs before. */
  deadAt?: number;
  /** While it is `starting`: when it must serve. */
  startBy?: number | undefined;
}

/** A founder or a standby may have waited for long, and owed no sign of life before it was a member. */
function deathTime(agent: StoredAgent, memberSince: number, clock: HealthClock): number {
  const lastSign = agent.runningAt ?? agent.firstSeenAt ?? agent.seenAt;
  // A founding keeps its date, which may be from a clock that was ahead.
  const joinedAt = memberSince > clock.now + clockTolerance ? 0 : memberSince;
  return silentSince(Math.max(lastSign, joinedAt), clock) + agent.deadAfter;
}

/** Of a member's agents, as after a move or with a copy of its dir, the one whose word counts. */
function findAgent(
  member: ClusterMember,
  agents: readonly StoredAgent[],
  now: number,
): StoredAgent | undefined {
  const runsHere = (agent: StoredAgent): number =>
    Number(isHeard(agent, now) && agent.runningAt === agent.seenAt && sharesUrl(agent, member));
  return agents.toSorted(
    (a, b) =>
      runsHere(b) - runsHere(a) || (b.runningAt ?? 0) - (a.runningAt ?? 0) || b.seenAt - a.seenAt,
  )[0];
}

/** Whether a member does not serve only because its agent defragments it. */
export function isDefragmenting(agent: StoredAgent | undefined, now: number): boolean {
  return agent?.activity === "defragment" && !agent.isServing && isHeard(agent, now);
}

function stateOf(
  agent: StoredAgent,
  { isOverdue, isNew }: { isOverdue: boolean; isNew: boolean },
  clock: HealthClock,
): MemberState {
  const { now } = clock;
  const heard = isHeard(agent, now);
  if (heard && agent.crash !== undefined) return "crash-looping";
  if (isDefragmenting(agent, now)) return "late";
  const runs = heard && agent.runningAt === agent.seenAt;
  if (runs && agent.isServing) return "up";
  if (runs && agent.denial) return "unknown";
  if (heard && isNew) return "starting";
  if (runs) return "no-leader";
  if (isOverdue) return "dead";
  return heard || now - silentSince(agent.seenAt, clock) >= lateAfter(agent) ? "late" : "unknown";
}

/** Judges each member by its agent's heartbeats. */
export function judgeMembers(
  members: readonly ClusterMember[],
  cluster: Cluster,
  founding: Founded,
  clock: HealthClock,
): JudgedMember[] {
  const { agents: all, review, roster } = cluster;
  const unstarted = new Set(unstartedVoters(members));
  const deadIds = new Set(review?.deadIds);
  const reporters = agentsByMember(members, all);
  return members.map((member, place) => {
    const agents = reporters[place] ?? [];
    const agent = findAgent(member, agents, clock.now);
    if (!agent)
      return { ...member, agent, agents, state: unstarted.has(member) ? "dead" : "unknown" };
    const deadAt = deathTime(agent, roster?.learnersSince?.[member.id] ?? founding.at, clock);
    const isOverdue = deadIds.has(member.id) || clock.now >= deadAt;
    const { vitals, runningAt: lastSignAt } = agent;
    const startBy = deadIds.has(member.id)
      ? undefined
      : startDeadline(member.id, agent, cluster, founding, clock);
    const state = stateOf(agent, { isOverdue, isNew: startBy !== undefined }, clock);
    const heard = agents.filter((each) => isHeard(each, clock.now));
    const moved =
      state === "up"
        ? undefined
        : heard.find(
            (each) => !sharesUrl(each, member) && (each === agent || !isHeard(agent, clock.now)),
          );
    return { ...member, agent, agents, state, moved, vitals, lastSignAt, deadAt, startBy };
  });
}

/** What a member is called. One that has not started has no name in etcd yet. */
export function nameOf(member: JudgedMember): string {
  return member.name || member.agent?.name || labelOf(member);
}

/** Whether a member takes clients' requests, as far as is known. */
export function isWorking({ state, agent }: JudgedMember): boolean {
  return state === "up" || (state === "crash-looping" && agent !== undefined && agent.isServing);
}
