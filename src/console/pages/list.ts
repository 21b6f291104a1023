import type { TokenPage } from "../../api/token-view.ts";
import {
  rowsOf,
  type TokenRow,
  tokenTable,
  troubleCounts,
  troubleLinks,
} from "../cards/token-table.ts";
import { type Child, fill, h, region } from "../parts/dom.ts";
import {
  alertOf,
  field,
  loading,
  outOfDateAlert,
  textInput,
  tokenInput,
} from "../parts/widgets.ts";
import { tokenIn } from "../pasted.ts";
import { type ListPlace, listPageOf, listPlaceAt } from "../routes.ts";
import { hasCode, isKeyRefused } from "../service/call.ts";
import { countOf, filterRows, filters, fleetInterval, readFleet } from "../service/fleet.ts";
import { finder, searchBox } from "./finder.ts";
import { follow } from "./follow.ts";
import { type KeyedView, keyedPage } from "./keyed.ts";
import { pager } from "./pager.ts";

const pageSize = 25;

interface Results {
  rows: TokenRow[];
  isFleetEmpty: boolean;
  hasMore: boolean;
}

function drawResults(results: Results | { refusal: string }): Child {
  if ("refusal" in results) return alertOf(results.refusal);
  const { rows, isFleetEmpty, hasMore } = results;
  if (rows.length > 0) return tokenTable(rows);
  const makeOne = ["There are no tokens yet. ", h("a", { href: "#/" }, "Make one")];
  const noMatch = hasMore ? "No token matches so far. Next searches on." : "No token matches.";
  return h("p", { class: "empty" }, isFleetEmpty ? makeOne : noMatch);
}

function drawTroubles(counts: [string, number][]): Child {
  return (
    counts.length > 0 && h("p", { class: "notice warn" }, "Needs attention: ", troubleLinks(counts))
  );
}

/** Every token that the fleet key may see. */
export function listPage(main: HTMLElement, signal: AbortSignal): void {
  keyedPage(main, "All tokens", (view) => showList(main, view), signal);
}

function showList(main: HTMLElement, { head, forget, signal }: KeyedView): void {
  const place = listPlaceAt(location.hash);
  if (!filters.has(place.filter)) place.filter = "";
  let latest: TokenPage | undefined;
  const [results, troubles] = [region(drawResults), region(drawTroubles)];
  const connection = region(outOfDateAlert);
  const counts = new Map([...filters.keys()].map((filter) => [filter, h("small")]));
  const pages = pager((cursors) => go({ cursors }));
  const search = tokenInput(searchBox(place.search, "Its name, URL or path, or a node"));
  const label = textInput(searchBox(place.label, "env=prod, or env"));
  const narrow = (owner: string): void =>
    go({ search: tokenIn(search.value), label: label.value.trim(), owner });

  /** The place is in the address, so that a reload and Back return to it. */
  function go(change: Partial<ListPlace>): void {
    Object.assign(place, { cursors: [] }, change);
    history.replaceState(null, "", listPageOf(place));
    refresh();
  }

  function drawRows(page: TokenPage, isCurrent: boolean): void {
    results.update({
      rows: rowsOf(page.tokens, isCurrent),
      isFleetEmpty: countOf("", page) === 0,
      hasMore: page.next !== null,
    });
  }

  function draw(page: TokenPage): void {
    latest = page;
    connection.update("");
    troubles.update(troubleCounts(page));
    drawRows(page, true);
    for (const [filter, count] of counts)
      count.textContent = countOf(filter, page).toLocaleString("en");
    pages.update(place.cursors, page.next);
  }

  function lose(error: Error): void {
    if (isKeyRefused(error)) forget(error);
    else if (hasCode(error, "invalid-request", "not-allowed")) {
      latest = undefined;
      results.update({ refusal: error.message });
      pages.update(place.cursors, null);
    } else connection.update(error.message);
    if (latest) drawRows(latest, false);
  }

  const choiceOf = (filter: string): HTMLElement =>
    h(
      "label",
      {},
      h("input", {
        ...{ type: "radio", name: "filter", checked: filter === place.filter },
        change: () => go({ filter }),
      }),
      filter || "all",
      counts.get(filter),
    );
  const choices = filterRows.map((row) => h("div", { class: "choices" }, row.map(choiceOf)));
  results.element.append(loading("tokens"));
  fill(
    main,
    head,
    connection.element,
    troubles.element,
    h(
      "div",
      { class: "card" },
      finder([field("Find a token", search), field("Label", label)], place.owner, narrow, signal),
      h("div", { class: "row tight", role: "radiogroup", "aria-label": "Show" }, choices),
      results.element,
      pages.element,
    ),
  );
  const read = (): Promise<TokenPage> => {
    const { filter, cursors, ...wanted } = place;
    return readFleet(filter, { ...wanted, limit: pageSize, cursor: cursors.at(-1) });
  };
  const refresh = follow({ interval: fleetInterval, read, draw, lose }, signal);
}
