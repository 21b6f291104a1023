import { clusterIdFrom, type Origin } from "../../etcd/ids.ts";
import type { Peer } from "../../etcd/peer.ts";
import type { Position } from "../../etcd/position.ts";

// A recovery is stored with the cluster, and so belongs to the database format.

/**
 * Until `starting`, the token stands for the old cluster and no data dir has moved, so a recovery
 * can fail or give way to another. From then on it stands for the new one.
 */
export const recoveryStates = ["stopping", "restoring", "starting", "done", "failed"] as const;

/** A node that takes part, and so may move its data aside. */
export interface RecoveryNode extends Peer {
  /** Where its log ended when the person was shown what would be lost. */
  end?: Position | undefined;
  hasStopped?: boolean | undefined;
}

/** What a person has consented to. */
export interface RecoveryOrder {
  /** Random. The new cluster's id derives from it. */
  id: string;
  /** The first founds the new cluster. */
  nodes: RecoveryNode[];
  /** Without one, the founder's own data dir is the source. */
  snapshot?: string | undefined;
  /** The least revision of the new cluster, where etcd can raise it. */
  revisionFloor: number;
  /** The token's cluster has a leader, but has never held a key. */
  isOverEmpty?: boolean | undefined;
}

/** Why a recovery failed. The fields beside `failure` are the causes that another try can avoid. */
export interface RecoveryFailure {
  failure?: string | undefined;
  /** Its snapshot is damaged. */
  isDamaged?: boolean | undefined;
  /** Its snapshot needs this version of etcd, such as `3.7`, and the founder's is older. */
  neededVersion?: string | undefined;
}

/** A cluster's last recovery. */
export interface Recovery extends RecoveryOrder, RecoveryFailure {
  state: (typeof recoveryStates)[number];
}

/** What an agent tells of a recovery. */
export interface RecoveryReport extends Peer, Pick<Recovery, "id">, RecoveryFailure {
  step: "stopped" | "restored" | "serving" | "failed";
}

/** Whether a recovery is ordered, and the token still stands for the old cluster. */
export function isPending(recovery: Recovery | null | undefined): boolean {
  return recovery?.state === "stopping" || recovery?.state === "restoring";
}

/** Whether agents are still to carry it out. */
export function isUnderWay(recovery: Recovery | null | undefined): boolean {
  return isPending(recovery) || recovery?.state === "starting";
}

/** The nodes whose agents must act next. */
export function nodesInCharge({ state, nodes }: Recovery): RecoveryNode[] {
  return state === "stopping" ? nodes.filter(({ hasStopped }) => !hasStopped) : nodes.slice(0, 1);
}

/** What the ids of a recovery's cluster derive from. */
export function originOf({ id, nodes }: RecoveryOrder): Origin {
  return { seed: `muster-${id}`, peerUrls: nodes.slice(0, 1).map(({ peerUrls }) => peerUrls) };
}

/** The id of a recovery's cluster. */
export function recoveredClusterId(order: RecoveryOrder): string {
  return clusterIdFrom(originOf(order));
}

/** The lives whose data the present cluster carries on, the latest first. A reset or rotation gave up any before. */
export function recoveredLives<Life extends { recoveryId?: string | undefined }>(
  lineage: readonly Life[],
): Life[] {
  const givenUp = lineage.findIndex(({ recoveryId }) => recoveryId === undefined);
  return lineage.slice(0, givenUp === -1 ? undefined : givenUp);
}

/** Whether a recovery has put the token's present cluster in this one's place. */
export function isGivenUp(
  clusterId: string | null,
  {
    lineage,
  }: { lineage: readonly { clusterId: string | null; recoveryId?: string | undefined }[] },
): boolean {
  return clusterId !== null && recoveredLives(lineage).some((life) => life.clusterId === clusterId);
}
