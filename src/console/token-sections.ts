import type {
  AgentView,
  AncestorView,
  EventView,
  MemberView,
  TokenView,
} from "../api/token-view.ts";
import { type Child, h } from "./dom.ts";
import { badge, card, clock, pageOf, prose, table } from "./widgets.ts";

const mono = (text: string | null): Child => (text ? h("code", {}, text) : "–");
const urlList = (urls: readonly string[]): Child => urls.map((url) => h("div", {}, mono(url)));
const mostEmptySlots = 6;

function filledSlot({ name, id, peerUrls, source }: MemberView, note?: Child): HTMLElement {
  const facts: [string, Child][] = [
    ["Id", mono(id)],
    ["Peer", urlList(peerUrls)],
    ["From", mono(source)],
  ];
  return h(
    "li",
    { class: "slot" },
    h("div", { class: "row tight" }, h("h3", {}, name), note),
    h(
      "dl",
      {},
      facts.map(([term, value]) => [h("dt", {}, term), h("dd", {}, value)]),
    ),
  );
}

/** The slots, filled and not. */
export function slotsCard({
  state,
  size,
  members,
  overflow,
  hasRoster,
}: Pick<TokenView, "state" | "size" | "members" | "overflow"> & { hasRoster: boolean }): Child {
  const free = state === "unused" || state === "forming" ? size - members.length : 0;
  const empty = Array.from({ length: Math.min(free, mostEmptySlots) }, (_, index) =>
    h(
      "li",
      { class: "slot free" },
      index === mostEmptySlots - 1 && free > mostEmptySlots
        ? `and ${free - index} more`
        : "Waiting for a node",
    ),
  );
  const slots = [
    ...members.map((member) => filledSlot(member)),
    ...overflow.map((member) => filledSlot(member, badge("too late", "warn"))),
    ...empty,
  ];
  return card(
    hasRoster ? "Registered at bootstrap" : "Members",
    slots.length > 0
      ? h("ul", { class: "slots" }, slots)
      : h("p", { class: "empty" }, "Nobody is registered."),
  );
}

/** The current members and the agents, where there are any. */
export function rosterCard({
  members,
  agents,
  targetSize,
}: {
  members: NonNullable<TokenView["roster"]>["members"];
  agents: Omit<AgentView, "seenAt" | "downFor">[];
  targetSize: number;
}): Child {
  if (members.length === 0 && agents.length === 0) return null;
  const agentAt = (peerUrls: readonly string[]): (typeof agents)[number] | undefined =>
    agents.findLast((agent) => agent.peerUrls.some((url) => peerUrls.includes(url)));
  const doing = (agent: (typeof agents)[number] | undefined): Child => {
    if (!agent?.isLive) return badge(agent ? "silent" : "no agent", agent ? "warn" : "plain");
    return [
      badge(agent.activity, agent.activity === "no-quorum" ? "bad" : "plain"),
      agent.activity !== "supervise" && h("p", { class: "muted" }, prose(agent.detail)),
    ];
  };
  const others = agents.filter(
    (agent) => agent.isLive && !members.some(({ peerUrls }) => agentAt(peerUrls) === agent),
  );
  const rows = [
    ...members.map(({ name, id, peerUrls, isLearner }) => [
      h("strong", {}, name || "(not started)"),
      isLearner ? badge("learner", "info") : badge("voter", "good"),
      mono(id),
      urlList(peerUrls),
      doing(agentAt(peerUrls)),
    ]),
    ...others.map((agent) => [
      h("strong", {}, agent.name),
      badge("no member"),
      mono(null),
      urlList(agent.peerUrls),
      doing(agent),
    ]),
  ];
  const voters = members.filter(({ isLearner }) => !isLearner).length;
  return card(
    members.length > 0 ? `Current roster: ${voters} of ${targetSize}` : "Agents",
    table(["Name", "Role", "Id", "Peer", "Agent"], rows),
  );
}

const tones: Partial<Record<EventView["kind"], "good" | "warn" | "bad" | "info">> = {
  registered: "info",
  completed: "good",
  refused: "bad",
  warning: "warn",
  overflow: "warn",
};

/** What happened, newest first. */
export function timelineCard(events: readonly EventView[]): Child {
  const items = events
    .toReversed()
    .map(({ at, kind, node, source, message, count }) =>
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
        h("p", {}, prose(message)),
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
    [ancestor.endedBy === "reset" ? "Reset " : "Rotated ", clock(ancestor.endedAt)],
  ]);
  return rows.length > 0 && card("Lineage", table(["Before", "Cluster", "Members", "Ended"], rows));
}
