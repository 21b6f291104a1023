import type { AuditEventView, AuditPage } from "../../api/audit-view.ts";
import { type Child, fill, h, region } from "../parts/dom.ts";
import {
  alertOf,
  badge,
  clock,
  field,
  loading,
  mono,
  outOfDateAlert,
  table,
  textInput,
  tokenInput,
} from "../parts/widgets.ts";
import { auditReferenceOf, tokenIn } from "../pasted.ts";
import { type AuditPlace, auditPageOf, auditPlaceAt } from "../routes.ts";
import { call, hasCode, isKeyRefused, queryOf } from "../service/call.ts";
import { fleetInterval, learnHolder } from "../service/fleet.ts";
import { fleetKey, fleetTeam } from "../service/keys.ts";
import { finder, searchBox } from "./finder.ts";
import { follow } from "./follow.ts";
import { type KeyedView, keyedPage } from "./keyed.ts";
import { pager } from "./pager.ts";

const pageSize = "25";
const otherActors = new Map([
  ["token", "the token's key"],
  ["anonymous", "no key"],
  ["service", "the service"],
]);

function subjectOf({ name, token, owner }: AuditEventView): Child {
  return [
    name && h("div", {}, h("a", { class: "name", href: auditPageOf({ name }) }, name)),
    token ? h("a", { href: auditPageOf({ token }) }, mono(token)) : "–",
    // A team sees no records but its own.
    owner && !fleetTeam() && h("div", {}, h("small", {}, `Team ${owner}`)),
  ];
}

function drawEvents(events: AuditEventView[] | { refusal: string }): Child {
  if ("refusal" in events) return alertOf(events.refusal);
  if (events.length === 0)
    return h("p", { class: "empty" }, "No record matches, of those that this key may see.");
  return table(
    ["When", "Token", "What", "Who"],
    events.map((event) => [
      clock(event.at),
      subjectOf(event),
      [
        badge(event.kind),
        " ",
        event.detail,
        event.reason && h("p", {}, h("small", {}, "Reason: "), h("bdi", {}, event.reason)),
      ],
      [otherActors.get(event.actor) ?? event.actor, h("div", {}, h("small", {}, event.source))],
    ]),
  );
}

async function readEvents({ cursors, ...wanted }: AuditPlace): Promise<AuditPage> {
  const query = queryOf({ ...wanted, cursor: cursors.at(-1), limit: pageSize });
  // First, so that a refused query still tells whose key it is.
  await learnHolder();
  return call<AuditPage>(`audit?${query}`, { key: fleetKey() });
}

function showLog(main: HTMLElement, { head, forget, signal }: KeyedView): void {
  const place = auditPlaceAt(location.hash);
  const [events, connection] = [region(drawEvents), region(outOfDateAlert)];
  const pages = pager((cursors) => go({ cursors }));
  const token = tokenInput(searchBox(place.token, "Its URL, or its eight characters"));
  const name = textInput(searchBox(place.name, "A whole name"));
  const narrow = (owner: string): void =>
    go({ token: auditReferenceOf(tokenIn(token.value)), name: name.value.trim(), owner });

  function go(change: Partial<AuditPlace>): void {
    Object.assign(place, { cursors: [] }, change);
    history.replaceState(null, "", auditPageOf(place));
    refresh();
  }

  function draw(page: AuditPage): void {
    connection.update("");
    events.update(page.events);
    pages.update(place.cursors, page.next);
  }

  function lose(error: Error): void {
    if (isKeyRefused(error)) forget(error);
    else if (hasCode(error, "invalid-request", "not-allowed")) {
      events.update({ refusal: error.message });
      pages.update(place.cursors, null);
    } else connection.update(error.message);
  }

  events.element.append(loading("the audit log"));
  fill(
    main,
    head,
    connection.element,
    h(
      "div",
      { class: "card audit" },
      h("p", { class: "muted" }, "Who did what, newest first, also to tokens that are deleted."),
      finder([field("Token", token), field("Name", name)], place.owner, narrow, signal),
      events.element,
      pages.element,
    ),
  );
  const read = (): Promise<AuditPage> => readEvents(place);
  const refresh = follow({ interval: fleetInterval, read, draw, lose }, signal);
}

/** The audit log, as far as the fleet key may see it. */
export function auditPage(main: HTMLElement, signal: AbortSignal): void {
  keyedPage(main, "Audit log", (view) => showLog(main, view), signal);
}
