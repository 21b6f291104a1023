import type { Finding, NodeReport, Report, Step } from "../../api/diagnosis.ts";
import { configFaultCodes } from "../../node-config/node-config.ts";
import { spokenList } from "../../text/list.ts";
import { type Choice, choicesOf } from "../advise/choices.ts";
import { allClear, labelOf, wayToMore } from "./all-clear.ts";
import { findLead, isQuiet, isWait, isWaiting } from "./lead.ts";
import { partsOf, splitFirst } from "./sentences.ts";

/** The one thing to read first. */
export interface Headline {
  /** One sentence. */
  cause: string;
  /** The first steps, up to the first command. */
  next: Step[];
  /** In place of `next`, where only a person can choose: the first steps of each way. */
  choices?: Choice[];
  /** Whose words these are, so that the rest of the report can leave them out. */
  node?: NodeReport;
  finding?: Finding;
}

/** A node of which nothing is known, not even who it is. Only a log or settings were given. */
export function isPlaceholder({ reason, clusterId, disk }: NodeReport): boolean {
  return reason === "nothing-to-compare" && clusterId === null && disk === null;
}

function firstSteps(steps: readonly Step[]): Step[] {
  const firstCommand = steps.slice(0, 2).findIndex(({ command }) => command !== null);
  return steps.slice(0, Math.max(firstCommand, 0) + 1);
}

const startTheOthers: Step = {
  text: "Start etcd on the missing nodes, with this token. On one that runs and has not registered, this tells why:",
  command: "muster doctor",
};

const chooseForOldMembers: Step = {
  text: "To start empty on this token, follow the steps below. To keep the old cluster, wipe nothing, and run `muster doctor --local` with this token's URL on one of its nodes.",
  command: null,
};

const keepTheOld: Step = {
  text: "Or wipe no more: the old cluster can still be kept, as told below.",
  command: null,
};

const correctIt: Step = { text: "Correct that setting, and run this again.", command: null };

function ofNode(node: NodeReport, report: Report): Headline {
  const label = labelOf(node);
  const choices = choicesOf(node).map((way) => ({ ...way, steps: firstSteps(way.steps) }));
  const cause = `${label}: ${splitFirst(node.explanation)[0]}`;
  if (choices.length > 0) return { node, cause, next: [], choices };
  const next = node.steps.length > 0 ? firstSteps(node.steps) : [wayToMore(report)];
  if (isWaiting(node))
    return { node, cause: `${label}: etcd runs, and waits to join a cluster.`, next };
  return isQuiet(node) && node.running === false
    ? { node, cause: `${label}: etcd is stopped, and its data dir can stay.`, next }
    : { node, cause, next };
}

function ofWait(finding: Finding, { nodes, findings }: Report): Headline {
  const { cause } = partsOf(finding);
  const waiting = nodes.filter(isWaiting).map(labelOf);
  const wayBack = findings.some(({ code }) => code === "wipe-can-be-undone") ? [keepTheOld] : [];
  const hasOldMembers = nodes.some(({ reason }) => reason === "not-back");
  const who =
    waiting.length > 0
      ? `${spokenList(waiting)} ${waiting.length > 1 ? "wait on their" : "waits on its"} token, which`
      : "The token";
  return {
    finding,
    cause: finding.code === "token-forming" ? `${who} is not full: ${cause}` : cause,
    next: [hasOldMembers ? chooseForOldMembers : startTheOthers, ...wayBack],
  };
}

function ofFinding(finding: Finding, report: Report): Headline {
  const { cause, fix } = partsOf(finding);
  const { command = null } = finding;
  if (!fix && !command) {
    const isOfSettings = configFaultCodes.some((code) => code === finding.code);
    return { finding, cause, next: [isOfSettings ? correctIt : wayToMore(report)] };
  }
  // A log or a file alone is half of the evidence, and the node has the rest.
  const toSettle = finding.severity === "info" ? [wayToMore(report)] : [];
  const more = command ? [] : (report.nodes.find(isPlaceholder)?.steps ?? toSettle);
  return { finding, cause, next: [{ text: fix || "Run this.", command }, ...more] };
}

/** The likeliest cause and its first steps, or else that none was found. */
export function headlineOf(report: Report): Headline {
  const lead = findLead(report);
  if (!lead) return allClear(report);
  if ("verdict" in lead) return ofNode(lead, report);
  return isWait(lead) ? ofWait(lead, report) : ofFinding(lead, report);
}
