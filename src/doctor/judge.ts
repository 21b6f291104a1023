import type { Reason } from "../api/diagnosis.ts";
import {
  corruptMembers,
  isQuorum,
  leaderIndexOf,
  mayBeRunning,
  votersOf,
  whyNotReaddress,
} from "../etcd/cluster.ts";
import type { DataDirReport } from "../etcd/data-dir/report.ts";
import type { LiveCluster } from "../etcd/live/clusters.ts";
import { sameUrls, sharesUrl } from "../etcd/peer.ts";
import type { DirKind, Evidence, Subject, TokenEvidence } from "./evidence.ts";
import { isRetired, type Relation, relate } from "./relation.ts";
import { configuredPeerUrls, logShows, ownQuorum, selfIn } from "./subjects.ts";

/** The reason for a node's verdict, and the live cluster that it was judged against. */
export interface Ruling {
  reason: Reason;
  cluster: LiveCluster | undefined;
}

const reasonOfKind: Record<Exclude<DirKind, "member">, Reason> = {
  empty: "nothing-to-wipe",
  "never-booted": "never-booted",
  proxy: "proxy-dir",
  "proxy-and-wal": "proxy-and-wal",
  "wal-missing": "wal-missing",
  "db-missing": "db-missing",
  unreadable: "unreadable",
};

/** Whether nodes could still register on the token, or have. A wipe cannot help with any other. */
function isUsable(token: TokenEvidence): boolean {
  return !token.isMissing && !token.view?.endedAt;
}

/** The live clusters that the node is meant to be in: the token's, the operator's, its own, or the one at its peers' addresses. */
function intendedClusters(
  subject: Subject,
  { survey, token }: Evidence,
  relation: Relation | undefined,
): LiveCluster[] {
  const all = survey?.clusters ?? [];
  const named = all.filter(({ isNamed }) => isNamed);
  const tokens = (named.length > 0 ? named : all).filter(
    ({ clusterId }) => token?.isNamed && clusterId === token.view?.clusterId,
  );
  const own = all.filter(({ clusterId }) => clusterId === subject.clusterId);
  const peerUrls = [
    ...subject.members.flatMap((member) => member.peerUrls),
    ...(subject.dir?.proxyPeerUrls ?? []),
  ];
  const nearby = all.filter(({ members }) =>
    members.some((member) => sharesUrl(member, { peerUrls })),
  );
  return (
    [tokens, named, own, relation === "current" ? [] : nearby].find(({ length }) => length > 0) ??
    []
  );
}

/** Raft takes equal term and index for equal content, so a difference there proves two histories. */
function contradicts({ wal: ours }: DataDirReport, { wal: theirs }: DataDirReport): boolean {
  if (!ours || ours.clusterId !== theirs?.clusterId) return false;
  return ours.fingerprints.some((a) =>
    theirs.fingerprints.some((b) => a.term === b.term && a.index === b.index && a.hash !== b.hash),
  );
}

/** The node's configured peer URLs, if they are not those that its cluster has for it. */
export function findMovedUrls(
  subject: Subject,
  cluster: LiveCluster | undefined,
): string[] | undefined {
  const configured = configuredPeerUrls(subject);
  const members = cluster?.clusterId === subject.clusterId ? cluster.members : subject.members;
  const recorded = selfIn(members, subject)?.peerUrls;
  return recorded && configured && !sameUrls(configured, recorded) ? configured : undefined;
}

function judgeOtherCluster({ dir }: Subject): Reason {
  return dir && !dir.mayHoldData ? "other-cluster-empty" : "other-cluster";
}

/** Whether clients may be using the node's cluster. Only proof that its members have gone says otherwise. */
function isInUse(subject: Subject, evidence: Evidence): boolean {
  const { members, clusterId, dir } = subject;
  const quorum = ownQuorum(subject, evidence);
  if (quorum.state === "held") return true;
  const { survey } = evidence;
  const others = members.filter(({ id }) => id !== subject.memberId);
  if (
    !(
      (dir ? dir.holder.isHeld : subject.running) ||
      (survey && mayBeRunning(others, clusterId, survey))
    )
  )
    return false;
  const registered = evidence.token?.view?.members ?? [];
  if (registered.length === 0 || members.length === 0) return true;
  const staying = votersOf(members).filter(
    (voter) => !registered.some((peer) => sharesUrl(peer, voter)),
  );
  return quorum.state === "unknown" && isQuorum(staying.length, members);
}

/** A WAL makes etcd ignore its token. That is a fault only if the operator wants the node on that token. */
function judgeAgainstToken(
  subject: Subject,
  evidence: Evidence,
  relation: Relation | undefined,
): Reason | undefined {
  const { token, survey } = evidence;
  if (!token) return undefined;
  if (relation === "unverified" && token.isNamed) return "token-unverified";
  if (relation === "ended-life") return "earlier-life";
  if (relation !== "earlier-life" && relation !== "foreign") return undefined;
  const { view } = token;
  const inUse = isInUse(subject, evidence);
  const othersMovedOn = Boolean(view?.members.length) && !inUse;
  if (relation === "foreign" && !token.isNamed && !othersMovedOn) return undefined;
  const retired = isRetired(subject.clusterId, view);
  // A package that started etcd alone at install has left a cluster that nobody wants.
  const isEmpty = subject.dir?.mayHoldData === false;
  if (view?.state !== "complete") {
    if (relation === "earlier-life") return "earlier-life";
    return inUse && !retired && !(isEmpty && subject.members.length === 1)
      ? "cluster-in-use"
      : "blocks-token";
  }
  if (survey?.clusters.some(({ clusterId }) => clusterId === view.clusterId))
    return judgeOtherCluster(subject);
  // A restored cluster has new ids, and must not be wiped in favour of the dead one that its token knows.
  if (inUse && survey) return "several-clusters";
  return retired || isEmpty ? judgeOtherCluster(subject) : "no-cluster-to-join";
}

