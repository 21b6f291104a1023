import { type Finding, finding } from "../../api/diagnosis.ts";
import type { Reason } from "../../api/verdicts.ts";
import { askDoctor } from "../../cluster/health/problems.ts";
import { sameUrls } from "../../etcd/peer.ts";
import { sh, withUrl } from "../../text/shell.ts";
import type { Evidence, Subject } from "../evidence.ts";
import { judge } from "../judge/judge.ts";
import { findMovedUrls } from "../judge/listed-peers.ts";
import { findLostAddress } from "../judge/lost-address.ts";
import { findLostPeers } from "../judge/new-addresses.ts";
import { ownQuorum } from "../judge/subjects.ts";

const ignoresToken: readonly Reason[] = ["blocks-token", "cluster-in-use", "token-ignored"];

/** What an ignored token leaves in the log, from this boot and from the first. */
const echoesOfToken: readonly Finding["code"][] = ["log-token-ignored", "log-waiting-for-peers"];

/** What a move without a leader leaves in the log, and at client ports. */
const echoesOfMove: readonly Finding["code"][] = ["log-no-leader", "endpoint-silent"];

/** What the first election leaves in logs, and at client ports. */
const echoesOfStart: readonly Finding["code"][] = [...echoesOfMove, "log-agent-no-quorum"];

/** What the service says of a cluster that is down because its members report from new addresses. */
function findReportedMove({ token }: Evidence): Finding | undefined {
  const { health, roster, url = "" } = token?.view ?? {};
  const problem = health?.problems.find(({ code }) => code === "no-quorum");
  const moved = roster?.members.filter(({ id, peerUrls }) =>
    health?.members.some((seen) => seen.id === id && !sameUrls(seen.peerUrls, peerUrls)),
  );
  return problem && moved && moved.length > 1
    ? finding("error", "no-leader", problem.message, sh`muster status ${url}`)
    : undefined;
}

/** What the loss of all data leaves in agents' words and logs. */
const echoesOfLoss: readonly Finding["code"][] = [
  "no-leader",
  "agent-without-quorum",
  "log-agent-no-quorum",
  "cluster-problem",
];

/** What the service says of a cluster whose agents have nothing left, unless the doctor sees data or a member. */
function findReportedLoss({ token, dirs, survey, placement }: Evidence): Finding | undefined {
  const problem = token?.view?.health.problems.find(({ isNothingLeft }) => isNothingLeft);
  const seesData =
    dirs.some(({ mayHoldData }) => mayHoldData) ||
    survey?.probes.some(({ clusterId }) => clusterId) ||
    placement?.unusedDirs?.length;
  if (!problem || seesData) return undefined;
  const code = withUrl(problem.next, token?.url ?? token?.view?.url ?? "");
  return finding(
    "error",
    "no-leader",
    problem.message,
    problem.next === askDoctor ? undefined : { code },
  );
}

/** Leaves out the findings that only repeat a cause, where that is a start, a new token, a new address or the loss of all data. */
export function foldIntoCause(
  findings: readonly Finding[],
  subjects: readonly Subject[],
  evidence: Evidence,
): Finding[] {
  if (findings.some(({ code }) => code === "cluster-starting"))
    return findings.filter(({ code }) => !echoesOfStart.includes(code));
  const loss = findReportedLoss(evidence);
  if (loss) return [loss, ...findings.filter(({ code }) => !echoesOfLoss.includes(code))];
  const subject = subjects.find(({ dir, config }) => dir && (config || evidence.dirs.length === 1));
  const reportedMove = findReportedMove(evidence);
  if (!subject && reportedMove && findings.some(({ code }) => code === "no-leader")) {
    const isSaid = ({ code, message }: Finding): boolean =>
      code === "no-leader" || message.startsWith(reportedMove.message);
    return [reportedMove, ...findings.filter((each) => !isSaid(each))];
  }
  if (!subject) return [...findings];
  const isTokenIgnored = ignoresToken.includes(judge(subject, evidence).reason);
  const quorum = ownQuorum(subject, evidence);
  const hasMoved = !!(findMovedUrls(subject, undefined) ?? findLostAddress(subject, evidence));
  const isCutOff =
    hasMoved && (quorum.state === "lost" || (quorum.state === "unknown" && !quorum.isShutOut));
  const noLeader = `No leader of cluster ${subject.clusterId} was reached. Members that have all moved elect none until \`muster readdress\` has run`;
  const echoes = [
    ...(isTokenIgnored || isCutOff ? echoesOfToken : []),
    ...(isTokenIgnored && evidence.token?.view?.members.length === 0 ? ["token-forming"] : []),
    ...(isCutOff ? echoesOfMove : []),
    ...(hasMoved || findLostPeers(subject, evidence)?.areAlive ? ["log-peer-unreachable"] : []),
  ];
  return findings
    .filter(({ code }) => !echoes.includes(code))
    .map((each) =>
      isCutOff && each.code === "no-leader" ? finding(each.severity, "no-leader", noLeader) : each,
    );
}
