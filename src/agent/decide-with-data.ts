import { evidenceOfView } from "../doctor/diagnose-token.ts";
import { type Evidence, noEvidence, type TokenEvidence } from "../doctor/evidence.ts";
import { judge } from "../doctor/judge.ts";
import { reportNode } from "../doctor/node-report.ts";
import { unreadToken } from "../doctor/read-token.ts";
import type { NodeReport, Reason } from "../doctor/report.ts";
import { tokenNameOf } from "../doctor/service-client.ts";
import { findSubjects } from "../doctor/subjects.ts";
import type { DataDirReport } from "../etcd/data-dir/report.ts";
import { sameUrls } from "../etcd/peer.ts";
import { votersOf } from "./cluster.ts";
import type { Decision, Facts } from "./facts.ts";
import type { NodeRecord } from "./record.ts";

/** The doctor may hesitate over these, but etcd can start on them and do no harm. */
const startable: readonly Reason[] = [
  "token-unverified",
  "token-rotated",
  "nothing-to-compare",
  "lost-log",
];

/** The record, if it is about this token and this dir. */
export function ownRecord({
  record,
  node,
  dir,
}: Pick<Facts, "record" | "node" | "dir">): NodeRecord | null {
  const fitsDir = !dir?.wal || record?.clusterId === dir.wal.clusterId;
  return record?.token === tokenNameOf(node.url) && fitsDir ? record : null;
}

function tokenEvidence({ view, failure, node }: Facts): TokenEvidence {
  return view
    ? evidenceOfView(view, node.url)
    : { ...unreadToken(node.url, node.url, true), isMissing: failure?.isMissing ?? false };
}

/** The doctor's verdict, except that the record, where there is one, says which life the dir is from. */
function findVerdict(facts: Facts, dir: DataDirReport): NodeReport | undefined {
  const { view, survey, cluster } = facts;
  const record = ownRecord(facts);
  const evidence: Evidence = { ...noEvidence, dirs: [dir], token: tokenEvidence(facts), survey };
  const [found] = findSubjects(evidence);
  if (!found) return undefined;
  const subject = { ...found, running: false };
  if (
    record &&
    dir.hasWal &&
    view &&
    !view.endedAt &&
    record.life < view.life &&
    record.life !== view.clusterLife
  ) {
    return reportNode("earlier-life", { subject, evidence, cluster });
  }
  // A recorded dir needs no token, and etcd's own checks have the last word on its damage.
  const ruling =
    record && dir.wal
      ? judge(
          { ...subject, kind: subject.kind === "unreadable" ? "member" : subject.kind },
          { ...evidence, token: null, survey: { ...survey, clusters: cluster ? [cluster] : [] } },
        )
      : judge(subject, evidence);
  return reportNode(ruling.reason, { subject, evidence, cluster: ruling.cluster });
}

function decideOnStale(facts: Facts, dir: DataDirReport, verdict: NodeReport): Decision {
  const { node, view, failure } = facts;
  const reason = `the data dir is stale (${verdict.reason}): ${verdict.explanation}`;
  const everVoted = votersOf(dir.membership?.members ?? []).some(
    ({ id }) => id === dir.wal?.memberId,
  );
  if (verdict.reason === "removed-member" && ownRecord(facts)?.phase === "joining" && !everVoted) {
    return {
      kind: "archive",
      verdict,
      reason:
        "an earlier join was given up before this node ever voted, so its dir is only a partial copy",
    };
  }
  // Only the service knows whether the token has adopted this cluster, or whether this node has left.
  if (
    !view &&
    !failure?.isMissing &&
    (verdict.reason === "blocks-token" || node.onStale === "archive")
  ) {
    return {
      kind: "wait",
      reason: `the data dir looks stale (${verdict.reason}), and the service is needed to be sure: ${failure?.message}`,
    };
  }
  return { kind: node.onStale, verdict, reason };
}

function decideOnAddress(facts: Facts, dir: DataDirReport): Decision {
  const { cluster, node } = facts;
  const members = cluster?.members ?? dir.membership?.members ?? [];
  const self = members.find(({ id }) => id === dir.wal?.memberId);
  const known =
    (cluster ? undefined : ownRecord(facts)?.peerUrls) ?? self?.peerUrls ?? node.peerUrls;
  // A cluster of one is its own quorum, and is told once it runs.
  if (
    sameUrls(known, node.peerUrls) ||
    (self && votersOf(members).every((voter) => voter === self))
  ) {
    return { kind: "start", reason: `the data dir belongs to cluster ${dir.wal?.clusterId}` };
  }
  const moved = `the peer URL has changed from ${known.join(",")}`;
  return cluster && self
    ? { kind: "update-url", member: self, reason: moved }
    : {
        kind: "no-quorum",
        reason: `${moved}, and no leader can be reached to be told. If that lasts, see \`muster plan change-urls\``,
      };
}

/** What to do with a data dir that is not blank. Nothing if it is. */
export function decideWithData(facts: Facts, dir: DataDirReport): Decision | undefined {
  const verdict = findVerdict(facts, dir);
  if (!verdict || verdict.reason === "nothing-to-wipe" || verdict.reason === "never-booted")
    return undefined;
  if (verdict.verdict === "keep" || startable.includes(verdict.reason))
    return decideOnAddress(facts, dir);
  if (verdict.verdict !== "unknown") return decideOnStale(facts, dir, verdict);
  return {
    kind: "refuse",
    verdict,
    reason: `the data dir cannot be judged (${verdict.reason}): ${verdict.explanation}`,
  };
}
