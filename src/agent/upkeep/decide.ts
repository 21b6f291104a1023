import { adviseLargerQuota, isAllButFull } from "../../etcd/alarms.ts";
import { seatsOf, votersOf, whyNotAllServe } from "../../etcd/cluster.ts";
import { type LiveCluster, type LiveNode, nameOfNode } from "../../etcd/live/clusters.ts";
import { mayDefragmentLive } from "../../etcd/version-rules.ts";
import { formatBytes } from "../../text/bytes.ts";
import { type Decision, governingView, type RunningFacts, type SpaceFacts } from "../facts.ts";
import { isWasteful, makesRoom, sizesIn } from "./waste.ts";

/** A step of upkeep, or what keeps the agent from one. */
export type Upkeep = Decision | { obstacle: string | undefined; awaitsTurn?: true };

// How long a member waits for each that is before it, whose agent may be gone or of an older version.
const patience = { inAlarm: 10_000, least: 30_000 };

/** For NOSPACE. An agent at rest probes no others, so their time counts only from the alarm. */
function isLongGone(memberId: string, { failingFor, node }: RunningFacts): boolean {
  return (failingFor.get(memberId) ?? 0) >= Math.min(node.deadAfter, patience.least);
}

/** Followers go by their ids, and the leader last. */
function comesBefore(a: LiveNode, b: LiveNode, { leaderId }: LiveCluster): boolean {
  return a.memberId !== leaderId && (b.memberId === leaderId || a.memberId < b.memberId);
}

function whyNotNow(
  facts: RunningFacts,
  cluster: LiveCluster,
  own: LiveNode,
  { hasAlarm, dueFor = 0 }: SpaceFacts,
): string | undefined {
  const view = governingView(facts, cluster.clusterId);
  // A cluster that takes no writes has less to lose, and waits for no service, store or dead member.
  if (!view && !hasAlarm) return "the service gives no turns";
  if (view?.drain) return `${view.drain.name} is drained`;
  // Defragmenting waits for the stream's end, and blocks the member meanwhile.
  if (facts.isTakingSnapshot && !hasAlarm) return "it is taking a snapshot";
  const seats = seatsOf(cluster)
    .filter(({ id }) => !(hasAlarm && isLongGone(id, facts)))
    .map((seat) => ({ ...seat, isUp: seat.isUp && !facts.failingFor.has(seat.id) }));
  const unwell = whyNotAllServe(seats);
  if (unwell) return unwell;
  if (view && !hasAlarm && votersOf(cluster.members).length < view.targetSize)
    return "the cluster is below its size";
  const ahead = cluster.nodes.filter((other) => {
    const sizes = sizesIn(other, facts.node.dbQuota);
    return (
      comesBefore(other, own, cluster) && (hasAlarm ? makesRoom(sizes, true) : isWasteful(sizes))
    );
  });
  const each = hasAlarm ? patience.inAlarm : Math.max(facts.node.deadAfter, patience.least);
  return ahead[0] && dueFor < ahead.length * each
    ? `${nameOfNode(ahead[0], cluster)} goes first`
    : undefined;
}

/** Each agent clears its own member's alarm, as only it knows that quota, and those of members that have gone. */
function decideOnAlarm(
  facts: RunningFacts,
  cluster: LiveCluster,
  own: LiveNode,
  space: SpaceFacts,
): Upkeep {
  const { dbSize, quota } = sizesIn(own, facts.node.dbQuota);
  if (isAllButFull(dbSize, quota))
    return {
      obstacle: space.hasNoHistory
        ? `the live keys alone take ${formatBytes(dbSize)} of a quota of ${formatBytes(quota)}. ${adviseLargerQuota(dbSize)}, or delete keys`
        : space.failure,
    };
  const alarms = own.alarms.filter(
    ({ memberId }) =>
      memberId === own.memberId ||
      isLongGone(memberId, facts) ||
      !cluster.members.some(({ id }) => id === memberId),
  );
  const reason = `NOSPACE is raised, and its db of ${formatBytes(dbSize)} has room`;
  return alarms.length > 0 ? { kind: "disarm", alarms, reason } : { obstacle: undefined };
}

/** What a serving member's db needs. Under a CORRUPT alarm every db stays as it is, for the doctor. */
export function decideOnUpkeep(facts: RunningFacts, cluster: LiveCluster): Upkeep {
  const { space, memberId } = facts;
  const own = cluster.nodes.find((each) => each.memberId === memberId);
  if (!space || !own || own.isLearner || own.alarms.some(({ kind }) => kind === "CORRUPT"))
    return { obstacle: undefined };
  if (space.dueFor === undefined)
    return space.hasAlarm ? decideOnAlarm(facts, cluster, own, space) : { obstacle: space.failure };
  const why = whyNotNow(facts, cluster, own, space);
  if (why) return { obstacle: `it waits to defragment, as ${why}`, awaitsTurn: true };
  return {
    kind: "defragment",
    stopsEtcd: !mayDefragmentLive(own.version, votersOf(cluster.members).length),
    reason: "it defragments its db, and serves again when that is done",
  };
}
