import { contextOf, planOf } from "./context.ts";
import { type NodeRequest, type Plan, type Situation, Unplannable } from "./model.ts";
import { nodeOf, requireMember, resolveNode } from "./nodes.ts";
import { requireCluster } from "./quorum.ts";
import { reshapeSteps } from "./reshape.ts";
import { checkAdoptable } from "./token-steps.ts";

/** A member's name or id, and the node that takes its place if that is not its own machine. */
export interface Replacing {
  member: string;
  node?: NodeRequest | undefined;
}

/** Gives a member's place to an empty node. One that lost its log must never return under its id. */
export function planReplace(situation: Situation, request: Replacing): Plan {
  const cluster = requireCluster(situation);
  const context = contextOf(situation);
  if (context.token) checkAdoptable(context.token, cluster.clusterId);
  const member = requireMember(cluster.members, request.member);
  if (!request.node && member.clientUrls.length === 0)
    throw new Unplannable(`${member.id} never started, so its name is not known: give --node`);
  const node = request.node ? resolveNode(request.node, cluster.members) : nodeOf(member);
  return planOf(
    context,
    `Replace ${member.name || "the member"} (${member.id}) by an empty ${node.name}, which gets a new id and copies the data from the others.`,
    reshapeSteps(context, cluster, { first: [member], added: [node], last: [] }),
  );
}
