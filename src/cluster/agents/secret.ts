import { keyMatches } from "../../discovery/keys.ts";
import { withEvent } from "../../discovery/lifecycle.ts";
import type { Requester } from "../../discovery/policy.ts";
import { Refusal, unauthorized } from "../../discovery/refusal.ts";
import { memberEntries } from "../../discovery/token.ts";
import type { TokenAndCluster } from "../cluster.ts";
import { agentFinder } from "../waiting.ts";
import { isLive } from "./agent.ts";
import type { Heartbeat } from "./requests.ts";

// Which secret a token stands for. Its first founder says, and after that only an order with the key.

/** The token's secret. Until it is full, that lapses with the founders who brought it. */
export function secretInForce(
  { token, cluster }: TokenAndCluster,
  now: number,
): string | undefined {
  if (token.founding || !cluster.secretId) return cluster.secretId;
  const agentOf = agentFinder(cluster);
  const founders = memberEntries(token).flatMap((entry) => agentOf(entry) ?? []);
  return founders.some((agent) => isLive(agent, now)) ? cluster.secretId : undefined;
}

/** Why a node is not let in, which has another secret or none. */
export function explainShutOut(hasSecret: boolean, isFormed: boolean): string {
  const owner = isFormed ? "this cluster has" : "the nodes that registered first have";
  const cause = hasSecret
    ? `the secret is not the one that ${owner}`
    : `${owner} a secret, and none was given`;
  const undo = isFormed ? "" : ". If theirs is the mistake, stop them and reset the token";
  return `${cause}. Give that one in MUSTER_SECRET: an installed node has it in /etc/default/muster-node, which only root can read${undo}`;
}

/** The refusal of a caller whose keys are not from the token's secret. */
export function refuseStranger(
  records: TokenAndCluster,
  agentKeys: readonly string[],
  now: number,
): Refusal | undefined {
  const secretId = secretInForce(records, now);
  if (!secretId || agentKeys.some((key) => keyMatches(key, secretId))) return undefined;
  const isFormed = records.token.founding !== undefined;
  return unauthorized(
    "other-secret",
    "this needs the cluster's secret",
    explainShutOut(agentKeys.length > 0, isFormed),
  );
}

/** Why a node cannot found a cluster with those that have registered. */
export function whyOtherSecret(
  { token, cluster }: TokenAndCluster,
  beat: Heartbeat,
): string | undefined {
  if (memberEntries(token).length === 0 || beat.secretId === cluster.secretId) return undefined;
  return cluster.secretId
    ? explainShutOut(beat.secretId !== undefined, false)
    : "this node has a secret, and the nodes that registered first have none. Give them the same, and reset the token";
}

/** Has a running cluster's token stand for a secret, to which its agents then move. */
export function setSecret(
  { token, cluster }: TokenAndCluster,
  secretId: string,
  requester: Requester,
): TokenAndCluster {
  if (!token.founding)
    throw new Refusal("conflict", "this token has no cluster yet: give its founders the secret");
  if (cluster.secretId === secretId) return { token, cluster };
  const message = cluster.secretId ? "its secret was replaced" : "it was given a secret";
  return {
    token: withEvent(token, requester, "edited", message),
    cluster: { ...cluster, secretId },
  };
}
