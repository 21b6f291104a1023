import { withEvent } from "../../discovery/lifecycle.ts";
import type { Requester } from "../../discovery/policy.ts";
import { Refusal } from "../../discovery/refusal.ts";
import { deriveMemberId } from "../../etcd/ids.ts";
import { namesOf } from "../../etcd/member.ts";
import { isSamePeer } from "../../etcd/peer.ts";
import { adopt, makeWay } from "../adopt.ts";
import type { TokenAndCluster } from "../cluster.ts";
import { healthOf } from "../health/health.ts";
import { isWorking } from "../health/members.ts";
import {
  isPending,
  originOf,
  type Recovery,
  type RecoveryFailure,
  type RecoveryOrder,
  type RecoveryReport,
  recoveredClusterId,
  sourceOf,
} from "./recovery.ts";

function withRecovery(
  { token, cluster }: TokenAndCluster,
  recovery: Recovery,
  requester: Requester,
  news?: string,
): TokenAndCluster {
  return {
    token: news ? withEvent(token, requester, "recovery", news) : token,
    cluster: { ...cluster, recovery },
  };
}

/** Orders a recovery, in place of any other. A repeat changes nothing. */
export function orderRecovery(
  records: TokenAndCluster,
  order: RecoveryOrder,
  requester: Requester,
): TokenAndCluster {
  if (records.cluster.recovery?.id === order.id) return records;
  if (records.token.ancestors.some(({ recoveryId }) => recoveryId === order.id))
    throw new Refusal("conflict", "an earlier recovery had this id, and so this cluster id");
  const serving = healthOf(records, requester).members.filter(
    (member) => isWorking(member) && !member.isLearner,
  );
  const { isRollback, isOverEmpty, presentSnapshot } = order;
  if (isRollback && sourceOf(order) === undefined)
    throw new Refusal("conflict", "a rollback needs a snapshot");
  if (serving.length > 0 && !isOverEmpty && !isRollback)
    throw new Refusal("conflict", `the cluster has a leader, which ${namesOf(serving)} reaches`);
  const source = sourceOf(order) ?? `the data dir of ${order.nodes[0]?.name}`;
  const present = presentSnapshot ? `is kept in ${presentSnapshot}` : "has no snapshot";
  const news = isRollback
    ? `a rollback to ${source} was ordered, and the present ${present}`
    : `a recovery from ${source} was ordered`;
  return withRecovery(records, { ...order, state: "stopping" }, requester, news);
}

function fail(
  records: TokenAndCluster,
  recovery: Recovery,
  cause: RecoveryFailure,
  requester: Requester,
): TokenAndCluster {
  const news = `the recovery ended, and no data was moved: ${cause.failure}`;
  return withRecovery(records, { ...recovery, ...cause, state: "failed" }, requester, news);
}

/** Lets the stopped nodes start on their old data again. */
export function cancelRecovery(records: TokenAndCluster, requester: Requester): TokenAndCluster {
  const { recovery } = records.cluster;
  if (recovery?.state === "starting")
    throw new Refusal(
      "conflict",
      "it is too late, as the token stands for the new cluster. If that does not start, recover again",
    );
  return recovery && isPending(recovery)
    ? fail(records, recovery, { failure: "it was cancelled" }, requester)
    : records;
}

/** The one write that makes the token stand for the new cluster. Only after it may the founder start. */
function switchCluster(
  records: TokenAndCluster,
  recovery: Recovery,
  requester: Requester,
): TokenAndCluster {
  const clusterId = recoveredClusterId(recovery);
  const members = recovery.nodes.slice(0, 1).map(({ name, peerUrls }) => ({
    id: deriveMemberId(peerUrls, originOf(recovery).seed),
    ...{ name, peerUrls, clientUrls: [], isLearner: false },
  }));
  const { token, cluster } = makeWay(records, requester);
  const rolledBackTo = recovery.isRollback ? sourceOf(recovery) : undefined;
  const ancestors = token.ancestors.map((ancestor, place) =>
    place === 0 ? { ...ancestor, recoveryId: recovery.id, rolledBackTo } : ancestor,
  );
  const renewed: TokenAndCluster = {
    token: { ...token, ancestors },
    cluster: { ...cluster, recovery: { ...recovery, state: "starting" } },
  };
  return adopt(renewed, { clusterId, members, raftIndex: 0 }, true, requester, "recovered");
}

/** Takes an agent's word on a recovery. A repeat, or a word on another recovery, changes nothing. */
export function reportRecovery(
  records: TokenAndCluster,
  { id, step, failure, isDamaged, neededVersion, ...node }: RecoveryReport,
  requester: Requester,
): TokenAndCluster {
  const { recovery } = records.cluster;
  if (recovery?.id !== id) return records;
  if (step === "failed" && isPending(recovery))
    return fail(
      records,
      recovery,
      { failure: `${node.name}: ${failure}`, isDamaged, neededVersion },
      requester,
    );
  if (step === "stopped" && recovery.state === "stopping") {
    const nodes = recovery.nodes.map((each) =>
      isSamePeer(each, node) ? { ...each, hasStopped: true } : each,
    );
    const state = nodes.every(({ hasStopped }) => hasStopped) ? "restoring" : "stopping";
    return withRecovery(records, { ...recovery, nodes, state }, requester);
  }
  if (step === "restored" && recovery.state === "restoring")
    return switchCluster(records, recovery, requester);
  return step === "serving" && recovery.state === "starting"
    ? withRecovery(
        records,
        { ...recovery, state: "done" },
        requester,
        "the recovered cluster serves",
      )
    : records;
}
