import type { Probe } from "../../etcd/live/probe.ts";
import type { LiveCluster, Survey } from "../../etcd/live/survey.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { type Node, type Situation, Unplannable } from "./model.ts";
import { namesOf } from "./nodes.ts";

/** How many of so many voters must run. */
export function quorumOf(voters: number): number {
  return Math.floor(voters / 2) + 1;
}

/** Whether a member answered, and follows the cluster's leader. */
export function isUp({ nodes }: LiveCluster, { id }: ClusterMember): boolean {
  return nodes.some(({ memberId }) => memberId === id);
}

/** The cluster with a leader, if one was reached. */
export function findCluster({ clusters }: Survey): LiveCluster | undefined {
  if (clusters.length < 2) return clusters[0];
  const sides = clusters.map(({ clusterId, members }) => `${clusterId} (${namesOf(members)})`);
  throw new Unplannable(
    `more than one cluster answers: ${sides.join(" and ")}. Stop the wrong one; \`muster doctor\` tells them apart`,
  );
}

/** The members by the best source: the live cluster, the data dir, or a node without a leader. */
export function knownMembers({ survey, dir }: Situation): ClusterMember[] {
  const views = [
    findCluster(survey)?.members,
    dir?.membership?.members,
    ...survey.probes.map(({ members }) => members),
  ];
  return views.find((members) => members?.length) ?? [];
}

const isHung = ({ state, failure }: Probe): boolean =>
  state === "silent" && /deadline exceeded|timeout|timed out/i.test(failure ?? "");

/** Refuses to go on if a node may have a leader and would not tell, as for lack of credentials. */
export function checkNotShutOut({ probes }: Survey, members: readonly ClusterMember[]): void {
  const peerUrls = members.flatMap((member) => member.peerUrls);
  const unread = probes.find(
    (probe) =>
      probe.status?.leaderId ||
      (probe.state === "silent" && !isHung(probe) && !peerUrls.includes(probe.url)),
  );
  if (unread)
    throw new Unplannable(
      `${unread.url} runs, but does not tell its cluster's state (${unread.failure ?? "it gave no member list"}), so quorum may well hold. Check --cacert, --cert, --key and --user`,
    );
}

/**
 * Whether so many voters are seen to be out that the rest cannot be a quorum. No answer is no
 * evidence: a voter is out if its peer port refuses, it says that it has no leader, or it serves
 * peers while clients hang, as after a start without quorum.
 */
export function isQuorumLost(
  { probes }: Survey,
  members: readonly ClusterMember[],
  moved: readonly Node[],
): boolean {
  const at = (urls: readonly string[]): Probe[] => probes.filter(({ url }) => urls.includes(url));
  const hangs = ({ peerUrls, clientUrls }: ClusterMember | Node): boolean =>
    at(peerUrls).some(({ state }) => state === "answered") && at(clientUrls).some(isHung);
  const isOut = (member: ClusterMember): boolean =>
    probes.some(({ status }) => status?.memberId === member.id && !status.leaderId) ||
    member.peerUrls.every((url) => at([url])[0]?.state === "closed") ||
    [member, ...moved.filter(({ name }) => name === member.name)].some(hangs);
  const voters = members.filter(({ isLearner }) => !isLearner);
  return (
    voters.length > 0 && voters.filter((voter) => !isOut(voter)).length < quorumOf(voters.length)
  );
}

/** What each address did. */
export function describeProbes({ probes }: Survey): string {
  const states = probes.map(
    ({ url, state, status }) => `${url}: ${status?.leaderId === null ? "no leader" : state}`,
  );
  return states.join("; ") || "give --endpoints";
}

/** The live cluster, for a plan that needs its quorum and builds on its data. */
export function requireCluster(situation: Situation): LiveCluster {
  const { survey } = situation;
  const cluster = findCluster(survey);
  if (cluster?.isNamed === false)
    throw new Unplannable(
      `the only cluster that answers, ${cluster.clusterId}, is not the one at --endpoints (${describeProbes(survey)})`,
    );
  if (cluster?.keysAgree === false)
    throw new Unplannable(
      "the members hold different keys, and this would spread one side's by chance. Save a snapshot of the member that is right, and use `muster plan restore --snapshot`",
    );
  if (cluster) return cluster;
  checkNotShutOut(survey, knownMembers(situation));
  throw new Unplannable(
    `this needs quorum, and no leader was reached (${describeProbes(survey)}). Check --endpoints and start the members that are down. If a majority is gone for good, use \`muster plan restore\``,
  );
}
