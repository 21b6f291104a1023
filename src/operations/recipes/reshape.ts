import { corruptMembers, type Seat, seatsOf, workingVoters } from "../../etcd/cluster.ts";
import type { LiveCluster } from "../../etcd/live/clusters.ts";
import { type ClusterMember, type EtcdNode, hasStarted, namesOf } from "../../etcd/member.ts";
import { sameUrls, sharesUrl } from "../../etcd/peer.ts";
import { type Operation, Unplannable } from "../operation.ts";
import { clearAlarms } from "./alarms.ts";
import { checkMachine, emptyNode, joinNode, removeMember, seatOf, without } from "./members.ts";

/** A change of members. */
export interface MemberChanges {
  /** Members that go before any node is added, in this order. */
  first: readonly ClusterMember[];
  /** One that is at a learner's peer URL takes up that learner's join. */
  added: readonly EtcdNode[];
  last: readonly ClusterMember[];
}

/** A recipe's operations, and the members that they leave. */
export interface Reshaped {
  operations: Operation[];
  seats: Seat[];
}

/** Changes the members, one at a time. It refuses if any step would be unsafe. */
export function reshape(cluster: LiveCluster, { first, added, last }: MemberChanges): Reshaped {
  const isLeaving = ({ id }: ClusterMember): boolean =>
    [...first, ...last].some((member) => member.id === id);
  const corrupt = corruptMembers(cluster);
  if (corrupt.some(({ id }) => !first.some((member) => member.id === id)) && added.length > 0)
    throw new Unplannable(
      `etcd has found ${namesOf(corrupt)} corrupt, and a new member could copy that data: use \`muster plan replace\` on it first`,
    );
  let seats = seatsOf(cluster);
  const remove = (member: ClusterMember): Operation[] => {
    const heirsFirst = seats.toSorted((a, b) => Number(isLeaving(a)) - Number(isLeaving(b)));
    seats = without(seats, member);
    const returns = added.some(({ peerUrls }) => sameUrls(peerUrls, member.peerUrls));
    // A member that never started has no name to find its unit by, and nothing to stop.
    const retire: Operation[] =
      returns || !member.name ? [] : [{ kind: "stop", node: member, forGood: true }];
    return [...removeMember(heirsFirst, member), ...retire];
  };
  const add = (node: EtcdNode): Operation[] => {
    const begun = seats.find((seat) => seat.isLearner && sameUrls(seat.peerUrls, node.peerUrls));
    const others = without(seats, begun);
    seats = [...others, seatOf(node)];
    const join = joinNode(others, node);
    if (begun?.isUp) return join.filter(({ kind }) => kind !== "addLearner" && kind !== "start");
    if (begun && hasStarted(begun))
      throw new Unplannable(
        `the learner ${begun.name} has run and is down: start it, or use \`muster plan replace\``,
      );
    return [...emptyNode(node), ...join];
  };
  const isListed = (node: EtcdNode): boolean =>
    cluster.members.some((member) => member.name === node.name || sharesUrl(member, node));
  const operations: Operation[] = [
    ...added.map((node) => checkMachine(node, isListed(node) ? [] : ["vacant"])),
    ...first.flatMap(remove),
    ...added.flatMap(add),
    ...last.flatMap(remove),
  ];
  const via = workingVoters(seats);
  if (corrupt.length > 0 && corrupt.every(isLeaving))
    operations.push(...clearAlarms(["CORRUPT"], via));
  return { operations: [...operations, { kind: "checkWhole", members: seats, via }], seats };
}
