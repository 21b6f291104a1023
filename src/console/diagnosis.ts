import type { Finding, NodeReport, Report, Step, Verdict } from "../api/diagnosis.ts";
import { type Child, h } from "./dom.ts";
import { badge, copyable, prose } from "./widgets.ts";

const groups: { title: string; verdicts: Verdict[]; tone: "bad" | "warn" | "good" }[] = [
  { title: "Wipe", verdicts: ["backup-then-wipe", "wipe"], tone: "bad" },
  { title: "Check", verdicts: ["unknown"], tone: "warn" },
  { title: "Keep", verdicts: ["keep"], tone: "good" },
];

function stepList(steps: readonly Step[]): Child {
  const items = steps.map(({ text, command }, index) =>
    h(
      "li",
      {},
      h("p", {}, prose(text)),
      command && copyable(command, `the command of step ${index + 1}`),
    ),
  );
  return (
    steps.length > 0 &&
    h(
      "details",
      {},
      h("summary", {}, `Steps and commands (${steps.length})`),
      h("ol", { class: "steps" }, items),
    )
  );
}

/** Nodes with the same advice are told once. */
function adviceList(nodes: readonly NodeReport[], tone: "bad" | "warn" | "good"): Child {
  const alike = new Map<string, NodeReport[]>();
  for (const node of nodes) {
    const advice = JSON.stringify([node.explanation, node.steps]);
    alike.set(advice, [...(alike.get(advice) ?? []), node]);
  }
  return [...alike.values()].map(
    (same) =>
      same[0] &&
      h(
        "div",
        { class: "stack" },
        h(
          "div",
          { class: "row tight" },
          h(
            "ul",
            { class: "names" },
            same.map(({ name, memberId }) => h("li", {}, name ?? memberId)),
          ),
          badge(same[0].verdict, tone),
        ),
        h("p", { class: "muted" }, prose(same[0].explanation)),
        stepList(same[0].steps),
      ),
  );
}

function findingNotice({ severity, message }: Finding): HTMLElement {
  return h("p", { class: `notice ${severity === "error" ? "bad" : "warn"}` }, prose(message));
}

/** What is wrong and what to do. Nothing, while all is well. */
export function diagnosisCard({ nodes, findings }: Report): Child {
  const problems = findings.filter(({ severity }) => severity !== "info");
  const hasWork = nodes.some(({ verdict, steps }) => verdict !== "keep" || steps.length > 0);
  if (problems.length === 0 && !hasWork) return null;
  const sections = groups.map(({ title, verdicts, tone }) => {
    const own = nodes.filter(({ verdict }) => verdicts.includes(verdict));
    return (
      own.length > 0 &&
      h(
        "section",
        { class: `verdicts ${tone}`, "aria-label": title },
        h("h3", {}, `${title} (${own.length})`),
        adviceList(own, tone),
      )
    );
  });
  return h(
    "section",
    { class: "card attention" },
    h("h2", {}, "Needs attention"),
    problems.map(findingNotice),
    hasWork && sections,
  );
}
