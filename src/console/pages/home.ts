import { isSameName } from "../../fleet/tags.ts";
import { secretLike } from "../../text/mask.ts";
import { fleetCard } from "../cards/fleet.ts";
import { createForm } from "../cards/new-token.ts";
import { fill, form, h } from "../parts/dom.ts";
import { alertOf, card, field, tokenInput } from "../parts/widgets.ts";
import { tokenIn } from "../pasted.ts";
import { listPageOf, pageOf } from "../routes.ts";
import { call, hasCode, pathOf } from "../service/call.ts";
import { readFleet } from "../service/fleet.ts";
import { fleetKey } from "../service/keys.ts";
import { keyedView } from "./keyed.ts";

/** Where a name or `OWNER/NAME` leads, if a token has it. For the admin, several teams' tokens may. */
async function findByName(text: string): Promise<string | undefined> {
  const [, owner, name] = /^(?:([\w.-]+)\/)?([\w.-]+)$/.exec(text) ?? [];
  if (!name || text.match(secretLike)) return undefined;
  const page = await readFleet("", { name, limit: 200 }).catch(() => undefined);
  const [first, second] = (page?.tokens ?? []).filter(
    (view) => !owner || isSameName(owner, view.owner ?? "admin"),
  );
  return second || page?.next ? listPageOf({ search: name }) : first && pageOf(first.token);
}

/** Where pasted text leads. With the fleet key a name comes first, and what is no token is searched for. */
async function findPage(text: string): Promise<string> {
  const token = tokenIn(text);
  if (fleetKey() === "") return pageOf(token);
  const named = await findByName(text.trim());
  if (named) return named;
  const error = await call(pathOf(token)).catch((failure: Error) => failure);
  return hasCode(error, "token-not-found", "invalid-request")
    ? listPageOf({ search: token })
    : pageOf(token);
}

function openForm(signal: AbortSignal): HTMLElement {
  const input = tokenInput({
    type: "text",
    pattern: ".*\\S.*",
    required: true,
    placeholder: `${location.origin}/…`,
  });
  const open = async (): Promise<void> => {
    const page = await findPage(input.value);
    if (!signal.aborted) location.assign(page);
  };
  const label = fleetKey() === "" ? "Discovery URL" : "Name or discovery URL";
  return form({ class: "row" }, open, field(label, input), h("button", {}, "Open"));
}

function welcome(): HTMLElement {
  return h(
    "header",
    { class: "hero" },
    h("h1", { tabindex: "-1" }, "Start an etcd cluster"),
    h(
      "p",
      { class: "muted" },
      "Make a token, give it to every node, and watch them find each other. ",
      h("a", { href: listPageOf({}) }, "Enter a team's key or the admin's"),
      " to see your clusters.",
    ),
  );
}

/** Makes a token, or opens one. With the fleet key, it first shows what needs attention. */
export function homePage(main: HTMLElement, signal: AbortSignal, refusal?: Error): void {
  const showAgain = (error?: Error): void => {
    homePage(main, signal, error);
    main.querySelector("h1")?.focus();
  };
  const keyed = keyedView("Your clusters", showAgain, signal);
  fill(
    main,
    fleetKey() === "" ? welcome() : [keyed.head, fleetCard(keyed.forget, keyed.signal)],
    refusal && alertOf(refusal.message),
    h(
      "div",
      { class: "columns" },
      card("New token", createForm(keyed.forget, signal)),
      card(
        "Open a token",
        h(
          "p",
          { class: "muted" },
          "See how its cluster is, who was refused, and which nodes need a wipe. Paste its URL, or the line or file that sets it.",
        ),
        openForm(signal),
      ),
    ),
  );
}
