import { asMember, type ClusterMember } from "../etcd/member.ts";
import type { Peer } from "../etcd/peer.ts";
import type { MemberView, TokenView } from "./token-view.ts";

/** A node that a token lists or has listed. */
export type ListedNode = Peer & { id: string | null };

/** How a node was started in the last earlier life that had it. Nothing stands for v2 discovery, or for not known. */
export function startedBy({ lineage }: TokenView, name: string | null): MemberView["startedBy"] {
  return lineage.flatMap(({ members }) => members).find((each) => each.name === name)?.startedBy;
}

/** Whether a cluster formed on a token that this one has replaced, so that its nodes had another URL. */
export function isRotatedAway({ token, lineage }: TokenView, clusterId: string | null): boolean {
  return (
    clusterId !== null &&
    lineage.some((life) => life.clusterId === clusterId && life.token !== token)
  );
}

/** The members as agents report them, or else as the token lists them. */
export function presentMembers({ roster, members }: TokenView): ListedNode[] {
  return roster?.members.map((each) => ({ ...each, name: each.name || each.id })) ?? members;
}

/** The same as etcd would list them, to count a quorum by. An adopted cluster has no roster until an agent reaches its leader. */
export function clusterMembersOf({ roster, members }: TokenView): ClusterMember[] {
  return roster?.members ?? members.map(asMember);
}

/** Whether a token has just filled, and no agent has seen its cluster serve. */
export function isJustFounded({ inGrace, roster }: TokenView): boolean {
  return inGrace && !roster;
}

/** What a sentence calls a node. etcd knows no name for one that has yet to start. */
export function spokenNameOf({ name }: { name: string | null }): string {
  return name || "a node that has not started";
}
