import { relateLife } from "../../discovery/life-id.ts";
import { livesOf } from "../../discovery/lives.ts";
import { seedOf } from "../../discovery/members.ts";
import { isSeedOf, v3TokenOf } from "../../discovery/paths.ts";
import type { Requester } from "../../discovery/policy.ts";
import { isHidden, memberEntries, type Token } from "../../discovery/token.ts";
import { clusterIdFrom, deriveMemberId, type Origin } from "../../etcd/ids.ts";
import { parsePeer, sameUrls } from "../../etcd/peer.ts";
import { adopt } from "../adopt.ts";
import type { ClusterReport, Heartbeat } from "../agents/requests.ts";
import type { TokenAndCluster } from "../cluster.ts";

/** The origins that a heartbeat offers. A released agent sends none, so its members must be the founders still. */
function originsOf(
  token: Token,
  { origin }: Heartbeat,
  { members }: ClusterReport,
  url: string,
): Origin[] {
  const seeds = [seedOf(token.entries), url, `${url}/`, v3TokenOf(token.id)];
  const peerUrlsBy = (seed: string): string[][] =>
    members
      .filter(({ id, peerUrls }) => deriveMemberId(peerUrls, seed) === id)
      .map(({ peerUrls }) => peerUrls);
  return [
    ...(origin && isSeedOf(origin.seed, token.id) ? [origin] : []),
    ...seeds.flatMap((seed) => (seed === undefined ? [] : { seed, peerUrls: peerUrlsBy(seed) })),
  ];
}

/**
 * Completes a token whose database was restored from before it filled. The proof is a cluster id
 * that derives from this token and as many founders as it takes. Forging that gains no more than
 * registering them would.
 */
export function learnFounding(
  records: TokenAndCluster,
  beat: Heartbeat,
  url: string,
  requester: Requester,
): TokenAndCluster {
  const { token } = records;
  const { cluster, life, lifeId } = beat;
  if (token.founding || token.tombstone || !cluster || life === undefined) return records;
  // Another life of a chosen path has the same ids, so without its id no registration may be lost.
  const isLifeKnown = token.minted || lifeId !== undefined;
  const losesNobody = ({ peerUrls }: Origin): boolean =>
    memberEntries(token).every(({ value }) =>
      peerUrls.some((urls) => sameUrls(urls, parsePeer(value).peerUrls)),
    );
  const isProven =
    relateLife({ life, lifeId }, livesOf(token)) === "current" &&
    originsOf(token, beat, cluster, url).some(
      (origin) =>
        origin.peerUrls.length === token.size &&
        clusterIdFrom(origin) === cluster.clusterId &&
        (isLifeKnown || losesNobody(origin)),
    );
  if (!isProven) return records;
  const entries = token.entries.filter(({ key }) => isHidden(key));
  return adopt({ ...records, token: { ...token, entries } }, cluster, true, requester);
}
