import { withEvent } from "../../discovery/lifecycle.ts";
import { limits } from "../../discovery/limits.ts";
import { livesOf } from "../../discovery/lives.ts";
import type { Requester } from "../../discovery/policy.ts";
import type { Ancestor } from "../../discovery/token.ts";
import type { SignedLineage } from "../../etcd/data-dir/signed-lineage.ts";
import { type ClusterMember, hasStarted } from "../../etcd/member.ts";
import { adopt, makeWay } from "../adopt.ts";
import type { Heartbeat } from "../agents/requests.ts";
import type { TokenAndCluster } from "../cluster.ts";
import { isPending, type Recovery } from "./recovery.ts";
import { isSignedBy } from "./sign-lineage.ts";

/** The members that a heartbeat vouches for. One that has not started could pass for a founder that is still to boot. */
function membersIn(beat: Heartbeat, { clusterId }: SignedLineage): ClusterMember[] {
  const { cluster, memberId, name, peerUrls, clientUrls } = beat;
  if (cluster?.clusterId === clusterId) return cluster.members.filter(hasStarted);
  return memberId && beat.clusterId === clusterId
    ? [{ id: memberId, name, peerUrls, clientUrls, isLearner: false }]
    : [];
}

/** An order that the token still holds is either among the lost ones, or was planned without them. */
function endOrder(recovery: Recovery, { earlier }: SignedLineage): Recovery {
  const failure = "the service was restored from a backup, and has learnt of a later cluster";
  return earlier.some(({ recoveryId }) => recoveryId === recovery.id)
    ? { ...recovery, state: "done" }
    : { ...recovery, state: "failed", failure };
}

/** Brings a token whose database was restored past the recoveries and resets that it has lost. */
export function learnLineage(
  records: TokenAndCluster,
  beat: Heartbeat,
  requester: Requester,
): TokenAndCluster {
  const { token, cluster } = records;
  const { signedLineage: lineage } = beat;
  if (!lineage || lineage.life <= token.life || token.tombstone) return records;
  const { life, lifeId, clusterId, earlier } = lineage;
  const { clusterLifeId } = livesOf(token);
  const lost = earlier.slice(0, earlier.findLastIndex((each) => each.lifeId === clusterLifeId) + 1);
  const members = membersIn(beat, lineage);
  if (lost.length === 0 || members.length === 0 || !isSignedBy(records, lineage)) return records;

  const emptied = makeWay(records, requester);
  const [known, ...older] = emptied.token.ancestors;
  const learnt = lost.map(
    (each): Ancestor => ({
      ...{ token: token.id, endedBy: "reset", members: [], overflow: [] },
      ...(each.lifeId === clusterLifeId && known),
      ...each,
    }),
  );
  const news = `the database was older than the cluster, and ${beat.name} has told it of life ${life}`;
  const { recovery } = cluster;
  const renewed = {
    // With a cluster of the same ids in its lineage, adopting would undo a reset.
    token: withEvent(
      { ...emptied.token, life, lifeId, ancestors: [] },
      requester,
      "membership",
      news,
    ),
    cluster: {
      ...emptied.cluster,
      ...(recovery && isPending(recovery) && { recovery: endOrder(recovery, lineage) }),
    },
  };
  const adopted = adopt(renewed, { clusterId, members, raftIndex: 0 }, true, requester);
  const { founding } = adopted.token;
  return {
    cluster: adopted.cluster,
    token: {
      ...adopted.token,
      ...(founding && { founding: { ...founding, adoptedLifeIds: [lifeId] } }),
      ancestors: [...learnt, ...older].slice(0, limits.ancestors),
    },
  };
}
