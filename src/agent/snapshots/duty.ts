import { basename } from "node:path";
import type { TokenView } from "../../api/token-view.ts";
import { sourceOf } from "../../cluster/recovery/recovery.ts";
import { votersOf } from "../../etcd/cluster.ts";
import { ownerOf } from "../../snapshots/label.ts";
import type { SnapshotSource } from "../../snapshots/save.ts";
import { turnDelayOf } from "../../snapshots/schedule.ts";
import type { Facts } from "../facts.ts";
import type { NodeSettings, SnapshotSettings } from "../settings/node.ts";

// What a turn's facts mean for a node's snapshots.

/** A voter that may take its cluster's snapshots. */
export interface EligibleVoter extends SnapshotSource {
  /** How long it waits in each period, so that the voters before it can take the snapshot. */
  delay: number;
  node: NodeSettings;
  term: number;
  revision: number;
}

/** None for a member that does not serve, or that may be on an old copy of its data. */
export function eligibleVoterOf(
  facts: Facts,
  { every }: SnapshotSettings,
): EligibleVoter | undefined {
  if (facts.state !== "running" || !facts.isServing || facts.missedMark) return undefined;
  const { cluster, record, memberId, node } = facts;
  const voters = votersOf(cluster?.members ?? []);
  const self = voters.find(({ id }) => id === memberId);
  if (!cluster || !self || record?.clusterId !== cluster.clusterId) return undefined;
  const status = cluster.nodes.find((each) => each.memberId === memberId);
  return {
    url: node.clientUrls[0] ?? "",
    access: node.access,
    node,
    term: status?.raftTerm ?? 0,
    revision: status?.revision ?? 0,
    owner: ownerOf(cluster.clusterId, record.life, record.lifeId),
    delay: turnDelayOf(self.id, voters, cluster.leaderId, every),
  };
}

/** The snapshots that a question or a recovery names. */
export function snapshotsInUse({ inquiries, recovery }: TokenView): (string | undefined)[] {
  const ordered = recovery ? [sourceOf(recovery), recovery.presentSnapshot] : [];
  // A path may lead into the store.
  return [...inquiries.map(({ named, outside }) => named ?? outside), ...ordered].map(
    (each) => each && basename(each),
  );
}
