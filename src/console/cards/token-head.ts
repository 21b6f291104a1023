import type { TokenView } from "../../api/token-view.ts";
import { labelPairs } from "../../fleet/tags.ts";
import { quote } from "../../text/shell.ts";
import { actionsFor, type TokenAction } from "../dialogs/orders.ts";
import { type Child, h, region } from "../parts/dom.ts";
import { copyable, standingBadge } from "../parts/widgets.ts";
import { capitalised } from "../parts/words.ts";
import { type Standing, standingOf } from "./standing.ts";
import { tagList } from "./tag-list.ts";

function drawUrl({ url, hasEnded }: { url: string; hasEnded: boolean }): Child {
  return h(
    "section",
    { class: "card slim" },
    h("h2", {}, "Discovery URL"),
    hasEnded
      ? h("p", { class: "muted" }, "No node can register at ", h("code", {}, url))
      : copyable(url, "the URL"),
  );
}

/** Says how to learn what the service cannot know. Nothing, for an empty URL. */
export function unknownHealthCard(url: string): Child {
  return (
    url &&
    h(
      "section",
      { class: "card slim" },
      h("h2", {}, "Health is unknown"),
      h(
        "p",
        { class: "muted" },
        "The service knows a member only by its agent, and has not heard one for each. The cluster may not be running. This asks the members themselves:",
      ),
      copyable(`muster status ${quote(url)}`, "the status command"),
    )
  );
}

/** The top of a token's page: how it stands, what can be done, and its URL, which a phone must show without scrolling. */
export function tokenHead(ask: (action: TokenAction) => void): {
  elements: HTMLElement[];
  update(view: TokenView, isCurrent: boolean): void;
} {
  const heading = h("h1", { tabindex: "-1" });
  const headline = region((text: string) => text && h("p", { class: "headline" }, text));
  const tags = region(tagList);
  const status = region((standing: Standing) => [
    h("strong", {}, standing.count),
    standingBadge(standing),
  ]);
  const buttonOf = (action: TokenAction): HTMLElement =>
    h(
      "button",
      { type: "button", click: () => ask(action) },
      action === "successor" ? "Open its successor" : capitalised(action),
    );
  const actions = region((list: TokenAction[]) => list.map(buttonOf));
  const address = region(drawUrl);
  const header = h(
    "header",
    { class: "page-head" },
    h(
      "div",
      {},
      heading,
      headline.element,
      h("div", { class: "count", role: "status" }, status.element),
      tags.element,
    ),
    h(
      "div",
      { class: "row tight", role: "group", "aria-label": "Manage the token" },
      actions.element,
    ),
  );
  return {
    elements: [header, address.element],
    update(view: TokenView, isCurrent: boolean): void {
      const standing = standingOf(view, isCurrent);
      const { name, owner, labels } = view;
      const title = name ?? standing.headline;
      if (heading.textContent !== title) heading.textContent = title;
      headline.update(name ? standing.headline : "");
      tags.update({ owner, labels: labelPairs(labels) });
      document.title = [name, `${capitalised(standing.label)}, ${standing.count}`, "Muster"]
        .filter(Boolean)
        .join(" · ");
      status.update(standing);
      actions.update(actionsFor(view));
      address.update({ url: view.url, hasEnded: view.endedAt !== null });
    },
  };
}
