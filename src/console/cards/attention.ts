import type { Finding, Report } from "../../api/diagnosis.ts";
import type { ProblemView } from "../../api/health-view.ts";
import type { TokenView } from "../../api/token-view.ts";
import { withUrl } from "../../text/shell.ts";
import { type Child, h } from "../parts/dom.ts";
import { badge, copyable, prose } from "../parts/widgets.ts";
import { adviceSections } from "./node-advice.ts";
import { removeButton } from "./slots.ts";

/** All that may be wrong with a token. */
export type Trouble = Pick<TokenView, "url" | "members"> & {
  problems: ProblemView[];
  isDown: boolean;
  report: Report;
};

function problemNotice({ code, message, next }: ProblemView, { url, isDown }: Trouble): Child {
  const tone = isDown ? "bad" : "warn";
  const command = withUrl(next, url);
  return h(
    "div",
    { class: "stack tight", "data-problem": code },
    h("p", { class: `notice ${tone}` }, badge(code, tone), " ", prose(message)),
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
  const { problems, report } = trouble;
  // A node's problem says more than a finding about its agent, and has the command to run.
  const findings = report.findings.filter(
    ({ severity, member }) =>
      severity !== "info" && !problems.some((problem) => member && problem.member === member),
  );
  const parts = [
    ...problems.map((problem) => problemNotice(problem, trouble)),
    ...findings.map((finding) => findingNotice(finding, trouble, remove)),
    ...adviceSections(report.nodes),
  ];
  return (
    parts.length > 0 &&
    h("section", { class: "card attention" }, h("h2", {}, "Needs attention"), parts)
  );
}
