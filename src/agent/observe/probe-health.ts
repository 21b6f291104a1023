import { addressesOf } from "../../api/addresses.ts";
import type { TokenView } from "../../api/token-view.ts";
import type { StoredAgent } from "../../cluster/agents/agent.ts";
import { noCluster } from "../../cluster/cluster.ts";
import { assessHealth, type Health } from "../../cluster/health/health.ts";
import { describeProbes, presenceOf } from "../../etcd/cluster.ts";
import type { Access } from "../../etcd/live/access.ts";
import { isServingAt } from "../../etcd/live/client.ts";
import type { Survey } from "../../etcd/live/clusters.ts";
import { alarmsOf, findClusters } from "../../etcd/live/survey.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { vitalsOf } from "./vitals.ts";

/** A cluster's health by probes from here. */
export interface ProbedHealth {
  health: Health;
  /** Why some member could not be judged. */
  doubt: string | null;
}

/** The members as the cluster itself lists them, or else as the token does. */
function membersOf(view: TokenView, { clusters, probes }: Survey): ClusterMember[] {
  const seen = [...clusters, ...probes].find(
    ({ clusterId, members }) => members.length > 0 && clusterId === (view.clusterId ?? clusterId),
  );
  return (
    seen?.members ??
    view.roster?.members ??
    view.members.map(({ id, name, peerUrls }) => ({
      id: id ?? "",
      name,
      peerUrls,
      clientUrls: [],
      isLearner: false,
    }))
  );
}

/** What a member's agent would report, if it had one. Nothing if it runs and does not say how it stands. */
async function standInFor(
  member: ClusterMember,
  clusterId: string | null,
  { probes }: Survey,
  access: Access,
  now: number,
): Promise<StoredAgent[]> {
  const own = probes.find(
    (seen) =>
      seen.status?.memberId === member.id && seen.clusterId === (clusterId ?? seen.clusterId),
  );
  const presence = presenceOf(member, clusterId, probes);
  const isInSight = probes.some(({ state }) => state === "answered");
  const hangs = probes.some(({ url, state }) => state === "hung" && member.peerUrls.includes(url));
  const status = own?.status;
  if (!status && (presence === "running" || (presence === "unseen" && !isInSight && !hangs)))
    return [];
  const isServing =
    !!own && !!status?.leaderId && (status.isLearner || (await isServingAt(own.url, access)));
  return [
    {
      ...{
        name: member.name,
        peerUrls: member.peerUrls,
        clientUrls: member.clientUrls,
        memberId: member.id,
      },
      ...{ activity: "", detail: "", seenAt: now, deadAfter: Number.POSITIVE_INFINITY, isServing },
      runningAt: status ? now : null,
      vitals:
        own && status
          ? vitalsOf({ ...status, alarms: await alarmsOf({ ...status, url: own.url }, access) })
          : undefined,
      led: isServing && status?.leaderId === member.id ? { from: now - 1, to: now } : undefined,
    },
  ];
}

/** Judges a cluster that has no agents, by the same rules as the service does one that has. */
export async function probeHealth(
  view: TokenView,
  endpoints: readonly string[],
  access: Access,
): Promise<ProbedHealth> {
  const survey = await findClusters({ ...addressesOf(view), named: endpoints }, access);
  const members = membersOf(view, survey);
  const now = Date.now();
  const agents = (
    await Promise.all(
      members.map((member) => standInFor(member, view.clusterId, survey, access, now)),
    )
  ).flat();
  const cluster = { ...noCluster, agents, roster: { members, raftIndex: 0, at: now } };
  const unanswered = survey.probes.filter(({ state }) => state !== "answered");
  return {
    health: assessHealth({ members, targetSize: view.targetSize, cluster }, { now }),
    doubt:
      agents.length < members.length
        ? `Not every member told how it stands (${describeProbes(unanswered)}). Give --endpoints that can be reached, and --cacert, --cert, --key and --user as etcdctl needs them`
        : null,
  };
}
