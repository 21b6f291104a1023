import type { TokenView } from "../../api/token-view.ts";
import { isQuorum, leaderIndexOf, seatsOf, workingVoters } from "../../etcd/cluster.ts";
import type { Status } from "../../etcd/live/client.ts";
import type { LiveCluster, Survey } from "../../etcd/live/clusters.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { sharesUrl } from "../../etcd/peer.ts";
import type { PortTimes } from "./port-watch.ts";

/** What an agent's own probes have shown of one member, turn after turn. */
export interface Track {
  /** Since when it has not been seen to work. */
  failingSince: number | undefined;
  /** Until when that is proven. A probe that is still waiting proves nothing. */
  failingUntil: number;
  index: number | undefined;
  leaderIndex: number | undefined;
}

/** When a survey was made, and what its addresses did in the time around it. */
export interface SurveyTimes {
  startedAt: number;
  endedAt: number;
  /** By URL. */
  ports: ReadonlyMap<string, PortTimes>;
}

/** What a member itself said on a client port. */
export function statusOf(
  { id }: ClusterMember,
  { clusterId }: LiveCluster,
  { probes }: Survey,
): Status | undefined {
  return (
    probes.find((seen) => seen.clusterId === clusterId && seen.status?.memberId === id)?.status ??
    undefined
  );
}

/** Whether those that answered are one cluster, the node's own, and a quorum of it. Then the silent members change no decision. */
export function isClearWithoutSilent({ clusters }: Survey, clusterId: string | null): boolean {
  const [cluster, other] = clusters;
  return (
    cluster?.clusterId === clusterId &&
    !other &&
    isQuorum(workingVoters(seatsOf(cluster)).length, cluster.members)
  );
}

/** For which time a member that does not work in this survey is known to have failed. */
function failureOf(
  { peerUrls, clientUrls }: ClusterMember,
  last: Track | undefined,
  { startedAt, endedAt, ports }: SurveyTimes,
): Pick<Track, "failingSince" | "failingUntil"> {
  const own = [...peerUrls, ...clientUrls].map((url) => ports.get(url));
  // A time-out shows that the member was silent all along, unless another of its ports was not.
  const silentSince = Math.max(startedAt, ...own.map((port) => port?.silence?.from ?? endedAt));
  const answeredAt = Math.max(...own.map((port) => port?.answeredAt ?? -Infinity));
  return {
    failingSince: Math.max(last?.failingSince ?? silentSince, answeredAt),
    failingUntil: Math.min(endedAt, ...own.map((port) => port?.silence?.to ?? endedAt)),
  };
}

/** Follows each member for one more turn. One that answers without a leader, or stays behind it, does not work. */
export function trackMembers(
  before: ReadonlyMap<string, Track>,
  cluster: LiveCluster,
  survey: Survey,
  view: TokenView | null,
  times: SurveyTimes,
): Map<string, Track> {
  const leaderIndex = leaderIndexOf(cluster);
  const track = (member: ClusterMember): Track => {
    const [last, status] = [before.get(member.id), statusOf(member, cluster, survey)];
    const index = status?.raftIndex;
    // A learner stands still for as long as it takes to receive the db.
    const isStalled =
      !member.isLearner &&
      index !== undefined &&
      index === last?.index &&
      index < (last.leaderIndex ?? 0);
    // A peer port does not say whose it is, and addresses change hands.
    const isTakenOver = view?.agents.some(
      (agent) =>
        agent.isLive && sharesUrl(agent, member) && (agent.memberId ?? member.id) !== member.id,
    );
    const answersPeers = survey.probes.some(
      (seen) => seen.clusterId === cluster.clusterId && member.peerUrls.includes(seen.url),
    );
    const works = status ? status.leaderId !== null && !isStalled : answersPeers && !isTakenOver;
    const failure = failureOf(member, last, times);
    return {
      ...failure,
      failingSince: works ? undefined : failure.failingSince,
      index,
      leaderIndex,
    };
  };
  return new Map(cluster.members.map((member) => [member.id, track(member)]));
}

/** For how long each failing member has failed, by id. */
export function failingTimes(tracks: ReadonlyMap<string, Track>): Map<string, number> {
  return new Map(
    [...tracks].flatMap(([id, { failingSince, failingUntil }]): [string, number][] =>
      failingSince === undefined ? [] : [[id, Math.max(0, failingUntil - failingSince)]],
    ),
  );
}
