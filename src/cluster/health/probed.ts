import {
  adviseAccess,
  assessQuorum,
  describeProbes,
  explainQuorum,
  isQuorum,
  presenceOf,
  unstartedVoters,
  votersOf,
} from "../../etcd/cluster.ts";
import type { LiveCluster, Survey } from "../../etcd/live/clusters.ts";
import type { TlsNeed } from "../../etcd/live/failure.ts";
import { secretAdvice } from "../../etcd/live/failure.ts";
import { type ClusterMember, hasStarted, labelOf, namesOf } from "../../etcd/member.ts";
import { spokenList } from "../../text/list.ts";
import { sh } from "../../text/shell.ts";
import { vitalsOf } from "../agents/vitals.ts";
import { noCluster } from "../cluster.ts";
import { type Health, judgeSituation } from "./health.ts";
import { isWorking, type JudgedMember, nameOf } from "./members.ts";
import { isAboutState } from "./problems.ts";

// Turns probes into the facts that heartbeats otherwise give. The same rules then judge them.

/** Which cluster to judge, and what is known of it beforehand. */
export interface Sought {
  /** Null for whichever answers. */
  clusterId: string | null;
  /** Which of two with that id. */
  cluster?: LiveCluster | undefined;
  /** Its members, should none answer. */
  members?: readonly ClusterMember[];
  targetSize?: number;
  /** The members that the service has as `starting`, which one look cannot tell. */
  startingIds?: readonly (string | null)[];
  /** Its token has just filled, and no agent has seen it serve. */
  isNew?: boolean;
  /** The command that brings it back. */
  remedy: string;
}

/** A cluster's health by probes from here. */
export interface ProbedHealth {
  health: Health;
  clusterId: string | null;
  /** Absent unless a leader and the members were told. */
  cluster: LiveCluster | undefined;
  /** Why no voter was seen to serve, and whether that proves a lost quorum. */
  noLeader: string | undefined;
  /** What the caller lacks, if only that hides the leader. */
  need?: TlsNeed | undefined;
  /** What the probes could not settle. */
  doubt: string | undefined;
}

/** A survey, and the cluster in it that is judged. */
interface Look extends Pick<ProbedHealth, "clusterId" | "cluster"> {
  survey: Survey;
  members: readonly ClusterMember[];
  /** etcd itself has listed them. A token does not tell who has started. */
  areTold: boolean;
  startingIds: Sought["startingIds"];
}

/** Whether what answers at a member's address is an etcd of another cluster. */
function isTakenOver(member: ClusterMember, { clusterId, survey: { probes } }: Look): boolean {
  return (
    presenceOf(member, clusterId, probes) === "absent" &&
    probes.some(({ url, state }) => state === "answered" && member.peerUrls.includes(url))
  );
}

/** A member that only turns us away, or whose client URL is not meant for this machine, is not down. */
function stateOf(member: ClusterMember, look: Look): JudgedMember["state"] {
  const { clusterId, cluster, members, survey } = look;
  const { probes, stalledUrls = [], isHealthyAt = {} } = survey;
  const node = cluster?.nodes.find(({ memberId }) => memberId === member.id);
  if (node) return stalledUrls.includes(node.url) ? "no-leader" : "up";
  const presence = presenceOf(member, clusterId, probes);
  if (presence === "leaderless") return "no-leader";
  const checks = (of: ClusterMember): boolean[] =>
    of.clientUrls.flatMap((url) => isHealthyAt[url] ?? []);
  if (presence !== "absent" && checks(member).length > 0)
    return checks(member).includes(true) ? "up" : "no-leader";
  if (presence !== "running" && unstartedVoters([member]).length > 0) return "dead";
  if (presence === "absent") return "late";
  const isSilent =
    presence === "unseen" ||
    probes.some(({ url, state }) => state === "hung" && member.clientUrls.includes(url));
  // Unless others serve, the silence may be this machine's fault.
  return isSilent && (cluster || members.flatMap(checks).includes(true)) ? "late" : "unknown";
}

function explainAbsence(member: ClusterMember, look: Look): Required<JudgedMember>["absence"] {
  const address = member.peerUrls.join(",");
  const endpoint = look.cluster?.nodes[0]?.url;
  const isTaken = isTakenOver(member, look);
  const { code } =
    sh`sudo muster doctor ${isTaken && endpoint ? ["--local", "--endpoints", endpoint] : []}`;
  const silence =
    hasStarted(member) || !look.areTold
      ? "did not answer"
      : `${member.name ? "is listed" : "was added"} but has never started`;
  return {
    cause: `${isTaken ? "an etcd of another cluster runs" : `it ${silence}`} at ${address}`,
    advice: { next: code.trim(), note: `on ${labelOf(member)}` },
  };
}

function judgeMember(member: ClusterMember, look: Look, now: number): JudgedMember {
  const { clusterId, cluster, survey } = look;
  const status =
    cluster?.nodes.find(({ memberId }) => memberId === member.id) ??
    survey.probes.find(
      (seen) => seen.clusterId === clusterId && seen.status?.memberId === member.id,
    )?.status;
  const state = stateOf(member, look);
  return {
    ...member,
    agent: undefined,
    agents: [],
    state: state !== "up" && look.startingIds?.includes(member.id) ? "starting" : state,
    vitals: status ? vitalsOf({ ...status, alarms: cluster?.alarms ?? status.alarms }) : undefined,
    lastSignAt: status ? now : null,
    absence: explainAbsence(member, look),
  };
}

