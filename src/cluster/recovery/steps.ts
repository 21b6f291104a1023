import { type Requester, withEvent } from "../../discovery/lifecycle.ts";
import { beginNextLife } from "../../discovery/lives.ts";
import { Refusal } from "../../discovery/refusal.ts";
import type { Outcome, Token } from "../../discovery/token.ts";
import { deriveMemberId } from "../../etcd/ids.ts";
import { namesOf } from "../../etcd/member.ts";
import { isSamePeer } from "../../etcd/peer.ts";
import { noCluster } from "../cluster.ts";
import { healthOf } from "../health/health.ts";
import { isWorking } from "../health/members.ts";
import { adopt } from "../membership.ts";
import {
  isPending,
  originOf,
  type Recovery,
  type RecoveryOrder,
  type RecoveryReport,
  recoveredClusterId,
} from "./recovery.ts";

function withRecovery(
  token: Token,
  recovery: Recovery,
  requester: Requester,
  news?: string,
): Outcome<Token> {
  const noted = { ...token, recovery };
  const next = news ? withEvent(noted, requester, "membership", news) : noted;
  return { result: next, token: next };
}

/** Orders a recovery, in place of any other. A repeat changes nothing. */
export function orderRecovery(
  token: Token,
  order: RecoveryOrder,
  requester: Requester,
): Outcome<Token> {
  if (token.recovery?.id === order.id) return { result: token };
  if (token.ancestors.some(({ recoveryId }) => recoveryId === order.id))
    throw new Refusal("conflict", "an earlier recovery had this id, and so this cluster id");
  const serving = healthOf(token, requester).members.filter(
    (member) => isWorking(member) && !member.isLearner,
  );
  if (serving.length > 0 && !order.isOverEmpty)
    throw new Refusal("conflict", `the cluster has a leader, which ${namesOf(serving)} reaches`);
  const source = order.snapshot ?? `the data dir of ${order.nodes[0]?.name}`;
  const news = `a recovery from ${source} was ordered`;
  return withRecovery(token, { ...order, state: "stopping" }, requester, news);
}

function fail(
  token: Token,
  recovery: Recovery,
  cause: Pick<Recovery, "failure" | "isDamaged">,
  requester: Requester,
): Outcome<Token> {
  const news = `the recovery ended, and no data was moved: ${cause.failure}`;
  return withRecovery(token, { ...recovery, ...cause, state: "failed" }, requester, news);
}

/** Lets the stopped nodes start on their old data again. */
export function cancelRecovery(token: Token, requester: Requester): Outcome<Token> {
  const { recovery } = token;
  if (recovery?.state === "starting")
    throw new Refusal(
      "conflict",
      "it is too late, as the token stands for the new cluster. If that does not start, recover again",
    );
  return recovery && isPending(recovery)
    ? fail(token, recovery, { failure: "it was cancelled" }, requester)
    : { result: token };
}

/** The one write that makes the token stand for the new cluster. Only after it may the founder start. */
function switchCluster(token: Token, recovery: Recovery, requester: Requester): Outcome<Token> {
  const { source, now } = requester;
  const clusterId = recoveredClusterId(recovery);
  const members = recovery.nodes.slice(0, 1).map(({ name, peerUrls }) => ({
    id: deriveMemberId(peerUrls, originOf(recovery).seed),
    ...{ name, peerUrls, clientUrls: [], isLearner: false },
  }));
  const emptied = beginNextLife(token, source, now);
  const renewed: Token = {
    ...emptied,
    // Its warning of returning ids does not hold here.
    timeline: token.timeline,
    ancestors: emptied.ancestors.map((ancestor, place) =>
      place === 0 ? { ...ancestor, recoveryId: recovery.id } : ancestor,
    ),
    crew: { ...noCluster, left: token.crew?.left ?? [] },
    recovery: { ...recovery, state: "starting" },
  };
  return adopt(renewed, { clusterId, members, raftIndex: 0 }, true, requester);
}

/** Takes an agent's word on a recovery. A repeat, or a word on another recovery, changes nothing. */
export function reportRecovery(
  token: Token,
  { id, step, failure, isDamaged, ...node }: RecoveryReport,
  requester: Requester,
): Outcome<Token> {
  const { recovery } = token;
  if (recovery?.id !== id) return { result: token };
  if (step === "failed" && isPending(recovery))
    return fail(token, recovery, { failure: `${node.name}: ${failure}`, isDamaged }, requester);
  if (step === "stopped" && recovery.state === "stopping") {
    const nodes = recovery.nodes.map((each) =>
      isSamePeer(each, node) ? { ...each, hasStopped: true } : each,
    );
    const state = nodes.every(({ hasStopped }) => hasStopped) ? "restoring" : "stopping";
    return withRecovery(token, { ...recovery, nodes, state }, requester);
  }
  if (step === "restored" && recovery.state === "restoring")
    return switchCluster(token, recovery, requester);
  return step === "serving" && recovery.state === "starting"
    ? withRecovery(token, { ...recovery, state: "done" }, requester, "the recovered cluster serves")
    : { result: token };
}