function judgeAgainstCluster(
  subject: Subject,
  cluster: LiveCluster,
  relation: Relation | undefined,
): Reason {
  if (cluster.clusterId !== subject.clusterId) return judgeOtherCluster(subject);
  if (cluster.keysAgree === false) return "diverged";
  const isServing =
    (subject.dir?.holder.isHeld ?? subject.running) &&
    cluster.nodes.some(({ memberId }) => memberId === subject.memberId);
  const isProvenByKeys = isServing && (cluster.keysAgree || cluster.members.length === 1);
  if (relation === "life-unproven" && !isProvenByKeys) return "life-unproven";
  const self = selfIn(cluster.members, subject);
  const { dir, missedMark, memberId } = subject;
  const leaderIndex = leaderIndexOf(cluster);
  if (!self)
    return cluster.unlisted?.[memberId ?? ""] === "never-known"
      ? "newer-than-cluster"
      : "removed-member";
  // The dir was read first, so in one history it cannot have committed more than the leader.
  if (leaderIndex && (dir?.wal?.commit ?? 0) > leaderIndex && !missedMark) return "other-life";
  if (missedMark) {
    const isHeldByOthers =
      cluster.leaderId !== memberId &&
      cluster.nodes.some(
        (node) => node.memberId !== memberId && node.raftIndex >= missedMark.index,
      );
    return missedMark.isProven && isHeldByOthers ? "old-copy" : "rolled-back";
  }
  // A sole member has logged every join that its cluster has had.
  const wasAlone =
    dir?.membership?.members.length === 1 &&
    selfIn(subject.members, subject) &&
    dir.membership.pending.length === 0;
  if (wasAlone && !isServing && cluster.leaderId !== memberId) return "old-copy";
  // A joiner that is still running has simply not caught up yet.
  const hasLostLog = logShows(subject, "lost-log") || (subject.record?.hasLostLog && !isServing);
  if (hasLostLog || (dir?.wal?.commit === 0 && !subject.running)) return "lost-log";
  // The accuser may be the corrupt one, so the others must be seen to agree.
  if (corruptMembers(cluster).includes(self))
    return cluster.keysAgree ? "corrupt-member" : "diverged";
  if (findMovedUrls(subject, cluster))
    return whyNotReaddress(self) ? "learner-moved" : "peer-url-changed";
  if (cluster.alarms.some(({ kind }) => kind === "NOSPACE")) return "out-of-space";
  return relation === "foreign" ? "token-ignored" : "live-member";
}

function judgeAlone(subject: Subject, { token }: Evidence, relation: Relation | undefined): Reason {
  if (relation === "life-unproven") return "life-unproven";
  const knowsItWasRemoved = subject.dir?.membership?.removedIds.includes(subject.memberId ?? "");
  if (knowsItWasRemoved || logShows(subject, "member-removed")) return "removed-member";
  if (subject.missedMark) return "rolled-back";
  if (logShows(subject, "lost-log")) return "lost-log";
  if (findMovedUrls(subject, undefined)) return "peer-url-changed";
  if (relation === "current") return "token-member";
  if (token && !isUsable(token))
    return token.view?.state === "rotated" ? "token-rotated" : "token-gone";
  if (logShows(subject, "cluster-id-mismatch")) return "nothing-to-compare";
  return relation !== undefined || logShows(subject, "token-ignored")
    ? "token-ignored"
    : "nothing-to-compare";
}

/** Decides on one node. The first rule that matches wins, and the order is the order of danger. */
export function judge(subject: Subject, evidence: Evidence): Ruling {
  const { kind, dir, clusterId } = subject;
  const relation =
    clusterId !== null && evidence.token && isUsable(evidence.token)
      ? relate(subject, evidence.token)
      : undefined;
  const clusters = intendedClusters(subject, evidence, relation);
  const cluster = clusters.length === 1 ? clusters[0] : undefined;
  const decide = (): Reason => {
    if (kind !== null && kind !== "member") {
      const isBlank = kind === "empty" || kind === "never-booted";
      return isBlank && logShows(subject, "previously-registered")
        ? "lost-disk"
        : reasonOfKind[kind];
    }
    if (clusterId === null)
      return logShows(subject, "previously-registered") ? "lost-disk" : "nothing-to-compare";
    const blocked = judgeAgainstToken(subject, evidence, relation);
    if (blocked) return blocked;
    if (
      relation === "other-life" ||
      (dir && evidence.dirs.some((other) => contradicts(dir, other)))
    )
      return "other-life";
    if (clusters.length > 1) return "several-clusters";
    return cluster
      ? judgeAgainstCluster(subject, cluster, relation)
      : judgeAlone(subject, evidence, relation);
  };
  return { reason: decide(), cluster };
}
