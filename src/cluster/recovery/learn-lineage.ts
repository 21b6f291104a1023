import { livesOf } from "../../discovery/life-id.ts";
import { type Requester, withEvent } from "../../discovery/lifecycle.ts";
import { limits } from "../../discovery/limits.ts";
import { beginNextLife } from "../../discovery/lives.ts";
import type { Ancestor, Token } from "../../discovery/token.ts";
import type { SignedLineage } from "../../etcd/data-dir/signed-lineage.ts";
import { type ClusterMember, hasStarted } from "../../etcd/member.ts";
import type { Heartbeat } from "../agents/requests.ts";
import { noCluster } from "../cluster.ts";
import { adopt } from "../membership.ts";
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
function settle(recovery: Recovery, { earlier }: SignedLineage): Recovery {
  const failure = "the service was restored from a backup, and has learnt of a later cluster";
  return earlier.some(({ recoveryId }) => recoveryId === recovery.id)
    ? { ...recovery, state: "done" }
    : { ...recovery, state: "failed", failure };
}

/** Brings a token whose database was restored past the recoveries and resets that it has lost. */
export function learnLineage(token: Token, beat: Heartbeat, requester: Requester): Token {
  const { signedLineage: lineage } = beat;
  if (!lineage || lineage.life <= token.life || token.tombstone) return token;
  const { life, lifeId, clusterId, earlier } = lineage;
  const { clusterLifeId } = livesOf(token);
  const lost = earlier.slice(0, earlier.findLastIndex((each) => each.lifeId === clusterLifeId) + 1);
  const members = membersIn(beat, lineage);
  if (lost.length === 0 || members.length === 0 || !isSignedBy(token, lineage)) return token;

  const emptied = beginNextLife(token, requester.source, requester.now);
  const [known, ...older] = emptied.ancestors;
  const learnt = lost.map(
    (each): Ancestor => ({
      ...{ name: token.name, endedBy: "reset", members: [], overflow: [] },
      ...(each.lifeId === clusterLifeId && known),
      ...each,
    }),
  );
  const renewed = withEvent(
    {
      ...{ ...emptied, life, lifeId, timeline: token.timeline },
      // With a cluster of the same ids in its lineage, adopting would undo a reset.
      ancestors: [],
      crew: { ...noCluster, left: token.crew?.left ?? [] },
      ...(token.recovery &&
        isPending(token.recovery) && { recovery: settle(token.recovery, lineage) }),
    },
    requester,
    "membership",
    `the database was older than the cluster, and ${beat.name} has told it of life ${life}`,
  );
  const adopted = adopt(renewed, { clusterId, members, raftIndex: 0 }, true, requester).token;
  if (!adopted?.founding) return token;
  return {
    ...adopted,
    founding: { ...adopted.founding, adoptedLifeIds: [lifeId] },
    ancestors: [...learnt, ...older].slice(0, limits.ancestors),
  };
}
