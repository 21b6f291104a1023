import { showsCluster } from "../../api/show-token.ts";
import { seatsOf, votersOf, workingVoters } from "../../etcd/cluster.ts";
import { namesOf } from "../../etcd/member.ts";
import { sameUrls } from "../../etcd/peer.ts";
import { findMember } from "../recipes/members.ts";
import { reshape } from "../recipes/reshape.ts";
import { requireCluster } from "./cluster.ts";
import { checkDistinct, resolveNode } from "./nodes.ts";
import { type NodeRequest, type Plan, planOf, type Situation } from "./plan.ts";
import { withAdoption } from "./token.ts";

/** Nodes to add, and the names or ids of members to remove. */
export interface ScaleRequest {
  add: readonly NodeRequest[];
  remove: readonly string[];
}

/** Grows or shrinks a cluster. With both, new nodes join before working ones leave. */
export function planScale(situation: Situation, { add, remove }: ScaleRequest): Plan {
  const cluster = requireCluster(situation);
  const { members } = cluster;
  const { token } = situation;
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
  if (added.length + leaving.length === 0 && (!token || showsCluster(token.view, cluster)))
    return planOf(situation, `Already so: the members are ${namesOf(members)}.`, [], { notes });

  // Learners and members that are down block every addition, and add nothing to the quorum.
  const working = workingVoters(seatsOf(cluster));
  const first = leaving.filter(({ id }) => !working.some((seat) => seat.id === id));
  const last = leaving.filter((member) => !first.includes(member));
  const { operations, seats } = reshape(cluster, { first, added, last });
  checkDistinct([...seats, ...last]);
  const steps = withAdoption(situation, workingVoters(seats), operations, cluster.clusterId);
  const size = votersOf(seats).length;
  if (size % 2 === 0) notes.push(`${size} voters survive no more failures than ${size - 1}.`);
  if (leaving.length > 0)
    notes.push(
      `Take ${namesOf(leaving)} out of the clients' endpoints first. A removed member's data stays on its disk.`,
    );
  const parts = [
    ...(added.length > 0 ? [`Add ${namesOf(added)}.`] : []),
    ...(leaving.length > 0 ? [`Remove ${namesOf(leaving)}.`] : []),
  ];
  return planOf(situation, parts.join(" ") || "Bring the token up to date.", steps, { notes });
}
