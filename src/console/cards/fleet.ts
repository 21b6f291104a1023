import type { TokenPage } from "../../api/token-view.ts";
import { follow } from "../pages/follow.ts";
import { type Child, h, region } from "../parts/dom.ts";
import { loading, outOfDateAlert } from "../parts/widgets.ts";
import { listPageOf } from "../routes.ts";
import { isKeyRefused } from "../service/call.ts";
import { countOf, fleetInterval, readFleet, troubles } from "../service/fleet.ts";
import { rowsOf, type TokenRow, tokenTable, troubleCounts, troubleLinks } from "./token-table.ts";

const rowsOfEachKind = 5;

interface Summary {
  counts: [string, number][];
  rows: TokenRow[];
  healthy: number;
  unknown: number;
}

function summarise(pages: readonly TokenPage[], isCurrent: boolean): Summary | null {
  const [page] = pages;
  // An all-clear must not outlast the news that it rests on.
  if (!page || (!isCurrent && troubleCounts(page).length === 0)) return null;
  return {
    counts: troubleCounts(page),
    rows: rowsOf(
      pages.flatMap(({ tokens }) => tokens),
      isCurrent,
    ),
    healthy: countOf("healthy", page),
    unknown: countOf("unknown", page),
  };
}

function drawSummary(summary: Summary | null): Child {
  if (!summary) return null;
  const { counts, rows, healthy, unknown } = summary;
  const hasTrouble = counts.length > 0;
  return h(
    "section",
    { class: hasTrouble ? "card attention" : "card" },
    h("h2", {}, hasTrouble ? "Needs attention" : "No cluster is known to need attention"),
    hasTrouble && h("p", {}, troubleLinks(counts)),
    rows.length > 0 && tokenTable(rows),
    h(
      "p",
      { class: "muted" },
      h(
        "a",
        { href: listPageOf({ filter: "healthy" }) },
        `${healthy.toLocaleString("en")} healthy`,
      ),
      ", and ",
      h(
        "a",
        { href: listPageOf({ filter: "unknown" }) },
        `${unknown.toLocaleString("en")} of unknown health`,
      ),
      ".",
    ),
  );
}

/** What needs attention across the fleet, kept current until the signal ends it. */
export function fleetCard(onRefused: (refusal: Error) => void, signal: AbortSignal): Child {
  let latest: TokenPage[] = [];
  const [summary, connection] = [region(drawSummary), region(outOfDateAlert)];
  summary.element.append(loading("the fleet"));
  follow(
    {
      interval: fleetInterval,
      read: () => Promise.all(troubles.map((each) => readFleet(each, { limit: rowsOfEachKind }))),
      draw(pages: TokenPage[]): void {
        latest = pages;
        summary.update(summarise(pages, true));
        connection.update("");
      },
      lose(error: Error): void {
        summary.update(summarise(latest, false));
        connection.update(error.message);
        if (isKeyRefused(error)) onRefused(error);
      },
    },
    signal,
  );
  return [connection.element, summary.element];
}
