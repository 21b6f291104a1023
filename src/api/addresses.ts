import type { Addresses } from "../etcd/live/survey.ts";
import { findUrlFault } from "../etcd/urls.ts";
import type { TokenView } from "./token-view.ts";

/** Where a node may listen. */
interface Place {
  peerUrls?: readonly string[];
  clientUrls?: readonly string[];
}

/** Where a token has its cluster. The founders count only until agents report. */
function placesOf({ roster, members, agents }: TokenView): Place[] {
  // An agent that has run etcd and is on no roster may be in a second cluster.
  const running = agents.filter(({ isLive, downFor }) => isLive && downFor !== null);
  return [...(roster?.members ?? members), ...running];
}

/** The addresses to probe: the token's, those known from elsewhere, and those that the operator named. */
export function addressesOf(
  view: TokenView | null | undefined,
  known: readonly Place[] = [],
  named: readonly string[] = [],
): Addresses {
  const places = [...(view ? placesOf(view) : []), ...known];
  const urlsOf = (kind: keyof Place): string[] =>
    places.flatMap((place) => place[kind] ?? []).filter((url) => !findUrlFault(url));
  return { named, peerUrls: urlsOf("peerUrls"), clientUrls: urlsOf("clientUrls") };
}
