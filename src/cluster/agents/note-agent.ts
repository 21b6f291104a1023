import { hashKey } from "../../discovery/keys.ts";
import { limits } from "../../discovery/limits.ts";
import { isSamePeer } from "../../etcd/peer.ts";
import type { Cluster } from "../cluster.ts";
import { noCluster, type TokenAndCluster } from "../cluster.ts";
import { presentMembers } from "../health/health.ts";
import { datedSnapshots, lastSnapshotAfter } from "../health/last-snapshot.ts";
import {
  byName,
  forgetTime,
  isHeard,
  membersAgents,
  reportsFor,
  type StoredAgent,
} from "./agent.ts";
import { activeDrain, drainAfter } from "./drain.ts";
import { hasMembersSecret, marksAfter } from "./marks.ts";
import type { Heartbeat } from "./requests.ts";
import { isVouchedFor, vouchedIdsAfter } from "./vouching.ts";

/** For how long it has led. A heartbeat that is only repeated has no vitals, and proves nothing new. */
function leadershipAfter(
  before: StoredAgent | undefined,
  { vitals, memberId, isServing }: Heartbeat,
  now: number,
): StoredAgent["led"] {
  if (!isServing) return undefined;
  if (!vitals) return before?.led;
  if (vitals.leaderId !== memberId) return undefined;
  return {
    from: before?.led && before.vitals?.term === vitals.term ? before.led.from : now,
    to: now,
  };
}

function agentFrom(beat: Heartbeat, before: StoredAgent | undefined, now: number): StoredAgent {
  const { name, peerUrls, clientUrls, activity, detail, deadAfter, memberId, runId } = beat;
  const { crash, certificate, obstacle, failure, denial, snapshots } = beat;
  const { isServing = false, metricsUrl, secretId, agentKeys: [newestKey] = [] } = beat;
  return {
    ...{ name, peerUrls, clientUrls, activity, detail, deadAfter, memberId, runId },
    ...{ crash, certificate, obstacle, failure, denial, snapshots, isServing },
    // One whose etcd keeps crashing tries again, but nobody should wait or leave for it.
    canJoin: beat.canJoin && crash === undefined,
    metricsUrl,
    zone: beat.zone,
    agentVersion: beat.agentVersion,
    etcdVersion: beat.etcdVersion,
    upkeep: beat.upkeep,
    empty: beat.empty,
    secretId,
    newestSecretId: newestKey && hashKey(newestKey),
    seenAt: now,
    firstSeenAt: before ? (before.firstSeenAt ?? before.seenAt) : now,
    runningAt: beat.isRunning ? now : (before?.runningAt ?? null),
    servingAt: isServing ? now : before?.servingAt,
    vitals: beat.vitals ?? before?.vitals,
    led: leadershipAfter(before, beat, now),
  };
}

/** The cluster after an agent's heartbeat. A member's agent is never forgotten, so it stays dead until it is replaced. */
export function noteAgent(records: TokenAndCluster, beat: Heartbeat, now: number): Cluster {
  const { cluster } = records;
  const before = cluster.agents.find((agent) => isSamePeer(agent, beat));
  const members = presentMembers(records);
  const isMember = members.some((member) => reportsFor(beat, member));
  const snapshots = isMember ? datedSnapshots(beat.snapshots, cluster, now) : undefined;
  const isProven = isVouchedFor(cluster, members, beat);
  const agent: StoredAgent = {
    ...agentFrom({ ...beat, snapshots }, before, now),
    shared: isProven ? beat.shared : before?.shared,
    ...(hasMembersSecret(cluster.marks, beat) && {
      hasSecretSince: (before?.runId === beat.runId && before?.hasSecretSince) || now,
    }),
  };
  const ofMembers = membersAgents(members, cluster.agents);
  const others = cluster.agents.filter(
    (other) => other !== before && (now < forgetTime(other) || ofMembers.has(other)),
  );
  return {
    ...cluster,
    hadAgents: true,
    agents: [...others, agent].sort(byName),
    ...(isMember && {
      lastSnapshot: lastSnapshotAfter(cluster, agent, before, beat.snapshots?.age !== undefined),
    }),
    ...(isProven && { vouchedIds: vouchedIdsAfter(cluster, members, beat) }),
    marks: marksAfter(records, beat),
    drain: drainAfter(activeDrain(cluster, now), beat, agent.isServing),
    strays: cluster.strays.filter((stray) => !isSamePeer(stray, beat)),
  };
}

/** The cluster after a heartbeat from another cluster or life. It is unchanged unless its health must tell of that. */
export function noteStray(
  { token, cluster }: TokenAndCluster,
  beat: Heartbeat,
  now: number,
): Cluster {
  const { name, peerUrls, deadAfter, obstacle } = beat;
  const isNews = beat.isServing || obstacle;
  if (cluster === noCluster || !token.founding || token.tombstone || !isNews) return cluster;
  const clusterId = beat.cluster?.clusterId ?? beat.clusterId ?? null;
  const others = cluster.strays.filter((stray) => isHeard(stray, now) && !isSamePeer(stray, beat));
  const strays = [...others, { name, peerUrls, deadAfter, obstacle, clusterId, seenAt: now }]
    .sort(byName)
    .slice(0, limits.strays);
  return { ...cluster, strays };
}
