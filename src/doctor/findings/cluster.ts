import { type Finding, finding } from "../../api/diagnosis.ts";
import type { ProblemView } from "../../api/health-view.ts";
import { clusterMembersOf, isJustFounded } from "../../api/present-members.ts";
import { startingIdsOf } from "../../api/show-health.ts";
import type { TokenView } from "../../api/token-view.ts";
import { assessProbes, isSettledBy, type ProbedHealth } from "../../cluster/health/probed.ts";
import { explainRejected } from "../../cluster/health/probed-problems.ts";
import { isAboutState, messageWithNote, type Problem } from "../../cluster/health/problems.ts";
import { votersOf } from "../../etcd/cluster.ts";
import type { Survey } from "../../etcd/live/clusters.ts";
import type { TlsNeed } from "../../etcd/live/failure.ts";
import { type ClusterMember, hasStarted } from "../../etcd/member.ts";
import { whyNotUpgrade } from "../../etcd/version-rules.ts";
import { type Code, sh, variable, withUrl } from "../../text/shell.ts";
import { type Evidence, restoreCommandOf, type Subject } from "../evidence.ts";
import { isRetired } from "../judge/relation.ts";
import { explainProbedOnly } from "./probed-only.ts";

// The doctor judges no health itself. It gives the problems of `muster status` its own codes.

/** The token that the operator named, if it stands for a cluster. */
function namedView({ token }: Evidence): TokenView | null {
  return token?.isNamed && token.view?.state === "complete" ? token.view : null;
}

/** Learners that were added since the last heartbeat. The next brings them to the service, which then judges them. */
function unreportedLearners(view: TokenView, survey: Evidence["survey"]): string[] {
  const { clusterId, health } = view;
  if (health.votersUp === 0) return [];
  const members = survey?.clusters.find((each) => each.clusterId === clusterId)?.members ?? [];
  return members
    .filter(({ id, isLearner }) => isLearner && !health.members.some((known) => known.id === id))
    .map(({ id }) => id);
}

/** The members of a cluster that the token's service has as starting. */
function startingIn(clusterId: string | null, { token, survey }: Evidence): (string | null)[] {
  const view = token?.view;
  if (view?.state !== "forming") {
    if (view?.clusterId !== clusterId) return [];
    return [...startingIdsOf(view.health), ...unreportedLearners(view, survey)];
  }
  // The token has filled since it was read, unless this is a failed founding from before a reset.
  if (isRetired(clusterId, view)) return [];
  const members = survey?.probes.find((seen) => seen.clusterId === clusterId)?.members ?? [];
  const isNew =
    !members.some(hasStarted) &&
    view.members.every(({ id }) => members.some((member) => member.id === id));
  return isNew ? members.map(({ id }) => id) : [];
}

function isNew(clusterId: string | null, { token }: Evidence): boolean {
  const view = token?.view;
  return !!view && isJustFounded(view) && view.clusterId === (clusterId ?? view.clusterId);
}

function explainStart({ token }: Evidence): Finding {
  const message =
    "The cluster is starting, and not every founder serves yet. Change nothing, and wait for it";
  const command = sh`muster status ${token?.url ?? token?.view?.url ?? ""} --wait 5m`;
  return finding("warning", "cluster-starting", message, command);
}

/** A script may check the dirs of a cluster that is stopped on purpose, so beside dirs it only warns. */
function otherProblem({ message }: ProblemView, isTokens: boolean, { dirs }: Evidence): Finding {
  const severity = isTokens && dirs.length === 0 ? "error" : "warning";
  return finding(
    severity,
    "cluster-problem",
    `${message}${isTokens ? ". See `muster status`" : ""}`,
  );
}

/** On the node's own machine, the doctor needs no other flags than those that it lacked. */
function askAgain(need: TlsNeed | undefined, { placement }: Evidence): Code | undefined {
  const fileFor = (flag: string): string =>
    flag === "--cacert" ? "CA" : flag.slice(2).toUpperCase();
  return need && placement
    ? sh`muster doctor ${need.flags.map((flag) => [flag, variable(fileFor(flag))])}`
    : undefined;
}

function explainProbed(probed: ProbedHealth, evidence: Evidence): Finding[] {
  const { clusterId, cluster, health, noLeader, need } = probed;
  // It names the members that are missing, and nothing else can be put right before it.
  if (noLeader)
    return [
      ...health.problems.flatMap((problem) => explainProbedOnly(problem, evidence) ?? []),
      finding("error", "no-leader", noLeader, askAgain(need, evidence)),
    ];
  const explain = (problem: Problem): Finding => {
    const { code, alarm, message, next } = problem;
    if (alarm)
      return finding("error", alarm === "NOSPACE" ? "alarm-nospace" : "alarm-corrupt", message);
    if (code === "second-cluster") return finding("error", code, message);
    if (!isAboutState(code))
      return otherProblem(problem, clusterId === namedView(evidence)?.clusterId, evidence);
    return finding("error", "member-down", `Member ${messageWithNote(problem)}`, { code: next });
  };
  const isStarting = votersOf(health.members).some(({ state }) => state === "starting");
  const whyNot = cluster && whyNotUpgrade(cluster);
  const needsUser = `Cluster ${clusterId} has auth on, and says only that it has a leader. Give --user to have its members and their keys compared`;
  return [
    ...health.problems.map((problem) => explainProbedOnly(problem, evidence) ?? explain(problem)),
    ...(isStarting ? [explainStart(evidence)] : []),
    ...(cluster || isStarting ? [] : [finding("warning", "user-needed", needsUser)]),
    ...(whyNot
      ? [finding("warning", "unfit-for-upgrade", `Do not upgrade to 3.6 yet: ${whyNot}`)]
      : []),
  ];
}

