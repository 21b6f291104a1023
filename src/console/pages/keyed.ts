import { type Child, fill, form, h } from "../parts/dom.ts";
import { card, field, keyInput, showAlert } from "../parts/widgets.ts";
import {
  fleetKey,
  fleetKeyWords,
  fleetTeam,
  forgetFleetKey,
  keyChanges,
  setFleetKey,
} from "../service/keys.ts";

/** What a page has for as long as the fleet key is held. */
export interface KeyedView {
  /** The page's title, whose key it is, and the button that forgets it. */
  head: HTMLElement;
  /** Forgets the key, and says why if the service refused it. */
  forget(refusal?: Error): void;
  /** Ends when the page is left or the key is forgotten. */
  signal: AbortSignal;
}

function describeHolder(): string {
  const team = fleetTeam();
  if (team === undefined) return "";
  return team === null ? "With the admin key" : `With the key of team ${team}`;
}

/** Begins a page that shows what the fleet key may see. */
export function keyedView(
  title: string,
  onForgotten: (refusal?: Error) => void,
  leaving: AbortSignal,
): KeyedView {
  const forgotten = new AbortController();
  const signal = AbortSignal.any([leaving, forgotten.signal]);
  const forget = (refusal?: Error): void => {
    if (signal.aborted) return;
    forgotten.abort();
    forgetFleetKey();
    // The next key may be another team's, and a search or a cursor names this one's tokens.
    if (!refusal) history.replaceState(null, "", location.href.replace(/(#.*?)\?.*/, "$1"));
    onForgotten(refusal);
  };
  const holder = h("p", { class: "muted" }, describeHolder());
  keyChanges.addEventListener("holder", () => fill(holder, describeHolder()), { signal });
  const head = h(
    "header",
    { class: "page-head" },
    h("div", {}, h("h1", { tabindex: "-1" }, title), holder),
    h("button", { type: "button", click: () => forget() }, fleetKeyWords.forget),
  );
  return { head, forget, signal };
}

function keyForm(onKey: () => void, errorSlot: HTMLElement): Child {
  const key = keyInput("");
  const enter = (): void => {
    setFleetKey(key.value.trim());
    onKey();
  };
  return form(
    { class: "stack narrow" },
    enter,
    field(fleetKeyWords.label, key, `${fleetKeyWords.origin} It is kept until this tab closes.`),
    errorSlot,
    h("div", {}, h("button", { class: "primary" }, "Continue")),
  );
}

/** A page that needs the fleet key, and asks for it whenever none is held. */
export function keyedPage(
  main: HTMLElement,
  title: string,
  show: (view: KeyedView) => void,
  signal: AbortSignal,
): void {
  const open = (refusal?: Error): void => {
    if (fleetKey() !== "") {
      show(keyedView(title, open, signal));
      return;
    }
    const errorSlot = h("div", { class: "region" });
    const onKey = (): void => {
      open();
      main.querySelector("h1")?.focus();
    };
    fill(
      main,
      h("h1", { tabindex: "-1" }, title),
      card("This needs a key", keyForm(onKey, errorSlot)),
    );
    main.querySelector("input")?.focus();
    if (refusal) showAlert(errorSlot, refusal.message);
  };
  document.title = `${title} · Muster`;
  open();
}
