import type { MemberView, TokenView } from "../../api/token-view.ts";
import { type Child, h } from "../parts/dom.ts";
import { badge, card, mono, urlList } from "../parts/widgets.ts";

const mostEmptySlots = 6;

/** What the slots are drawn from. */
export type Slots = Pick<TokenView, "state" | "size" | "members" | "overflow"> & {
  hasRoster: boolean;
};

/** A button that asks whether to remove an entry. */
export function removeButton(name: string, click: () => void): HTMLElement {
  return h(
    "button",
    { type: "button", class: "small", "aria-label": `Remove entry of ${name}`, click },
    "Remove entry",
  );
}

function presenceBadge({ isWaiting }: MemberView, state: TokenView["state"]): Child {
  if (isWaiting === false) return badge("stopped waiting", "warn");
  if (isWaiting) return badge("waiting", "info");
  if (isWaiting === undefined) return null;
  return state === "forming" ? badge("not seen waiting") : badge("may have stopped", "warn");
}

function filledSlot(member: MemberView, note: Child, button: Child): HTMLElement {
  const { name, id, peerUrls, source } = member;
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
    button && h("div", {}, button),
  );
}

/** The slots, filled and not. An entry can be removed while no cluster rests on it. */
export function slotsCard(
  { state, size, members, overflow, hasRoster }: Slots,
  remove: (entryKey: string) => void,
): Child {
  const buttonOf = ({ name, key }: MemberView): Child =>
    key !== undefined && removeButton(name, () => remove(key));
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
    ...members.map((member) =>
      filledSlot(member, presenceBadge(member, state), state === "forming" && buttonOf(member)),
    ),
    ...overflow.map((member) =>
      filledSlot(member, badge("too late", "warn"), state === "complete" && buttonOf(member)),
    ),
    ...empty,
  ];
  return card(
    hasRoster ? "Registered at bootstrap" : "Registered nodes",
    slots.length > 0
      ? h("ul", { class: "slots" }, slots)
      : h("p", { class: "empty" }, "Nobody is registered."),
  );
}
