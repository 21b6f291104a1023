import type { AgentView } from "../../api/token-view.ts";
import { bySpread } from "../../cluster/agents/zones.ts";
import { seatsOf, votersOf, workingVoters } from "../../etcd/cluster.ts";
import type { LiveCluster } from "../../etcd/live/clusters.ts";
import { type ClusterMember, hasStarted } from "../../etcd/member.ts";
import { type Peer, sharesUrl } from "../../etcd/peer.ts";
import { execute } from "../execute.ts";
import { keepTrying } from "../keep-trying.ts";
import { type ClusterOperation, refuseIf } from "../operation.ts";
import { findMember, removeMember, without } from "../recipes/members.ts";
import { ClusterSession, type ClusterTarget, findNamed, type Look } from "./cluster-session.ts";
import { readyStandbys, stayingVoters, stayingZones } from "./standbys.ts";

/** Who leaves which cluster. Times are in milliseconds. */
export interface LeaveOptions extends ClusterTarget {
  /** The member's name or id. */
  name: string;
  dryRun: boolean;
  /** How long a standby may take to join first. */
  wait: number;
  /** When the mark lapses; never, if it is not given. */
  duration?: number | undefined;
  /** How long the removal itself is tried. */
  patience?: number;
  onWait?(reason: string): void;
}

/** What leaving takes. */
export interface Departure {
  /** Null if it is no member, or no longer one. */
  member: ClusterMember | null;
  /** Who takes over, if it is the leader. */
  newLeader: ClusterMember | null;
  remaining: ClusterMember[];
}

/** A departure, with the standby that joined first if one did. */
export interface Departed extends Departure {
  successor: string | null;
  warnings: string[];
}

/** Plans a removal, or refuses one that is not safe. */
export function planDeparture(
  cluster: LiveCluster,
  name: string,
): Departure & { operations: ClusterOperation[] } {
  const member = findMember(cluster.members, name) ?? null;
  const remaining = cluster.members.filter((each) => each !== member);
  const operations = member ? removeMember(seatsOf(cluster), member) : [];
  const heir = member?.id === cluster.leaderId ? operations[0]?.via[0] : undefined;
  return {
    member,
    newLeader: remaining.find((each) => heir && sharesUrl(each, heir)) ?? null,
    remaining,
    operations,
  };
}

/** The standby that would take a member's place. */
function findSuccessor({ view, cluster }: Look, { id }: ClusterMember): AgentView | undefined {
  if (!view) return undefined;
  const rest = cluster.members.filter((member) => member.id !== id);
  return bySpread(readyStandbys(view, cluster.members), stayingZones(view, rest))[0];
}

function isNew({ id }: ClusterMember, first: Look): boolean {
  return !first.cluster.members.some((member) => member.id === id);
}

/** Whether the cluster would be below its size without this member, and somebody is on the way. */
function isSuccessorComing(look: Look, member: ClusterMember, first: Look): boolean {
  const { view, cluster } = look;
  const seats = without(seatsOf(cluster), member);
  if (!view || workingVoters(stayingVoters(seats, view)).length >= view.targetSize) return false;
  return (
    findSuccessor(look, member) !== undefined ||
    seats.some((seat) => seat.isLearner || !hasStarted(seat) || (!seat.isUp && isNew(seat, first)))
  );
}

function warningsOf({ view }: Look, remaining: readonly ClusterMember[]): string[] {
  const count = votersOf(remaining).length;
  return view && count < view.targetSize
    ? [
        `this leaves the cluster below its size, with ${count} of ${view.targetSize} voters. Start a standby, or use \`muster token resize\``,
      ]
    : [];
}

/** Removes a member: after a ready standby has joined, under the lease, leadership first, and marked so that its agent stays away. */
export async function leave(options: LeaveOptions): Promise<Departed> {
  const { name, access, duration, wait, patience = 60_000 } = options;
  const session = new ClusterSession("leave", options);
  const first = await session.firstLook();
  const member = findNamed(first, name);
  const label = member?.name || name;
  // etcd adds nobody while a voter is down.
  const mayGrow =
    member && !member.isLearner && votersOf(seatsOf(first.cluster)).every(({ isUp }) => isUp);
  const awaitsSuccessor = mayGrow && isSuccessorComing(first, member, first);
  const successor = (awaitsSuccessor && findSuccessor(first, member)?.name) || null;
  const plan = (look: Look): Departed & { operations: ClusterOperation[] } => {
    const departure = planDeparture(look.cluster, member?.id ?? name);
    const warnings = member && !member.isLearner ? warningsOf(look, departure.remaining) : [];
    return { ...departure, member: member ?? null, successor, warnings };
  };
  const drained = first.view?.drain?.name;
  refuseIf(
    drained && drained !== label
      ? `${drained} is drained: wait until it is back, or use \`muster drain --undo\``
      : undefined,
  );
  if (options.dryRun && awaitsSuccessor) {
    const remaining = first.cluster.members.filter((each) => each !== member);
    return { member, newLeader: null, remaining, successor, warnings: [] };
  }
  // A look without the lease can catch another removal halfway, so it only guards a drain.
  if (!awaitsSuccessor && (options.dryRun || drained)) {
    const { operations, ...departed } = plan(first);
    if (options.dryRun) return departed;
  }

  // A standby of the same name at another address is the member's successor.
  const marks: Peer[] = member
    ? [{ ...member, name: label }]
    : (first.view?.agents.filter((agent) => agent.name === name) ?? []);
  const mark = async (lapse: number | undefined): Promise<void> => {
    for (const peer of marks) await session.token?.markLeft(peer, lapse);
  };
  try {
    // It will not be back, and its drain would hold back its successor.
    if (drained) await session.token?.drain(drained, 0);
    if (awaitsSuccessor) {
      options.onWait?.(`${successor ?? "a standby"} is joining first`);
      // Standbys do not count a marked member, and so one joins. If this command dies, the mark lapses.
      await mark(Math.min(wait + patience, 2 ** 31));
      await keepTrying(wait, async () => {
        if (isSuccessorComing(await session.look(), member, first))
          throw new Error("no standby has joined");
      }).catch(() => {});
    }
    let newLeader: ClusterMember | null = null;
    return await keepTrying(patience, () =>
      session.underLease(label, async (look, renew) => {
        // A refusal is final, so a successor that has yet to answer as a voter must not cause one.
        if (
          seatsOf(look.cluster).some((seat) => isNew(seat, first) && !seat.isLearner && !seat.isUp)
        )
          throw new Error("a member that has just joined does not answer yet");
        const { operations, ...departed } = plan(look);
        newLeader ??= departed.newLeader;
        await renew();
        // Before the removal, or its agent could come straight back.
        await mark(duration);
        await execute(operations, access);
        const joined = departed.remaining.find((each) => isNew(each, first));
        return { ...departed, newLeader, successor: joined?.name || null };
      }),
    );
  } catch (error) {
    if (member) await session.token?.allowBack(label).catch(() => {});
    throw error;
  }
}
