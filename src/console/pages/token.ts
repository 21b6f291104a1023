import type { Report } from "../../api/diagnosis.ts";
import { admissionTo, nodesHaveSecret } from "../../api/install-line.ts";
import type { EventView, ShownToken } from "../../api/token-view.ts";
import { attentionCard, noticesCard, type Trouble } from "../cards/attention.ts";
import { type Details, detailsCard, detailsOf } from "../cards/details.ts";
import { lineageCard, timelineCard } from "../cards/history.ts";
import { membersCard } from "../cards/members.ts";
import { type Slots, slotsCard } from "../cards/slots.ts";
import { tokenHead, unknownHealthCard } from "../cards/token-head.ts";
import { askToConfirm } from "../dialogs/confirm.ts";
import type { OrderAnswer, TokenAction } from "../dialogs/orders.ts";
import { type Child, fill, h, region } from "../parts/dom.ts";
import { alertOf, card, loading, outOfDateAlert } from "../parts/widgets.ts";
import { auditReferenceOf } from "../pasted.ts";
import { auditPageOf, createdPageOf, listPageOf, pageOf } from "../routes.ts";
import { call, hasCode, pathOf } from "../service/call.ts";
import { dropUnsaved, keepUnsaved, moveUnsaved } from "../service/keys.ts";
import { snippetPicker } from "../snippets/picker.ts";
import type { SnippetSource } from "../snippets/texts.ts";
import { follow } from "./follow.ts";
import { takeNote } from "./note.ts";

interface Reading {
  view: ShownToken;
  report: Report;
  events: EventView[];
}

async function readToken(token: string): Promise<Reading> {
  const path = pathOf(token);
  const [view, { events }, report] = await Promise.all([
    call<ShownToken>(path),
    call<{ events: EventView[] }>(`${path}/timeline`),
    call<Report>(`${path}/diagnosis`),
  ]);
  return { view, events, report };
}

function notFound(token: string, isDeleted: boolean): Child {
  return h(
    "div",
    { class: "card empty" },
    h("h1", { tabindex: "-1" }, isDeleted ? "The token is deleted" : "No such token"),
    !isDeleted && [
      h(
        "p",
        {},
        ["This service has no token ", h("code", {}, token), ". "],
        "It may have been deleted, or be from another service. A read URL does not open a token.",
      ),
      h("a", { href: listPageOf({ search: token }) }, "Search names, nodes and paths for it"),
      h(
        "a",
        { href: auditPageOf({ token: auditReferenceOf(token) }) },
        "See whether someone deleted it",
      ),
    ],
    h("a", { class: "button", href: "#/" }, "Make a new token"),
  );
}

function onlyAgentsNotice(isComplete: boolean): Child {
  const text =
    "The token is complete, so only the agent can now join or stand by. Plain etcd on a new host is turned away.";
  return isComplete && h("p", { class: "notice info" }, text);
}

/** A token's page, which keeps itself current until the signal ends it. */
export function tokenPage(main: HTMLElement, token: string, signal: AbortSignal): void {
  let latest: Reading | undefined;
  const gone = new AbortController();
  const remove = (entryKey: string): void => ask("remove-entry", entryKey);
  const [head, members] = [tokenHead(ask), membersCard()];
  const connection = region(outOfDateAlert);
  const attention = region((trouble: Trouble) => attentionCard(trouble, remove));
  const notices = region(noticesCard);
  const unknownHealth = region(unknownHealthCard);
  const slots = region((data: Slots) => slotsCard(data, remove));
  const details = region((data: Details) => detailsCard(data, ask));
  // A region of its own, so that the chosen snippet stays when the token fills.
  const onlyAgents = region(onlyAgentsNotice);
  const picker = snippetPicker();
  const setup = region(
    (source: SnippetSource | null) =>
      source && card("Start the nodes", onlyAgents.element, picker(source)),
  );
  const [timeline, lineage] = [region(timelineCard), region(lineageCard)];
  const note = takeNote(token);
  const page = [
    note && h("p", { class: "notice info", role: "status" }, note),
    connection.element,
    head.elements,
    attention.element,
    notices.element,
    unknownHealth.element,
    members.elements,
    ...[slots, details, setup, timeline, lineage].map(({ element }) => element),
  ];

  function draw(reading: Reading): void {
    const { view, events, report } = reading;
    const { state, url, size, health, overflow } = view;
    head.update(view, true);
    members.update(view, true);
    connection.update("");
    attention.update({
      ...{ url, report, members: view.members, hasSecret: nodesHaveSecret(view) },
      ...{ problems: health.problems, isDown: health.status === "down" },
    });
    notices.update({ url, notices: health.notices, hasSecret: nodesHaveSecret(view) });
    unknownHealth.update(state === "complete" && health.status === "unknown" ? url : "");
    slots.update({ state, size, members: view.members, overflow, hasRoster: view.roster !== null });
    details.update(detailsOf(view));
    onlyAgents.update(state === "complete");
    setup.update(
      view.endedAt === null ? { url, setup: view.setup, admission: admissionTo(view) } : null,
    );
    timeline.update(events);
    lineage.update({ token: view.token, lineage: view.lineage });
    if (!latest) fill(main, page).querySelector("h1")?.focus();
    latest = reading;
  }

  function showGone(isDeleted: boolean): void {
    gone.abort();
    dropUnsaved(token);
    document.title = "Muster";
    fill(main, notFound(token, isDeleted)).querySelector("h1")?.focus();
  }

  function lose(error: Error): void {
    if (hasCode(error, "token-not-found", "invalid-request", "no-such-route")) showGone(false);
    else if (latest) {
      connection.update(error.message);
      for (const part of [head, members]) part.update(latest.view, false);
    } else fill(main, h("h1", {}, "The token cannot be shown yet"), alertOf(error.message));
  }

  function ask(action: TokenAction, entryKey = ""): void {
    if (!latest) return;
    const name = latest.view.token;
    const onDone = (next: OrderAnswer | undefined): void => {
      if (next?.key) {
        keepUnsaved({ ...next, key: next.key, isRekeyed: true });
        location.assign(createdPageOf(name));
        return;
      }
      if (next) moveUnsaved(name, next);
      else dropUnsaved(name);
      if (next && next.token !== name) location.assign(pageOf(next.token));
      else if (next) refresh();
      else if (!signal.aborted) showGone(true);
    };
    askToConfirm({ action, entryKey, opened: latest, look: () => readToken(name), onDone, signal });
  }

  fill(main, loading("the token"));
  const refresh = follow(
    { interval: 1000, read: () => readToken(token), draw, lose },
    AbortSignal.any([signal, gone.signal]),
  );
}
