import { sameUrls } from "../../etcd/peer.ts";
import { contextOf, planOf } from "./context.ts";
import type { NodeRequest, Plan, Situation } from "./model.ts";
import { findMember, namesOf, resolveNode } from "./nodes.ts";
import { isUp, requireCluster } from "./quorum.ts";
import { reshapeSteps } from "./reshape.ts";
import { checkAdoptable, knowsCluster } from "./token-steps.ts";

/** Nodes to add, and the names or ids of members to remove. */
export interface Scaling {
  add: readonly NodeRequest[];
  remove: readonly string[];
}

/** Grows or shrinks a cluster. With both, new nodes join before working ones leave. */
export function planScale(situation: Situation, { add, remove }: Scaling): Plan {
  const cluster = requireCluster(situation);
  const context = contextOf(situation);
  const { members } = cluster;
  const { token } = context;
  if (token) checkAdoptable(token, cluster.clusterId);
  const leaving = [...new Set(remove.flatMap((label) => findMember(members, label) ?? []))];
  const staying = members.filter((member) => !leaving.includes(member));
  const isAt = (urls: string[], isLearner: boolean, name?: string): boolean =>
    staying.some(
      (member) =>
        sameUrls(member.peerUrls, urls) &&
        member.isLearner === isLearner &&
        (name ?? member.name) === member.name,
    );
  const added = add
    .map((request) => resolveNode(request, members))
    .filter(({ name, peerUrls }) => !isAt(peerUrls, false, name))
    .sort((a, b) => Number(isAt(b.peerUrls, true)) - Number(isAt(a.peerUrls, true)));
  const notes = remove
    .filter((label) => !findMember(members, label))
    .map((label) => `${label} is not a member, so there is nothing to remove.`);
  if (added.length + leaving.length === 0 && (!token || knowsCluster(token, cluster)))
    return planOf(context, `Already so: the members are ${namesOf(members)}.`, [], { notes });

  // Learners and members that are down block every addition, and add nothing to the quorum.
  const first = leaving.filter((member) => member.isLearner || !isUp(cluster, member));
  const last = leaving.filter((member) => !first.includes(member));
  const steps = reshapeSteps(context, cluster, { first, added, last });
  const size = staying.filter(({ isLearner }) => !isLearner).length + added.length;
  if (size % 2 === 0) notes.push(`${size} voters survive no more failures than ${size - 1}.`);
  if (leaving.length > 0)
    notes.push(
      `Take ${namesOf(leaving)} out of the clients' endpoints first. A removed member's data stays on its disk.`,
    );
  const parts = [
    ...(added.length > 0 ? [`Add ${namesOf(added)}.`] : []),
    ...(leaving.length > 0 ? [`Remove ${namesOf(leaving)}.`] : []),
  ];
  return planOf(context, parts.join(" ") || "Bring the token up to date.", steps, { notes });
}
