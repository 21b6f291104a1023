import type { NodeReport, Step } from "../../api/diagnosis.ts";
import { isRotatedAway } from "../../api/present-members.ts";
import type { Reason } from "../../api/verdicts.ts";
import { whyNoRoom } from "../../cluster/health/space.ts";
import { corruptMembers, type Seat, seatsOf, workingVoters } from "../../etcd/cluster.ts";
import { isDefaultCluster } from "../../etcd/data-dir/restores.ts";
import { type EtcdNode, labelOf } from "../../etcd/member.ts";
import { sharesUrl } from "../../etcd/peer.ts";
import { isLocalOnly } from "../../etcd/urls.ts";
import { type Operation, refuseIf } from "../../operations/operation.ts";
import { clearAlarms } from "../../operations/recipes/alarms.ts";
import { isAwaiting, rejoinNode, takeSeat, without } from "../../operations/recipes/members.ts";
import { musterAt } from "../../operations/shell/etcdctl.ts";
import { type Case, isOwnCluster, wantsUser } from "../evidence.ts";
import { seatAtAddress } from "../judge/listed-peers.ts";
import { traceCluster } from "../judge/relation.ts";
import { hostSeenIn } from "./host.ts";
import { nodeOf, siteOf, step, stepsOf } from "./site.ts";

/** A reason in plain words, and what to do about it. */
export type Advice = Pick<NodeReport, "explanation"> &
  Partial<Pick<NodeReport, "steps" | "alternatives">>;

/** For each reason, its advice or a bare explanation. */
export type Advisers = Partial<Record<Reason, (context: Case) => Advice | string>>;

/** The node's cluster, for a sentence. */
export function clusterOf({ subject, evidence }: Case): string {
  return traceCluster(subject.clusterId, evidence.token?.view);
}

/** The members of the cluster that the node was judged against. */
export function seatsIn({ cluster, evidence }: Case): Seat[] {
  return cluster ? seatsOf(cluster, evidence.survey?.probes) : [];
}

/** The member that the node was in the cluster that it is to join, or that has its place there. */
export function seatToReplace(context: Case): Seat | undefined {
  const { subject } = context;
  const seats = seatsIn(context);
  const node = nodeOf(context);
  return (
    seats.find((seat) => seat.id === subject.memberId && isOwnCluster(context)) ??
    seats.find((seat) => sharesUrl(seat, node)) ??
    seatAtAddress(subject, seats) ??
    seats.find((seat) => seat.name === node.name && !seat.isUp && !seat.isListening)
  );
}

/** Loopback leads each machine to itself, so a member there and one elsewhere never meet. */
function whyOutOfReach(node: EtcdNode, seats: readonly Seat[], context: Case): string | undefined {
  const isLocal = ({ peerUrls }: EtcdNode): boolean => peerUrls.every(isLocalOnly);
  const isKnown = node.peerUrls.length > 0;
  // etcd's default URL is one that nobody chose, so it must be seen to lead to that cluster.
  const isMet = context.evidence.survey?.probes.some(
    ({ url, clusterId }) =>
      url === seats[0]?.peerUrls[0] && clusterId === context.cluster?.clusterId,
  );
  const stranded = isDefaultCluster(seats) && !(isKnown && isMet) ? seats[0] : undefined;
  const other =
    stranded ?? workingVoters(seats).find((seat) => isKnown && isLocal(seat) !== isLocal(node));
  if (!other) return undefined;
  return isLocal(node) && !stranded
    ? `this node's peer URL is ${node.peerUrls}, which the others cannot reach. Set initial-advertise-peer-urls and listen-peer-urls, and let the doctor see those settings`
    : `${labelOf(other)} has the peer URL ${other.peerUrls}, which this node cannot reach. Give it a real one: \`muster doctor\` on that machine prints how`;
}

/** An agent joins by its token, so one from before a rotation needs the new URL. */
function onPresentToken(operation: Operation, context: Case): Operation {
  const { url, view } = context.evidence.token ?? {};
  const needsUrl =
    view && isRotatedAway(view, context.subject.clusterId) && hostSeenIn(context).hasAgent;
  return operation.kind === "start" && url && needsUrl
    ? { ...operation, how: { kind: "discover", discovery: { url } } }
    : operation;
}

/** Adds the node to a running cluster with an empty dir, in place of whatever member it was before. */
export function rejoinSteps(context: Case, hasData: boolean): Step[] {
  const { subject, cluster } = context;
  const seats = seatsIn(context);
  const steps = stepsOf(context, (node) => {
    refuseIf(whyOutOfReach(node, seats, context));
    const earlier = seatToReplace(context);
    const corruptIds = cluster && corruptMembers(cluster).map(({ id }) => id);
    const isLastCorrupt = corruptIds?.length === 1 && corruptIds[0] === earlier?.id;
    const isAwaited = earlier && earlier.id !== subject.memberId && isAwaiting(earlier, node);
    return [
      ...(isAwaited
        ? takeSeat(seats, earlier, node, hasData)
        : rejoinNode(seats, earlier, node, hasData)),
      ...(isLastCorrupt ? clearAlarms(["CORRUPT"], workingVoters(without(seats, earlier))) : []),
    ].map((operation) => onPresentToken(operation, context));
  });
  if (cluster || hostSeenIn(context).hasAgent) return steps;
  if (wantsUser(context.evidence))
    return [step("Its cluster has auth on. Run this again with --user, which the steps need.")];
  return [
    step(
      "Set ENDPOINTS to a running member's client URL, and go on only if this works. If it lists the node, remove that with `muster member remove ID`.",
      musterAt(siteOf(context), ["member", "list"], []),
    ),
    ...steps,
  ];
}

/** Starts the node with the settings that it has. */
export function startAsItIs(node: EtcdNode): Operation {
  return { kind: "start", node, how: { kind: "join", members: [] }, keepsData: true };
}

/** A backup first, and then what would settle the doubt. */
export function preserveSteps(context: Case, ...next: Step[]): Step[] {
  const stop =
    "A copy is only whole if etcd is stopped. Stop it for the backup, one member at a time.";
  return [
    ...(context.subject.running === false ? [] : [step(stop)]),
    ...stepsOf(context, (node) => [{ kind: "backUp", node }]),
    ...next,
  ];
}

/** Frees space on every member, the leader last. The steps are the same for all, and are run once. */
export function freeSpaceSteps(context: Case): Step[] {
  const voters = context.cluster ? workingVoters(seatsOf(context.cluster)) : [];
  const steps = stepsOf(context, () => clearAlarms(["NOSPACE"], voters.toReversed()));
  const noRoom = context.cluster && whyNoRoom(context.cluster);
  if (!noRoom) return steps;
  const { isCertain, sizes, fix } = noRoom;
  if (isCertain) {
    const text = `${sizes}, and the live keys alone fill it, so the alarm would return at the next write. ${fix}, or delete keys. Then go on.`;
    return [step(text), ...steps];
  }
  const text = `${sizes}. If it is no smaller by now, the live keys do not fit, and the alarm would return at the next write. ${fix} in that case.`;
  return steps.toSpliced(-1, 0, step(text));
}
