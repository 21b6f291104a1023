import { boundToken } from "../discovery/bounds.ts";
import type { Moment } from "../discovery/policy.ts";
import { boundCluster } from "./bounds.ts";
import { type Cluster, noCluster, startOver, type TokenAndCluster } from "./cluster.ts";
import { review } from "./health/review.ts";

/** The rules of a token know nothing of its cluster, which so follows them here. */
function followToken(
  { token, cluster }: TokenAndCluster,
  before: TokenAndCluster | undefined,
): Cluster {
  if (cluster !== before?.cluster) return cluster;
  if (token.life !== before.token.life) return startOver(cluster);
  const hasEnded = token.tombstone && !before.token.tombstone;
  return hasEnded ? { ...cluster, inquiries: [], recovery: undefined } : cluster;
}

/** What every write ends with: the cluster follows its token and is reviewed, and both are kept within bounds. */
export function settle(
  changed: TokenAndCluster,
  before: TokenAndCluster | undefined,
  moment: Moment,
): TokenAndCluster {
  if (changed.cluster === noCluster)
    return { token: boundToken(changed.token, before?.token), cluster: noCluster };
  const followed = { token: changed.token, cluster: followToken(changed, before) };
  const reviewed = review(followed, before, moment);
  return {
    token: boundToken(reviewed.token, before?.token),
    cluster: boundCluster(reviewed, before),
  };
}
