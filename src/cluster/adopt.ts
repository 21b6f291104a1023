import { refuseWhileLive, withEvent } from "../discovery/lifecycle.ts";
import { beginNextLife } from "../discovery/lives.ts";
import type { Requester } from "../discovery/policy.ts";
import { Refusal } from "../discovery/refusal.ts";
import { type Entry, isHidden, stateOf, type Token } from "../discovery/token.ts";
import { formatPeers } from "../etcd/peer.ts";
import { withForkedLife, withoutMarks } from "./agents/marks.ts";
import type { ClusterReport } from "./agents/requests.ts";
import { factsOf, noCluster, startOver, type TokenAndCluster } from "./cluster.ts";

/** A running cluster, with its secret if that is known. Otherwise the token keeps the one that it has. */
export type Adoption = ClusterReport & { secretId?: string | undefined };

function withNextLife({ token, cluster }: TokenAndCluster, requester: Requester): TokenAndCluster {
  return {
    token: beginNextLife(token, factsOf(cluster, requester.now), requester),
    cluster: cluster.secretId
      ? { ...startOver(cluster), secretId: cluster.secretId }
      : startOver(cluster),
  };
}

/** Ends a token's life for a cluster that carries on its data under new ids, and that it adopts next. */
export function makeWay(records: TokenAndCluster, requester: Requester): TokenAndCluster {
  const { token, cluster } = withNextLife(records, requester);
  const { left, review } = records.cluster;
  return {
    // A reset's warning of returning ids does not hold here.
    token: { ...token, timeline: records.token.timeline },
    // The outage lasts until the new cluster serves.
    cluster: { ...cluster, left, review: review && { ...review, deadIds: [] } },
  };
}

/** Makes a token stand for a cluster that did not form on it, such as a restored one. */
export function adopt(
  current: TokenAndCluster,
  { clusterId, members, raftIndex, secretId }: Adoption,
  force: boolean,
  requester: Requester,
  eventKind: "adopted" | "recovered" = "adopted",
): TokenAndCluster {
  const { now, source } = requester;
  if (stateOf(current.token) === "forming") {
    throw new Refusal(
      "conflict",
      "nodes have registered on this token and wait for others: reset it first, or use a new one",
    );
  }
  const { founding } = current.token;
  const isKnown = founding?.clusterId === clusterId;
  if (!isKnown) refuseWhileLive(factsOf(current.cluster, now), force);
  const { token, cluster } = founding && !isKnown ? withNextLife(current, requester) : current;
  const entries = members.map(({ id, name, peerUrls }, index): Entry => {
    const revision = token.revision + 1 + index;
    const value = formatPeers([{ name: name || id, peerUrls }]);
    return {
      key: id,
      value,
      action: "set",
      createdRevision: revision,
      revision,
      at: now,
      source,
      protocol: "v2",
    };
  });
  const earlier = token.ancestors.find(
    (ancestor) => ancestor.token === token.id && ancestor.clusterId === clusterId,
  );
  const adopted: Token = {
    ...token,
    revision: token.revision + entries.length,
    // Whoever is watching has counted nodes that are no longer the whole story.
    editRevision: token.revision + entries.length,
    changedAt: now,
    entries: [...token.entries.filter(({ key }) => isHidden(key)), ...entries],
    founding: token.founding ?? {
      at: now,
      entries,
      clusterId,
      adopted: true,
      ...(earlier ? { life: earlier.life, lifeId: earlier.lifeId } : {}),
    },
    ancestors: isKnown
      ? token.ancestors
      : token.ancestors.filter((ancestor) => ancestor.clusterId !== clusterId),
  };
  const news = `cluster ${clusterId}, with ${members.length} of ${token.targetSize ?? token.size}`;
  const roster = { members, raftIndex, at: now };
  const limitsHistory =
    isKnown || earlier || eventKind === "recovered" ? cluster.limitsHistory : undefined;
  // A cluster that is restored by hand can have the ids that it had.
  const hasGoneBack = isKnown && cluster.marks.some(({ index }) => index > raftIndex);
  const forkedLifeIds = hasGoneBack ? withForkedLife({ token, cluster }) : cluster.forkedLifeIds;
  const kept =
    cluster === noCluster
      ? cluster
      : { ...withoutMarks(cluster), roster, limitsHistory, forkedLifeIds };
  return {
    token: withEvent(adopted, requester, eventKind, news),
    cluster: secretId ? { ...kept, secretId } : kept,
  };
}
