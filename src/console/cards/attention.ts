import type { Finding, Report } from "../../api/diagnosis.ts";
import type { ProblemView } from "../../api/health-view.ts";
import { secretFromShell } from "../../api/install-line.ts";
import type { TokenView } from "../../api/token-view.ts";
import { secretVariables } from "../../secret/secret.ts";
import { withUrl } from "../../text/shell.ts";
import { type Child, h } from "../parts/dom.ts";
import { badge, card, copyable, prose } from "../parts/widgets.ts";
import { adviceSections } from "./node-advice.ts";
import { removeButton } from "./slots.ts";
import type { Tone } from "./standing.ts";

/** All that may be wrong with a token. */
export type Trouble = Pick<TokenView, "url" | "members"> & {
  problems: ProblemView[];
  isDown: boolean;
  hasSecret: boolean;
  report: Report;
};

/** A command that starts a node needs the cluster's secret, which the service cannot put in. */
function commandOf(
  { next }: ProblemView,
  { url, hasSecret }: Pick<Trouble, "url" | "hasSecret">,
): string {
  const command = withUrl(next, url);
  return hasSecret && command.startsWith("muster run ")
    ? `${secretVariables.text}=${secretFromShell.code} ${command}`
    : command;
}

function problemNotice({ code, message, note }: ProblemView, command: string, tone: Tone): Child {
  return h(
    "div",
    { class: "stack tight", "data-problem": code },
    h("p", { class: `notice ${tone}` }, badge(code, tone), " ", prose(message)),
    note && h("p", {}, `Run this ${note}:`),
    copyable(command, `the command for ${code}`),
  );
}

function findingNotice(
  { severity, message, entryKey }: Finding,
  { members }: Trouble,
  remove: (entryKey: string) => void,
): Child {
  const notice = (text: string): HTMLElement =>
    h("p", { class: `notice ${severity === "error" ? "bad" : "warn"}` }, prose(text));
  if (entryKey === undefined) return notice(message);
  // Only here is a message sure to end in the service's own command, and not in a node's name.
  const [, text = message, command] = /^(.*) `([^`]+)`$/s.exec(message) ?? [];
  const name = members.find(({ key }) => key === entryKey)?.name ?? entryKey;
  return h(
    "div",
    { class: "stack tight" },
    notice(text),
    command && copyable(command, "the command that removes the entry"),
    h(
      "div",
      {},
      removeButton(name, () => remove(entryKey)),
    ),
  );
}

/** What is wrong and what to do. Nothing, while all is well. */
export function attentionCard(trouble: Trouble, remove: (entryKey: string) => void): Child {
  const { problems, report, isDown } = trouble;
  // A node's problem says more than a finding about its agent, and has the command to run.
  const findings = report.findings.filter(
    ({ severity, member }) =>
      severity !== "info" && !problems.some((problem) => member && problem.member === member),
  );
  const parts = [
    ...problems.map((problem) =>
      problemNotice(problem, commandOf(problem, trouble), isDown ? "bad" : "warn"),
    ),
    ...findings.map((finding) => findingNotice(finding, trouble, remove)),
    ...adviceSections(report.nodes),
  ];
  return (
    parts.length > 0 &&
    h("section", { class: "card attention" }, h("h2", {}, "Needs attention"), parts)
  );
}

/** What an operator should know of a cluster that may well be healthy. */
export function noticesCard({
  notices,
  ...token
}: Pick<Trouble, "url" | "hasSecret"> & { notices: ProblemView[] }): Child {
  const parts = notices.map((notice) => problemNotice(notice, commandOf(notice, token), "warn"));
  return parts.length > 0 && card("Notices", parts);
}
