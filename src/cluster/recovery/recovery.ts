import * as z from "zod";
import { limits } from "../../discovery/limits.ts";
import { isQuorum, votersOf } from "../../etcd/cluster.ts";
import { clusterIdFrom, type Origin } from "../../etcd/ids.ts";
import { type ClusterMember, namesOf } from "../../etcd/member.ts";
import { type Peer, sharesUrl } from "../../etcd/peer.ts";
import { peerSchema } from "../agents/requests.ts";
import { storedSnapshotSchema } from "./holdings.ts";
import { outsideSchema } from "./inquiry.ts";

// A recovery is stored with the cluster, and so belongs to the database format.

/**
 * Until `starting`, the token stands for the old cluster and no data dir has moved, so a recovery
 * can fail or give way to another. From then on it stands for the new one.
 */
export const recoveryStates = ["stopping", "restoring", "starting", "done", "failed"] as const;

const count = z.int().nonnegative();
const id = z
  .string()
  .regex(/^[0-9a-f]{16,32}$/)
  .describe("Random. The new cluster's id derives from it");
const causes = {
  isDamaged: z.boolean().optional().describe("It failed because its snapshot is damaged"),
  neededVersion: z
    .string()
    .regex(/^\d{1,3}\.\d{1,3}$/)
    .optional()
    .describe("It failed because its snapshot needs this version of etcd, such as 3.7"),
};

const nodeSchema = peerSchema.extend({
  end: z
    .object({ term: count, index: count })
    .optional()
    .describe("Where its log ends. The recovery fails if that has changed"),
});

/** What a person has consented to. */
export const recoveryOrderSchema = z.strictObject({
  id,
  nodes: z
    .array(nodeSchema)
    .min(1)
    .max(limits.answers)
    .describe("Those that may move their data aside. The first founds the new cluster"),
  snapshot: storedSnapshotSchema.shape.name
    .optional()
    .describe("In the founder's store. Without this or `outside`, its own data dir is the source"),
  outside: outsideSchema.optional(),
  revisionFloor: count.describe("The least revision of the new cluster, where etcd can raise it"),
  isOverEmpty: z.boolean().optional().describe("The cluster has a leader, but never held a key"),
  isRollback: z
    .boolean()
    .optional()
    .describe(
      "The cluster may have a leader. It serves until the founder has restored the snapshot",
    ),
  presentSnapshot: storedSnapshotSchema.shape.name
    .optional()
    .describe("The one that was taken before a rollback, and undoes it"),
});

/** A cluster's last recovery. */
export const recoverySchema = z
  .object({
    ...recoveryOrderSchema.shape,
    nodes: z.array(nodeSchema.extend({ hasStopped: z.boolean().optional() })),
    // As with a token's state, agents must not act on one that they do not know.
    state: z.enum(recoveryStates),
    failure: z.string().optional(),
    ...causes,
  })
  .meta({ id: "Recovery" });

/** What an agent tells of a recovery. */
export const recoveryReportSchema = peerSchema.extend({
  id,
  step: z.enum(["stopped", "restored", "serving", "failed"]),
  failure: z.string().max(limits.sentenceLength).optional(),
  ...causes,
});

export type RecoveryOrder = z.infer<typeof recoveryOrderSchema>;
export type Recovery = z.infer<typeof recoverySchema>;
export type RecoveryReport = z.infer<typeof recoveryReportSchema>;
export type RecoveryNode = Recovery["nodes"][number];
/** Why a recovery failed. The fields beside `failure` are the causes that another try can avoid. */
export type RecoveryFailure = Pick<Recovery, "failure" | keyof typeof causes>;

/** Whether a recovery is ordered, and the token still stands for the old cluster. */
export function isPending(recovery: Recovery | null | undefined): boolean {
  return recovery?.state === "stopping" || recovery?.state === "restoring";
}

/** Whether agents are still to carry it out. */
export function isUnderWay(recovery: Recovery | null | undefined): boolean {
  return isPending(recovery) || recovery?.state === "starting";
}

/** The name, path or URL of the snapshot that a recovery restores. None for a data dir. */
export function sourceOf({ snapshot, outside }: RecoveryOrder): string | undefined {
  return outside ?? snapshot;
}

/** Whether the cluster still serves, as the founder of its rollback restores first and then is the first to stop. */
export function isPreparing({ isRollback, state, nodes }: Recovery): boolean {
  return isRollback === true && state === "stopping" && !nodes[0]?.hasStopped;
}

/** The nodes whose agents must act next. */
export function nodesInCharge(recovery: Recovery): RecoveryNode[] {
  const { state, nodes } = recovery;
  return state === "stopping" && !isPreparing(recovery)
    ? nodes.filter(({ hasStopped }) => !hasStopped)
    : nodes.slice(0, 1);
}

/** Why a live cluster could go on taking writes, though these nodes stop. */
export function whyTwoClusters(
  members: readonly ClusterMember[],
  nodes: readonly Peer[],
): string | undefined {
  const others = votersOf(members).filter((voter) => !nodes.some((node) => sharesUrl(node, voter)));
  return isQuorum(others.length, members)
    ? `no agent would stop ${namesOf(others)}, and so the old cluster could go on taking writes. Run \`muster run\` there, or stop etcd there`
    : undefined;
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
