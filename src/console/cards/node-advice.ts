import type { NodeReport, Step } from "../../api/diagnosis.ts";
import { isKnownVerdict } from "../../api/verdicts.ts";
import { type Child, h } from "../parts/dom.ts";
import { badge, copyable, prose } from "../parts/widgets.ts";
import type { Tone } from "./standing.ts";

const tones = {
  Wipe: "bad",
  Rejoin: "bad",
  Check: "warn",
  Restart: "warn",
  Keep: "plain",
} as const satisfies Record<string, Tone>;

/** What is to be done with a node. The verdict `keep` is of its data dir only, and does not say that it is well. */
function taskOf({ verdict, reason, steps }: NodeReport): keyof typeof tones {
  // A page can stay open while the service is upgraded.
  if (!isKnownVerdict({ verdict, reason })) return "Check";
  if (verdict === "wipe" || verdict === "backup-then-wipe") return "Wipe";
  if (reason === "lost-disk") return "Rejoin";
  if (reason === "token-never-completed") return "Restart";
  return verdict === "unknown" || steps.length > 0 ? "Check" : "Keep";
}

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
function adviceList(nodes: readonly NodeReport[], tone: Tone): Child {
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
          taskOf(same[0]) === "Wipe" && badge(same[0].verdict, tone),
        ),
        h("p", { class: "muted" }, prose(same[0].explanation)),
        stepList(same[0].steps),
      ),
  );
}

/** The nodes by what is to be done with them. Empty while that is nothing for all. */
export function adviceSections(nodes: readonly NodeReport[]): HTMLElement[] {
  if (nodes.every((node) => taskOf(node) === "Keep")) return [];
  return Object.entries(tones).flatMap(([task, tone]) => {
    const own = nodes.filter((node) => taskOf(node) === task);
    if (own.length === 0) return [];
    return h(
      "section",
      { class: `verdicts ${tone}`, "aria-label": task },
      h("h3", {}, `${task} (${own.length})`),
      adviceList(own, tone),
    );
  });
}
