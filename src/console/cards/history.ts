import type { AncestorView, EventView } from "../../api/token-view.ts";
import { type Child, h } from "../parts/dom.ts";
import { badge, card, clock, mono, prose, table } from "../parts/widgets.ts";
import { pageOf } from "../routes.ts";
import type { Tone } from "./standing.ts";

const tones: Partial<Record<EventView["kind"], Tone>> = {
  registered: "info",
  completed: "info",
  refused: "bad",
  warning: "warn",
  overflow: "warn",
  absent: "warn",
  recovery: "warn",
  recovered: "info",
};

const endings: Record<string, string> = { reset: "Reset", rotation: "Rotated" };

/** What happened, newest first. */
export function timelineCard(events: readonly EventView[]): Child {
  const items = events.toReversed().map(({ at, kind, node, source, message, count }) =>
    h(
      "li",
      {},
      h(
        "div",
        { class: "row tight" },
        badge(kind, tones[kind]),
        node && h("strong", {}, node),
        h("small", {}, clock(at), source && ` · ${source}`, count > 1 && ` · ${count} times`),
      ),
      // An edit's message is all users' text, such as a label that holds a time.
      h("p", {}, kind === "edited" ? message : prose(message)),
    ),
  );
  return card("Timeline", h("ol", { class: "timeline" }, items));
}

/** Earlier lives and predecessors. */
export function lineageCard({
  token,
  lineage,
}: {
  token: string;
  lineage: readonly AncestorView[];
}): Child {
  const rows = lineage.map((ancestor) => [
    ancestor.token === token
      ? `This token, life ${ancestor.life}`
      : h("a", { href: pageOf(ancestor.token) }, mono(ancestor.token)),
    ancestor.completedAt ? mono(ancestor.clusterId) : "Never formed",
    ancestor.members.map(({ name }) => name).join(", ") || "–",
    [
      `${ancestor.recoveryId ? "Recovered" : (endings[ancestor.endedBy] ?? "Ended")} `,
      clock(ancestor.endedAt),
    ],
  ]);
  return rows.length > 0 && card("Lineage", table(["Before", "Cluster", "Members", "Ended"], rows));
}
