import type { TokenView } from "../../api/token-view.ts";
import type { Addresses } from "../../etcd/live/survey.ts";
import type { ClusterMember } from "../../etcd/member.ts";

/** Every address that a token has for its cluster. The founders' serve only until agents report. */
export function addressesOf(
  view: TokenView | null,
  known: readonly ClusterMember[] = [],
): Addresses {
  const members = [...(view?.roster?.members ?? []), ...known];
  const running = view?.agents.filter(({ isLive, downFor }) => isLive && downFor !== null) ?? [];
  return {
    named: [],
    peerUrls: [...members, ...(view?.roster ? [] : (view?.members ?? []))].flatMap(
      ({ peerUrls }) => peerUrls,
    ),
    clientUrls: [...members, ...running].flatMap(({ clientUrls }) => clientUrls),
  };
}
