import { type Finding, finding } from "../../api/diagnosis.ts";
import { alarmKinds } from "../../etcd/alarms.ts";
import {
  assessQuorum,
  corruptMembers,
  explainQuorum,
  isLeftBehind,
  presenceOf,
  seatsOf,
  unstartedVoters,
  workingVoters,
} from "../../etcd/cluster.ts";
import type { LiveCluster, Survey } from "../../etcd/live/clusters.ts";
import { isListening, type Probe } from "../../etcd/live/probe.ts";
import { type ClusterMember, hasStarted, namesOf } from "../../etcd/member.ts";
import { whyNotUpgrade } from "../../etcd/version-rules.ts";

function explainAlarms(cluster: LiveCluster): Finding[] {
  const { clusterId, alarms, members } = cluster;
  return alarmKinds.flatMap((kind): Finding[] => {
    const ids = alarms.filter((alarm) => alarm.kind === kind).map(({ memberId }) => memberId);
    if (ids.length === 0) return [];
    const named = ids
      .map(
        (id) =>
          members.find((member) => member.id === id)?.name ||
          (id === "0" ? "an unnamed member" : id),
      )
      .join(", ");
    const raised = `Cluster ${clusterId} refuses writes: the alarm ${kind} is raised for ${named}`;
    if (kind === "NOSPACE")
      return [
        finding(
          "error",
          "alarm-nospace",
          `${raised}. Compact, defragment one member at a time, and disarm it`,
        ),
      ];
    const cure =
      corruptMembers(cluster).length > 0
        ? "Replace that, and then disarm it"
        : "That does not show which member is wrong: compare `etcdctl endpoint hashkv --cluster`, replace any that differs from the majority with `muster plan replace`, and then run `etcdctl alarm disarm`";
    return [finding("error", "alarm-corrupt", `${raised}. ${cure}`)];
  });
}

function explainSplits(clusters: readonly LiveCluster[]): Finding[] {
  const sideOf = (cluster: LiveCluster): string => namesOf(workingVoters(seatsOf(cluster)));
  return clusters.flatMap((cluster, index) =>
    clusters
      .slice(index + 1)
      .filter(({ clusterId }) => clusterId === cluster.clusterId)
      .map((other): Finding => {
        const old = [cluster, other].find((side) =>
          isLeftBehind(side, side === cluster ? other : cluster),
        );
        const cure = old
          ? `${sideOf(old)} run on old data: stop etcd there, and keep their dirs`
          : "Stop the clients, and choose one";
        const message = `A second cluster runs under the id ${cluster.clusterId}, and both take writes: ${sideOf(cluster)}, and ${sideOf(other)}. ${cure}`;
        return finding("error", "second-cluster", message);
      }),
  );
}

/** Whether what answers at a member's address is an etcd of another cluster. */
function isTakenOver(member: ClusterMember, clusterId: string, probes: readonly Probe[]): boolean {
  return (
    presenceOf(member, clusterId, probes) === "absent" &&
    probes.some(({ url, state }) => state === "answered" && member.peerUrls.includes(url))
  );
}

/** For a cluster with auth on, whose members tell a stranger only whether they are healthy. */
function explainByHealth(
  clusterId: string,
  members: readonly ClusterMember[],
  healthyUrls: readonly string[],
  { probes }: Survey,
): Finding[] {
  const isUp = (member: ClusterMember): boolean =>
    member.clientUrls.some((url) => healthyUrls.includes(url)) ||
    // Its client URL may not be meant for this machine.
    (presenceOf(member, clusterId, probes) === "running" &&
      !probes.some((seen) => member.clientUrls.includes(seen.url) && isListening(seen)));
  const message = `Cluster ${clusterId} has auth on, and says only that it has a leader. Give --user to have its members and their keys compared`;
  return [
    ...members
      .filter((member) => !isUp(member))
      .map(({ id, name, peerUrls }) =>
        finding(
          "error",
          "member-down",
          `Member ${name || id} at ${peerUrls.join(",")} is down or not healthy. Run \`muster doctor\` on that machine`,
        ),
      ),
    finding("warning", "user-needed", message),
  ];
}

function whyNoLeader(
  clusterId: string,
  members: readonly ClusterMember[],
  { probes }: Survey,
): string {
  const unstarted = unstartedVoters(members);
  if (unstarted.length > 0) return `the voter at ${namesOf(unstarted)} was added and never started`;
  const absent = members.filter((member) => presenceOf(member, clusterId, probes) === "absent");
  const taken = absent.filter((member) => isTakenOver(member, clusterId, probes));
  const stopped = absent.filter((member) => !taken.includes(member));
  return [
    ...(taken.length > 0 ? [`another cluster runs on ${namesOf(taken)}`] : []),
    ...(stopped.length > 0 ? [`nothing listens at the peer address of ${namesOf(stopped)}`] : []),
  ].join(", and ");
}