/** The problems that agents report, less those on which probes have a newer word. */
function explainReported(evidence: Evidence, probed: readonly ProbedHealth[]): Finding[] {
  const view = evidence.token?.view;
  if (!view) return [];
  const own = probed.find(({ clusterId }) => clusterId === view.clusterId);
  return view.health.problems.flatMap((problem): Finding | [] => {
    const { code, member, message } = problem;
    const agent = view.agents.find(({ name, isLive }) => isLive && name === member);
    const isUnfit = code === "standby-cannot-join";
    if (code === "member-crash-looping" || (isUnfit && agent?.crash))
      return finding("error", "agent-crash-loop", message);
    if (isUnfit) return finding("warning", "agent-cannot-join", message);
    if (code === "second-cluster" && agent?.activity === "suspect")
      return finding("error", "agent-on-old-copy", message);
    return namedView(evidence) && !(own && isSettledBy(own.health, problem))
      ? otherProblem(problem, true, evidence)
      : [];
  });
}

/** The notices of `muster status`, under their own codes. */
function explainNotices({ token }: Evidence): Finding[] {
  const url = token?.url ?? token?.view?.url ?? "";
  return (token?.view?.health.notices ?? []).map((notice) => ({
    code: notice.code,
    severity: "info",
    command: withUrl(notice.next, url),
    message: messageWithNote(notice),
  }));
}

/** A dir that was given may be one that nobody means to run, so only found nodes and bare tokens must answer. */
function membersThatMustAnswer(evidence: Evidence, [node]: readonly Subject[]): ClusterMember[] {
  const { dirs, placement } = evidence;
  if (placement) return placement.hasProcess || node?.running ? (node?.members ?? []) : [];
  const view = dirs.length === 0 ? namedView(evidence) : null;
  return view ? clusterMembersOf(view) : [];
}

/** The health of each cluster that answered, with a leader or without. */
function assessAnswers(survey: Survey, evidence: Evidence): ProbedHealth[] {
  const { probes, clusters } = survey;
  const view = namedView(evidence);
  const leaderless = new Set(probes.flatMap(({ clusterId }) => clusterId ?? []));
  for (const { clusterId } of clusters) leaderless.delete(clusterId);
  return [
    ...[...leaderless].map((clusterId) => ({ clusterId })),
    ...clusters.map((cluster) => ({ clusterId: cluster.clusterId, cluster })),
  ].map((found) =>
    assessProbes(survey, {
      ...found,
      targetSize: found.clusterId === view?.clusterId ? view.targetSize : 0,
      isNew: isNew(found.clusterId, evidence),
      startingIds: startingIn(found.clusterId, evidence),
      remedy: restoreCommandOf(evidence),
    }),
  );
}

/** For a cluster that should run, of which nothing answered. Only closed ports prove that it is down. */
function explainSilence(survey: Survey, members: ClusterMember[], evidence: Evidence): Finding[] {
  if (members.length === 0) return [];
  if (evidence.token?.view?.health.isStarting) return [explainStart(evidence)];
  const remedy = restoreCommandOf(evidence);
  const {
    health,
    noLeader = "",
    need,
  } = assessProbes(survey, { clusterId: null, members, remedy, isNew: isNew(null, evidence) });
  const severity = health.status === "down" || evidence.placement ? "error" : "warning";
  return [finding(severity, "no-leader", noLeader, askAgain(need, evidence))];
}

/** What is wrong with the clusters, by probes and by their agents' word. */
export function explainClusters(evidence: Evidence, subjects: readonly Subject[]): Finding[] {
  const { survey } = evidence;
  const probed = survey ? assessAnswers(survey, evidence) : [];
  return [
    ...probed.flatMap((each) => explainProbed(each, evidence)),
    ...(survey && probed.length === 0
      ? explainSilence(survey, membersThatMustAnswer(evidence, subjects), evidence)
      : []),
    ...explainReported(evidence, probed),
    ...explainNotices(evidence),
  ];
}

/** What an endpoint that the operator named did instead of answering. */
export function explainEndpoints(survey: Survey, named: readonly string[]): Finding[] {
  const { probes, certificateFaults = {}, clientCertificateFault } = survey;
  return probes
    .filter(({ url, state }) => named.includes(url) && state !== "answered")
    .map(({ url, state, failure }) => {
      const fault = certificateFaults[url];
      if (fault) return finding("error", "certificate-rejected", explainRejected(url, fault));
      if (state === "rejected" && clientCertificateFault) {
        const message = `${url} turns the doctor away, whose client certificate ${clientCertificateFault}. Give a sound one with --cert and --key`;
        return finding("error", "endpoint-silent", message);
      }
      return state === "hung" || state === "rejected"
        ? finding(
            "error",
            "endpoint-silent",
            `${url} connects but gives no answer${state === "hung" ? "" : ` (${failure?.replace(/^.*Last error: |\.? Resolution note:.*$/g, "")})`}, as etcd does while it waits in discovery, after a start without quorum, as a proxy, or for want of MUSTER_SECRET, or of TLS or user flags. Run this as root on that machine`,
            sh`muster doctor`,
          )
        : finding(
            "error",
            "endpoint-unreachable",
            `${url} cannot be reached (${failure}). Check the address. If it is right, run this as root on that machine`,
            sh`muster doctor`,
          );
    });
}
