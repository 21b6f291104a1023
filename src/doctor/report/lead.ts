import type { Finding, NodeReport, Report } from "../../api/diagnosis.ts";
import type { Reason } from "../../api/verdicts.ts";
import { choicesOf } from "../advise/choices.ts";

type Code = Finding["code"];

/** The node is a sound member of a cluster that has formed. */
const memberReasons: readonly string[] = [
  "live-member",
  "token-member",
  "sound-member",
  "token-gone",
] satisfies Reason[];

/** Reasons that name no fault, so that any error says more. */
const quietReasons: readonly string[] = [
  ...memberReasons,
  ...(["nothing-to-wipe", "never-booted", "nothing-to-compare"] satisfies Reason[]),
];

/** These tell where a node is stuck, or what could not be seen, and an error may tell why. */
const stateReasons: readonly string[] = [
  "learner",
  "token-unverified",
  "token-rotated",
  "no-cluster-to-join",
] satisfies Reason[];

/** These follow from other errors, more often than not. The first say the most. */
const symptoms: readonly Code[] = [
  "secret-needed",
  "member-down",
  "no-leader",
  "agent-without-quorum",
  "log-agent-no-quorum",
  "log-no-leader",
  "endpoint-silent",
  "endpoint-unreachable",
  "cluster-problem",
  "log-stopped-repeatedly",
];

/** What keeps a cluster from forming, though it is no error. The first say the most. */
const obstacles: readonly Code[] = [
  "log-discovery-unreachable",
  "token-not-found",
  "token-unreachable",
  "token-differs",
  "waiter-without-entry",
  "node-stopped-waiting",
];

const waits: readonly Code[] = ["token-forming", "log-waiting-for-peers"];

/** Warnings that explain no failure. */
const asides: readonly Code[] = [
  "unfit-for-upgrade",
  "user-needed",
  "gateway-lends-user",
  "initial-cluster-outdated",
  "token-not-found",
  "token-unreachable",
];

/** Whether an error tells of what a bad data dir leads to, or matters less. Others are of the settings or the machine, which can lead to one. */
function mayFollowFromDir({ code }: Finding): boolean {
  if (code === "log-disk-full" || code === "log-file-access") return false;
  return /^(log|agent|alarm|token|registration)-|^(dirs-split|second-cluster|gateway-failing)$/.test(
    code,
  );
}

function firstOf(codes: readonly Code[], findings: readonly Finding[]): Finding | undefined {
  return codes.flatMap((code) => findings.filter((each) => each.code === code))[0];
}

/** Whether a node's reason names no fault. */
export function isQuiet({ reason }: NodeReport): boolean {
  return quietReasons.includes(reason);
}

/** Whether a node runs, and has yet to become a member. */
export function isWaiting({ reason, running }: NodeReport): boolean {
  return reason === "never-booted" && running === true;
}

/** Whether a finding says that a token has yet to fill. */
export function isWait({ code }: Finding): boolean {
  return waits.includes(code);
}

/** The node or the finding that is likeliest to be the cause. There is none if no fault is known. */
export function findLead({ nodes, findings }: Report): NodeReport | Finding | undefined {
  const troubled = nodes.filter(({ verdict, steps }) => verdict !== "keep" || steps.length > 0);
  const faulty = nodes.filter(
    (node) => !isQuiet(node) && (troubled.includes(node) || !node.inferred),
  );
  const seenFaulty = faulty.filter(({ inferred }) => !inferred);
  const stopped = troubled.find(
    ({ running, verdict, steps }) =>
      running === false && verdict === "keep" && steps.some(({ command }) => command),
  );
  const errors = findings.filter(({ severity }) => severity === "error");
  const causes = errors.filter(({ code }) => !symptoms.includes(code));
  const warnings = findings.filter(({ severity }) => severity === "warning");
  const isFormed = nodes.some(({ reason }) => memberReasons.includes(reason));
  const isServing = nodes.some(({ reason }) => reason === "live-member");
  const present = findings.filter(({ message }) => !message.startsWith("Earlier: "));
  const wait = isFormed ? undefined : firstOf(waits, present);
  return (
    firstOf(["machine-unreadable"], errors) ??
    seenFaulty.find((node) => choicesOf(node).length > 0) ??
    causes.find((error) => !mayFollowFromDir(error)) ??
    seenFaulty.find(({ reason }) => !stateReasons.includes(reason)) ??
    // Of a node that only answered, the reason comes with the steps, and an alarm does not.
    faulty.find(({ running, reason }) => running && !stateReasons.includes(reason)) ??
    causes[0] ??
    firstOf(["cluster-starting"], warnings) ??
    seenFaulty[0] ??
    (isFormed ? undefined : firstOf(obstacles, warnings)) ??
    stopped ??
    wait ??
    faulty[0] ??
    firstOf(symptoms, errors) ??
    (isServing ? undefined : warnings.find(({ code }) => !asides.includes(code))) ??
    nodes.find(isWaiting) ??
    troubled.find(({ reason }) => reason !== "nothing-to-compare") ??
    (isFormed ? undefined : firstOf(["log-token-ignored"], present))
  );
}
