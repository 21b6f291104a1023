import { isDeepStrictEqual } from "node:util";
import type { TokenView } from "../api/token-view.ts";
import type { AgentRecord } from "../etcd/data-dir/agent-record.ts";
import { isSamePeer } from "../etcd/peer.ts";
import { governingView } from "./decide.ts";
import type { Decision, Facts } from "./facts.ts";

/** What ties a dir to the token's present cluster. */
function lifeOf({
  clusterLife,
  clusterLifeId,
  seed,
  founders,
}: TokenView): Pick<AgentRecord, "life" | "lifeId" | "origin"> {
  const peerUrls = founders.map((founder) => founder.peerUrls);
  return {
    life: clusterLife,
    ...(clusterLifeId && { lifeId: clusterLifeId }),
    ...(seed && peerUrls.length > 0 && { origin: { seed, peerUrls } }),
  };
}

function wantedRecord(decision: Decision, facts: Facts, token: string): AgentRecord | undefined {
  const { view, node, cluster, memberId, dir, record } = facts;
  if (view && dir && !dir.hasWal) {
    const base = { token, ...lifeOf(view), clusterId: view.clusterId, peerUrls: node.peerUrls };
    if (decision.kind === "join") return { ...base, phase: "joining" };
    const isRegistered =
      view.state === "forming" && view.members.some((member) => isSamePeer(member, node));
    return decision.kind === "found" || (decision.kind === "wait" && isRegistered)
      ? { ...base, phase: "registered" }
      : undefined;
  }
  const self = cluster?.members.find(({ id }) => id === memberId);
  if (!cluster || !self) return undefined;
  // A token that has moved on leaves the noted life as it is: that is what marks the dir after a reset.
  const governing = governingView(facts, cluster.clusterId);
  const noted = governing ? { ...record, ...lifeOf(governing) } : record;
  const phase = self.isLearner ? "joining" : "member";
  return noted
    ? { ...noted, token, phase, clusterId: cluster.clusterId, peerUrls: self.peerUrls }
    : undefined;
}

/** The record to write before acting on a decision, if it has to change. */
export function nextRecord(
  decision: Decision,
  facts: Facts,
  token: string,
): AgentRecord | undefined {
  const wanted = wantedRecord(decision, facts, token);
  return isDeepStrictEqual(wanted, facts.record) ? undefined : wanted;
}
