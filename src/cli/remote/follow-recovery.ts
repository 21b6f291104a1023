import { setTimeout as sleep } from "node:timers/promises";
import type { TokenClient } from "../../api/token-client.ts";
import type { TokenView } from "../../api/token-view.ts";
import {
  isPending,
  isPreparing,
  isUnderWay,
  nodesInCharge,
  type Recovery,
  type RecoveryNode,
} from "../../cluster/recovery/recovery.ts";
import { isFull } from "../../etcd/alarms.ts";
import { votersOf } from "../../etcd/cluster.ts";
import { isDenied } from "../../etcd/live/failure.ts";
import { namesOf } from "../../etcd/member.ts";
import { isSamePeer } from "../../etcd/peer.ts";
import { isSilent } from "../../operations/recovery/silence.ts";
import type { Holder } from "../../operations/recovery/sources.ts";
import { formatBytes } from "../../text/bytes.ts";
import { tell } from "../output.ts";
import { patiently, pollInterval } from "./ask-agents.ts";

// After so long without progress, the command says why.
const longestStep = 30_000;

/** A recovery to follow, and what the agents said before it. */
export interface Ordered {
  id: string;
  holders: Holder[];
}

/** Whether a recovery is under way, and the agents that it waits for are there. */
export function canCarryOn(
  { recovery, agents }: TokenView,
  present: readonly RecoveryNode[],
): boolean {
  return (
    !!recovery &&
    isUnderWay(recovery) &&
    nodesInCharge(recovery).every(
      (node) =>
        present.some((other) => isSamePeer(other, node)) &&
        !agents.some((agent) => isSamePeer(agent, node) && agent.crash !== undefined),
    )
  );
}

/** Why a recovered cluster takes no writes. A full db has no alarm until the first. */
export function whyNoWrites({ health }: TokenView, holders: readonly Holder[]): string | undefined {
  const full = health.members.flatMap((member) => {
    const { dbQuota = 0 } = holders.find((holder) => isSamePeer(holder, member)) ?? {};
    return member.dbSize && isFull(member.dbSize, dbQuota)
      ? `${member.name}'s db has ${formatBytes(member.dbSize)}, and its quota is ${formatBytes(dbQuota)} (NOSPACE). Restart the agents with a larger --quota-backend-bytes`
      : [];
  });
  return full[0] ?? health.problems.find(({ code }) => code === "alarm")?.message;
}

/** How the new cluster refuses its founder's agent, which then cannot finish. */
export function findLockout({ recovery, health }: TokenView): string | undefined {
  return recovery?.state === "starting"
    ? health.problems.find(
        ({ code, message }) => code === "healing-failing" && isDenied(new Error(message)),
      )?.message
    : undefined;
}

function describeProgress({ agents, health, clusterId }: TokenView, recovery: Recovery): string {
  const inCharge = nodesInCharge(recovery);
  const names = namesOf(inCharge);
  const crash = agents.find((agent) => inCharge.some((node) => isSamePeer(node, agent)))?.crash;
  if (isPreparing(recovery)) return `${names} is restoring the data, and the cluster still serves.`;
  if (recovery.isRollback && isPending(recovery)) return "The members are stopping.";
  if (recovery.state === "stopping")
    return `Waiting for ${names} to confirm that there is no leader.`;
  if (recovery.state === "restoring") return `${names} is restoring the data.`;
  if (recovery.state === "starting")
    return `${names} is starting cluster ${clusterId}${crash ? `, and its etcd keeps crashing: ${crash}` : ""}.`;
  return `Cluster ${clusterId} takes writes. Voters: ${Math.max(health.votersUp, 1)}.`;
}

/** What the agents say that a recovery waits for. */
export function explainDelay(view: TokenView, recovery: Recovery): string[] {
  const { agents, roster } = view;
  const isVoter = (node: RecoveryNode): boolean =>
    votersOf(roster?.members ?? []).some((member) => isSamePeer(member, node));
  const awaited =
    recovery.state === "done"
      ? recovery.nodes.filter((node) => !isVoter(node))
      : nodesInCharge(recovery);
  const advice = isUnderWay(recovery) ? " If it is gone, run this again to do without it." : "";
  return awaited.map((node) => {
    const agent = agents.find((each) => isSamePeer(each, node));
    return !agent?.isLive || isSilent(view, node)
      ? `${node.name}'s agent is silent.${advice}`
      : `${node.name}: ${agent.detail}`;
  });
}

/** Tells of a recovery's steps until its nodes are voters, it has failed, its cluster takes no writes or refuses its agent, or the time is up. Resolves to the token as last seen. */
export async function followRecovery(
  token: TokenClient,
  { id, holders }: Ordered,
  patience: number,
): Promise<TokenView & { recovery: Recovery }> {
  const deadline = performance.now() + patience;
  let explainAt = Infinity;
  for (let told = ""; ; await sleep(pollInterval)) {
    const view = await patiently(() => token.show());
    const { recovery, health, targetSize } = view;
    if (recovery?.id !== id)
      throw new Error(
        "another recovery, or a reset, has taken this one's place: see `muster status`",
      );
    const voters = Math.min(recovery.nodes.length, targetSize);
    const isOver =
      recovery.state === "done" && (health.votersUp >= voters || whyNoWrites(view, holders));
    if (isOver || recovery.state === "failed" || findLockout(view) || performance.now() >= deadline)
      return { ...view, recovery };
    const progress = describeProgress(view, recovery);
    if (progress !== told) {
      tell(progress);
      explainAt = performance.now() + longestStep;
    } else if (performance.now() >= explainAt) {
      tell(...explainDelay(view, recovery));
      explainAt = performance.now() + 4 * longestStep;
    }
    told = progress;
  }
}
