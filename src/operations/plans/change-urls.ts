import { explainQuorum, seatsOf, votersOf, workingVoters } from "../../etcd/cluster.ts";
import type { LiveCluster } from "../../etcd/live/clusters.ts";
import { type ClusterMember, type EtcdNode, namesOf } from "../../etcd/member.ts";
import { type Operation, Unplannable } from "../operation.ts";
import { checkMachine, moveMember, seatOf, without } from "../recipes/members.ts";
import { knownMembers, quorumOf } from "./cluster.ts";
import { checkDistinct, requireMember, resolveNode } from "./nodes.ts";
import { type NodeRequest, type NodesRequest, type Plan, planOf, type Situation } from "./plan.ts";
import { planRebuild } from "./rebuild.ts";
import { withAdoption } from "./token.ts";

type Targets = Map<ClusterMember, EtcdNode>;

function targetsOf(requests: readonly NodeRequest[], members: readonly ClusterMember[]): Targets {
  const targets: Targets = new Map(
    requests.map((request) => [
      requireMember(members, request.name),
      resolveNode(request, members),
    ]),
  );
  if (targets.size < requests.length)
    throw new Unplannable("a member is given twice: give each --node once");
  checkDistinct(members.map((member) => targets.get(member) ?? member));
  return targets;
}

function rollingMoves(situation: Situation, cluster: LiveCluster, moves: Targets): Operation[] {
  let seats = seatsOf(cluster);
  const isUp = ({ id }: ClusterMember): number =>
    Number(seats.some((seat) => seat.id === id && seat.isUp));
  // Those that are down go first, which brings them back before a working one is stopped.
  const order = [...moves].sort(([a], [b]) => isUp(a) - isUp(b));
  const changes = order.flatMap(([member, node]) => {
    const operations = moveMember(seats, member, node);
    seats = [...without(seats, member), seatOf(node, member.id)];
    checkDistinct(seats);
    return operations;
  });
  const via = workingVoters(seats);
  const checks = order.map(([, node]) => checkMachine(node, ["data"]));
  return withAdoption(
    situation,
    via,
    [...checks, ...changes, { kind: "checkWhole", members: seats, via }],
    cluster.clusterId,
  );
}

function withQuorum(situation: Situation, cluster: LiveCluster, targets: Targets): Plan {
  // After an interrupted move the cluster has the new URL, and the node does not listen there.
  const isClosed = ({ peerUrls }: EtcdNode): boolean =>
    situation.survey.probes.some(({ url, state }) => peerUrls.includes(url) && state === "closed");
  const moves: Targets = new Map(
    [...targets]
      .filter(([, node]) => node.hasNewAddress || isClosed(node))
      .map(([member, node]) => [member, { ...node, hasNewAddress: true }]),
  );
  if (moves.size === 0) return planOf(situation, "Already so: the members have these URLs.", []);
  const notes = [
    "Certificates must be valid for the new addresses, and clients must learn them. To move to other machines instead, use `muster plan scale` with --add and --remove.",
    ...(cluster.members.length < 3
      ? ["A cluster this small does not serve while a member restarts."]
      : []),
  ];
  const summary = `Move ${namesOf([...moves.values()])}, one at a time. The ids and all data stay.`;
  return planOf(situation, summary, rollingMoves(situation, cluster, moves), { notes });
}

/** Gives members new addresses: one by one while quorum holds, or else by a rebuild. */
export function planChangeUrls(situation: Situation, { nodes, survivor }: NodesRequest): Plan {
  const quorum = quorumOf(situation);
  const members = knownMembers(situation);
  if (quorum.state === "unknown") throw new Unplannable(explainQuorum(quorum));
  const targets = targetsOf(nodes, members);
  if (quorum.state === "held") return withQuorum(situation, quorum.cluster, targets);
  if (survivor === undefined)
    throw new Unplannable(
      "quorum is lost. Bring a majority back at the old addresses and plan again, which loses nothing; or plan on the machine of the most current voter with --survivor NAME, to rebuild from its data",
    );
  const all = members
    .filter((member) => targets.has(member) || (member.name && votersOf(members).includes(member)))
    .map((member) => targets.get(member) ?? member);
  return planRebuild(situation, survivor, all, false);
}