function explainNoLeader(
  clusterId: string,
  survey: Survey,
  healthyUrls: readonly string[],
  remedy: string,
): Finding[] {
  const members =
    survey.probes.find((seen) => seen.clusterId === clusterId && seen.members.length > 0)
      ?.members ?? [];
  if (members.some(({ clientUrls }) => clientUrls.some((url) => healthyUrls.includes(url))))
    return explainByHealth(clusterId, members, healthyUrls, survey);
  const cause = whyNoLeader(clusterId, members, survey);
  const message = `Cluster ${clusterId} answers, but no leader was reached${cause ? `: ${cause}` : ""}. ${explainQuorum(assessQuorum(clusterId, members, survey), remedy)}`;
  return [finding("error", "no-leader", message)];
}

/** A member that only turns the doctor away, or whose client URL is not meant for this machine, is not down. */
function explainDown(
  member: ClusterMember,
  { clusterId, nodes }: LiveCluster,
  { probes }: Survey,
): Finding[] {
  const presence = presenceOf(member, clusterId, probes);
  const hangs = probes.some(
    ({ url, state }) => state === "hung" && member.clientUrls.includes(url),
  );
  if (nodes.some(({ memberId }) => memberId === member.id) || (presence === "running" && !hangs))
    return [];
  const { id, name, peerUrls } = member;
  const silence = hasStarted(member)
    ? "did not answer"
    : `${name ? "is listed" : "was added"} but has never started`;
  const state =
    presence === "running" || presence === "leaderless" ? "runs but follows no leader" : silence;
  const message = isTakenOver(member, clusterId, probes)
    ? `Member ${name || id} is missing: an etcd of another cluster runs at ${peerUrls.join(",")}. Run \`muster doctor --local --endpoints ${nodes[0]?.url}\` on that machine`
    : `Member ${name || id} ${state} at ${peerUrls.join(",")}. Run \`muster doctor\` on that machine`;
  return [finding("error", "member-down", message)];
}

/** For a cluster that should run, of which nothing answered. Only closed ports prove that it is down. */
export function explainSilence(
  members: readonly ClusterMember[],
  survey: Survey,
  isKnownToRun: boolean,
  remedy: string,
): Finding[] {
  if (
    members.length === 0 ||
    survey.clusters.length > 0 ||
    survey.probes.some(({ clusterId }) => clusterId !== null)
  )
    return [];
  const quorum = assessQuorum(null, members, survey);
  const severity = quorum.state === "lost" || isKnownToRun ? "error" : "warning";
  return [
    finding(
      severity,
      "no-leader",
      `None of ${namesOf(members)} answers. ${explainQuorum(quorum, remedy)}`,
    ),
  ];
}

/** What is wrong with the clusters that answered. */
export function explainSurvey(
  survey: Survey,
  healthyUrls: readonly string[],
  remedy: string,
): Finding[] {
  const { probes, clusters } = survey;
  const leaderless = new Set(probes.flatMap(({ clusterId }) => clusterId ?? []));
  for (const { clusterId } of clusters) leaderless.delete(clusterId);
  return [
    ...[...leaderless].flatMap((id) => explainNoLeader(id, survey, healthyUrls, remedy)),
    ...clusters.flatMap(explainAlarms),
    ...explainSplits(clusters),
    ...clusters
      .flatMap((cluster) => whyNotUpgrade(cluster) ?? [])
      .map((why) => finding("warning", "unfit-for-upgrade", `Do not upgrade to 3.6 yet: ${why}`)),
    ...clusters.flatMap((cluster) =>
      cluster.members.flatMap((member) => explainDown(member, cluster, survey)),
    ),
  ];
}

/** What an endpoint that the operator named did instead of answering. */
export function explainEndpoints({ probes }: Survey, named: readonly string[]): Finding[] {
  return probes
    .filter(({ url, state }) => named.includes(url) && state !== "answered")
    .map(({ url, state, failure }) =>
      state === "hung" || state === "rejected"
        ? finding(
            "error",
            "endpoint-silent",
            `${url} connects but gives no answer (${failure}). etcd does that while it waits in discovery, when it started without quorum, or as a proxy; or it needs TLS or user flags`,
          )
        : finding("error", "endpoint-unreachable", `${url} cannot be reached (${failure})`),
    );
}