function whyNoLeader(look: Look): string {
  const { clusterId, members, survey } = look;
  const unstarted = unstartedVoters(members);
  if (unstarted.length > 0) return `the voter at ${namesOf(unstarted)} was added and never started`;
  const absent = members.filter((each) => presenceOf(each, clusterId, survey.probes) === "absent");
  const taken = absent.filter((member) => isTakenOver(member, look));
  const stopped = absent.filter((member) => !taken.includes(member));
  return [
    ...(taken.length > 0 ? [`another cluster runs on ${namesOf(taken)}`] : []),
    ...(stopped.length > 0 ? [`nothing listens at the peer address of ${namesOf(stopped)}`] : []),
  ].join(", and ");
}

/** For a cluster of which no voter was seen to serve. */
function explainNoLeader(
  look: Look,
  { remedy, isNew }: Sought,
): { message: string; isLost: boolean; need?: TlsNeed } {
  const { clusterId, members, survey } = look;
  const quorum = assessQuorum(clusterId, members, survey);
  if (quorum.state === "held") {
    const message = `Cluster ${clusterId} names a leader, but no voter answered a read in time. Look at its members' logs, or give a longer --command-timeout`;
    return { message, isLost: false };
  }
  const cause = whyNoLeader(look);
  if (quorum.state === "unknown" && quorum.need && !cause) {
    const { url, lack, flags } = quorum.need;
    const message = `${url} runs, but cannot be asked without ${lack}. Give that with ${spokenList(flags)}. ${secretAdvice}. This shows no fault of the node, and nothing of its quorum`;
    return { message, isLost: false, need: quorum.need };
  }
  const sight = survey.probes.some((seen) => clusterId !== null && seen.clusterId === clusterId)
    ? `Cluster ${clusterId} answers, but no leader was reached${cause && `: ${cause}`}`
    : `None of ${namesOf(members)} answers`;
  if (isNew && quorum.state === "unknown" && !quorum.isShutOut && !members.some(hasStarted)) {
    const message = `${sight}. Its token has just filled, so it may still be starting. Quorum is unknown (${describeProbes(survey.probes)})`;
    return { message, isLost: false };
  }
  return { message: `${sight}. ${explainQuorum(quorum, remedy)}`, isLost: quorum.state === "lost" };
}

/** Judges a cluster by a survey. */
export function assessProbes(survey: Survey, sought: Sought, now = Date.now()): ProbedHealth {
  const { clusters, probes } = survey;
  const answer = [...clusters, ...probes].find(
    (seen) => seen.members.length > 0 && seen.clusterId === (sought.clusterId ?? seen.clusterId),
  );
  const clusterId = sought.clusterId ?? answer?.clusterId ?? null;
  const cluster = sought.cluster ?? clusters.find((each) => each.clusterId === clusterId);
  const listed = (cluster ?? answer ?? sought).members ?? [];
  const { startingIds } = sought;
  const areTold = !!(cluster ?? answer);
  const look = { survey, clusterId, cluster, members: listed, areTold, startingIds };
  const members = listed.map((member) => judgeMember(member, look, now));
  const voters = votersOf(members);
  const coming = voters.filter(({ state }) => state === "starting" || state === "unknown");
  const isComingUp =
    coming.some(({ state }) => state === "starting") && isQuorum(coming.length, members);
  const noLeader = voters.some(isWorking) || isComingUp ? undefined : explainNoLeader(look, sought);
  const health = judgeSituation({
    members,
    standbys: [],
    cluster: noCluster,
    targetSize: sought.targetSize ?? 0,
    now,
    probed: {
      lostQuorum: noLeader?.isLost ? noLeader.message : undefined,
      cluster,
      survey,
      clustersWithId: clusters.filter((each) => each.clusterId === clusterId),
    },
  });
  const unanswered = probes.filter(({ state }) => state !== "answered");
  const untold = members.some(({ state }) => state === "unknown")
    ? `Not every member told how it stands (${describeProbes(unanswered)}). ${survey.isCertificateAtFault ? adviseAccess(survey) : `Give --endpoints that can be reached, and --cacert, --cert, --key and --user as etcdctl needs them. ${secretAdvice}`}`
    : undefined;
  const doubt = noLeader && !noLeader.isLost ? noLeader.message : untold;
  return { health, clusterId, cluster, noLeader: noLeader?.message, need: noLeader?.need, doubt };
}

/** Whether probes have found a problem that agents report too, or have seen that it is over. */
export function isSettledBy(
  { problems, members, votersUp }: Health,
  { code, member }: { code: string; member?: string | undefined },
): boolean {
  if (problems.some((found) => found.code === code && found.member === member)) return true;
  if (code === "no-quorum") return votersUp > 0;
  if (code === "alarm") return members.some(({ vitals }) => vitals);
  return (
    isAboutState(code) &&
    members.some((each) => nameOf(each) === member && each.state !== "unknown")
  );
}
