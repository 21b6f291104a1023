import { isDeepStrictEqual } from "node:util";
import { isSamePeer } from "../etcd/peer.ts";
import { governingView } from "./decide.ts";
import type { Decision, Facts } from "./facts.ts";
import type { NodeRecord } from "./record.ts";

function wantedRecord(decision: Decision, facts: Facts, token: string): NodeRecord | undefined {
  const { view, node, cluster, memberId, dir, record } = facts;
  const { peerUrls } = node;
  if (view && dir && !dir.hasWal) {
    const base = { token, life: view.clusterLife, clusterId: view.clusterId, peerUrls };
    if (decision.kind === "join") return { ...base, phase: "joining" };
    const isRegistered =
      view.state === "forming" && view.members.some((member) => isSamePeer(member, node));
    return decision.kind === "found" || (decision.kind === "wait" && isRegistered)
      ? { ...base, phase: "registered" }
      : undefined;
  }
  const self = cluster?.members.find(({ id }) => id === memberId);
  if (!cluster || !self) return undefined;
  // Once written, the life never changes: that is what marks the dir after a reset.
  const life = record?.life ?? governingView(facts, cluster.clusterId)?.clusterLife;
  const phase = self.isLearner ? "joining" : "member";
  return life === undefined
    ? undefined
    : { token, life, phase, clusterId: cluster.clusterId, peerUrls: self.peerUrls };
}

/** The record to write before acting on a decision, if it has to change. */
export function nextRecord(
  decision: Decision,
  facts: Facts,
  token: string,
): NodeRecord | undefined {
  const wanted = wantedRecord(decision, facts, token);
  return isDeepStrictEqual(wanted, facts.record) ? undefined : wanted;
}
