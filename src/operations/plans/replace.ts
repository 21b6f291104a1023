import { workingVoters } from "../../etcd/cluster.ts";
import { hasStarted } from "../../etcd/member.ts";
import { Unplannable } from "../operation.ts";
import { reshape } from "../recipes/reshape.ts";
import { requireCluster } from "./cluster.ts";
import { checkDistinct, requireMember, resolveNode } from "./nodes.ts";
import { type NodeRequest, type Plan, planOf, type Situation } from "./plan.ts";
import { withAdoption } from "./token.ts";

/** A member's name or id, and the node that takes its place if that is not its own machine. */
export interface ReplaceRequest {
  member: string;
  node?: NodeRequest | undefined;
}

/** Gives a member's place to an empty node. One that lost its log must never return under its id. */
export function planReplace(situation: Situation, request: ReplaceRequest): Plan {
  const cluster = requireCluster(situation);
  const member = requireMember(cluster.members, request.member);
  if (!request.node && !hasStarted(member))
    throw new Unplannable(`${member.id} never started, so its name is not known: give --node`);
  const node = request.node ? resolveNode(request.node, cluster.members) : member;
  checkDistinct([...cluster.members.filter((other) => other !== member), node]);
  const { operations, seats } = reshape(cluster, { first: [member], added: [node], last: [] });
  return planOf(
    situation,
    `Replace ${member.name || "the member"} (${member.id}) by an empty ${node.name}, which gets a new id and copies the data from the others.`,
    withAdoption(situation, workingVoters(seats), operations, cluster.clusterId),
  );
}
