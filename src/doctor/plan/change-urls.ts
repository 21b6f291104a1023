import type { LiveCluster } from "../../etcd/live/survey.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { healthStep, verifyStep } from "./checks.ts";
import { contextOf, planOf } from "./context.ts";
import { existingFlags } from "./launch.ts";
import { updateStep } from "./member-steps.ts";
import {
  type Context,
  type Node,
  type NodeRequest,
  type Plan,
  type PlanStep,
  type Situation,
  Unplannable,
} from "./model.ts";
import { startStep, stopStep } from "./node-steps.ts";
import { checkDistinct, namesOf, nodeOf, requireMember, resolveNode } from "./nodes.ts";
import { preflightStep } from "./preflight.ts";
import {
  checkNotShutOut,
  describeProbes,
  findCluster,
  isQuorumLost,
  isUp,
  knownMembers,
  quorumOf,
} from "./quorum.ts";
import { planRebuild, requireSource } from "./rebuild.ts";
import { checkAdoptable, withAdoption } from "./token-steps.ts";

/** Members at their new addresses, and the one to rebuild from should quorum be lost. */
export interface Moving {
  nodes: readonly NodeRequest[];
  survivor?: string | undefined;
}

type Targets = Map<ClusterMember, Node>;

function targetsOf(requests: readonly NodeRequest[], members: readonly ClusterMember[]): Targets {
  const targets: Targets = new Map(
    requests.map((request) => [
      requireMember(members, request.name),
      resolveNode(request, members),
    ]),
  );
  if (targets.size < requests.length)
    throw new Unplannable("a member is given twice: give each --node once");
  checkDistinct(members.map((member) => targets.get(member) ?? nodeOf(member)));
  return targets;
}

function rollingSteps(context: Context, cluster: LiveCluster, moves: Targets): PlanStep[] {
  const places: Targets = new Map(cluster.members.map((member) => [member, nodeOf(member)]));
  const voters = cluster.members.filter(({ isLearner }) => !isLearner);
  const running = new Set(voters.filter((member) => isUp(cluster, member)));
  const placesOf = (members: Iterable<ClusterMember>): Node[] =>
    [...members].flatMap((member) => places.get(member) ?? []);
  // Those that are down go first, which brings them back before a working one is stopped.
  const order = [...moves].sort(([a], [b]) => Number(running.has(a)) - Number(running.has(b)));
  const changes = order.flatMap(([member, node]) => {
    const others = [...running].filter((voter) => voter !== member);
    if (member.isLearner)
      throw new Unplannable(
        `${node.name} is a learner: use \`muster plan replace --node\` to move it`,
      );
    if (voters.length > 2 && others.length < quorumOf(voters.length))
      throw new Unplannable(
        `stopping ${node.name} would lose quorum, as ${namesOf(voters.filter((voter) => !running.has(voter)))} is down. Start that first, or use \`muster plan replace\` on it`,
      );
    const update = updateStep(
      context,
      member.id,
      node,
      placesOf(others.length > 0 ? others : [member]),
    );
    places.set(member, node);
    checkDistinct([...places.values()]);
    running.add(member);
    return [
      update,
      stopStep(context, node),
      startStep(
        context,
        node,
        existingFlags([...places.values()]),
        "Give the machine its new address if it lacks it, then start etcd there, on the same data.",
      ),
      healthStep(context, [node]),
    ];
  });
  return withAdoption(context, placesOf(running), [
    ...order.map(([, node]) => preflightStep(context, node, "data")),
    ...changes,
    verifyStep(context, [...places.values()], placesOf(running)),
  ]);
}

function withQuorum(context: Context, cluster: LiveCluster, targets: Targets): Plan {
  if (context.token) checkAdoptable(context.token, cluster.clusterId);
  // After an interrupted move the cluster has the new URL, and the node does not listen there.
  const isDeaf = ({ peerUrls }: Node): boolean =>
    context.survey.probes.some(({ url, state }) => peerUrls.includes(url) && state === "closed");
  const moves: Targets = new Map(
    [...targets]
      .filter(([, node]) => node.hasNewAddress || isDeaf(node))
      .map(([member, node]) => [member, { ...node, hasNewAddress: true }]),
  );
  if (moves.size === 0) return planOf(context, "Already so: the members have these URLs.", []);
  const notes = [
    "Certificates must be valid for the new addresses, and clients must learn them. To move to other machines instead, use `muster plan scale` with --add and --remove.",
    ...(cluster.members.length < 3
      ? ["A cluster this small does not serve while a member restarts."]
      : []),
  ];
  const summary = `Move ${namesOf([...moves.values()])}, one at a time. The ids and all data stay.`;
  return planOf(context, summary, rollingSteps(context, cluster, moves), { notes });
}

/** Gives members new addresses: one by one while quorum holds, or else by a rebuild. */
export function planChangeUrls(situation: Situation, { nodes, survivor }: Moving): Plan {
  const { survey } = situation;
  const cluster = findCluster(survey);
  const members = knownMembers(situation);
  if (cluster) return withQuorum(contextOf(situation), cluster, targetsOf(nodes, members));
  checkNotShutOut(survey, members);
  const targets: Targets = members.length > 0 ? targetsOf(nodes, members) : new Map();
  if (!isQuorumLost(survey, members, [...targets.values()]))
    throw new Unplannable(
      `no leader was reached, and nothing proves that quorum is lost (${describeProbes(survey)}). Check --endpoints, or give --survivor on a member's machine. If you know that it is lost, use \`muster plan restore --survivor\``,
    );
  if (survivor === undefined)
    throw new Unplannable(
      "quorum is lost. Bring a majority back at the old addresses and plan again, which loses nothing; or plan on the machine of the most current voter with --survivor NAME, to rebuild from its data",
    );
  const all = members
    .filter((member) => targets.has(member) || (!member.isLearner && member.name))
    .map((member) => targets.get(member) ?? nodeOf(member));
  return planRebuild(contextOf(situation), requireSource(situation.dir), survivor, all);
}
