import type { Peer } from "../etcd/peer.ts";
import type { TokenView } from "./token-view.ts";

/** A node that a token lists or has listed. */
export type ListedNode = Peer & { id: string | null };

/** The members as agents report them, or else as the token lists them. */
export function presentMembers({ roster, members }: TokenView): ListedNode[] {
  return roster?.members.map((each) => ({ ...each, name: each.name || each.id })) ?? members;
}
