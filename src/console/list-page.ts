import type { TokenPage, TokenView } from "../api/token-view.ts";
import type { TokenState } from "../tokens/token.ts";
import { ApiError, call } from "./api.ts";
import { type Child, fill, form, h } from "./dom.ts";
import { adminKey, setAdminKey } from "./keys.ts";
import { tokenIn } from "./pasted.ts";
import {
  alertOf,
  card,
  field,
  fromNow,
  keyInput,
  loading,
  pageOf,
  stateBadge,
  table,
} from "./widgets.ts";

const states: readonly (TokenState | "")[] = [
  "",
  "forming",
  "complete",
  "unused",
  "rotated",
  "expired",
];
const typingPause = 200;
/** Kept while the console is open, so that Back returns to the same page. `cursors` has one for each page up to it. */
const place: { cursors: string[]; state: TokenState | ""; search: string } = {
  cursors: [""],
  state: "",
  search: "",
};

function tokenRow(view: TokenView): Child[] {
  const { token, members, size, changedAt } = view;
  const names = members.map(({ name }) => name);
  return [
    h("a", { href: pageOf(token) }, h("code", {}, token)),
    stateBadge(view),
    `${members.length} of ${size}`,
    names.length > 3
      ? `${names.slice(0, 3).join(", ")} and ${names.length - 3} more`
      : names.join(", ") || "–",
    fromNow(changedAt),
  ];
}

function askForKey(main: HTMLElement, signal: AbortSignal, error?: unknown): void {
  const key = keyInput("");
  const enter = (): void => {
    setAdminKey(key.value.trim());
    listPage(main, signal);
    main.querySelector("h1")?.focus();
  };
  const fields = [
    field(
      "Admin key",
      key,
      "From --admin-key, or the admin.key file that the service's log names. It is kept until this tab closes.",
    ),
    error !== undefined && alertOf(error),
    h("div", {}, h("button", { class: "primary" }, "Show tokens")),
  ];
  fill(
    main,
    h("h1", { tabindex: "-1" }, "All tokens"),
    card("For the admin", form({ class: "stack narrow" }, enter, fields)),
  );
  key.focus();
}

/** Every token, for the admin. */
export function listPage(main: HTMLElement, signal: AbortSignal): void {
  if (adminKey() === "") askForKey(main, signal);
  else showList(main, signal);
}

function showList(main: HTMLElement, signal: AbortSignal): void {
  let next: string | null = null;
  let newestRequest = 0;
  let timer: number | undefined;
  const search = h("input", {
    type: "search",
    value: place.search,
    autocomplete: "off",
    spellcheck: "false",
    placeholder: "Its first characters, or its URL",
  });
  const results = h("div", { "aria-live": "polite" }, loading("tokens"));
  const counts = states.map(() => h("small"));
  const position = h("span", { class: "muted" });
  const earlier = h(
    "button",
    { type: "button", disabled: true, click: () => load(place.cursors.slice(0, -1)) },
    "Previous",
  );
  const later = h(
    "button",
    { type: "button", disabled: true, click: () => next && load([...place.cursors, next]) },
    "Next",
  );

  function draw(page: TokenPage): void {
    const total = Object.values(page.counts).reduce((sum, count) => sum + count, 0);
    for (const [index, each] of states.entries())
      counts[index]?.replaceChildren((each ? page.counts[each] : total).toLocaleString("en"));
    const nothing =
      total === 0
        ? ["There are no tokens yet. ", h("a", { href: "#/" }, "Make one")]
        : "No token matches.";
    fill(
      results,
      page.tokens.length > 0
        ? table(["Token", "State", "Filled", "Members", "Changed"], page.tokens.map(tokenRow))
        : h("p", { class: "empty" }, nothing),
    );
    next = page.next;
    const focused = document.activeElement;
    earlier.disabled = place.cursors.length === 1;
    later.disabled = next === null;
    for (const part of [position, earlier, later]) part.hidden = earlier.disabled && later.disabled;
    if (focused instanceof HTMLButtonElement && focused.disabled)
      (focused === later ? earlier : later).focus();
    position.textContent = `Page ${place.cursors.length}`;
  }

  async function load(wanted: string[]): Promise<void> {
    const request = ++newestRequest;
    place.search = search.value;
    const query = Object.entries({
      state: place.state,
      search: tokenIn(search.value),
      cursor: wanted.at(-1) ?? "",
      limit: "25",
    }).filter(([, value]) => value !== "");
    const page = await call<TokenPage>(`tokens?${new URLSearchParams(query)}`, {
      key: adminKey(),
    }).catch((error: Error) => error);
    if (signal.aborted || request !== newestRequest) return;
    if (page instanceof ApiError && page.code === "unauthorized") {
      setAdminKey("");
      askForKey(main, signal, page);
    } else if (page instanceof Error) {
      fill(
        results,
        h(
          "div",
          { class: "stack" },
          alertOf(page),
          h("div", {}, h("button", { type: "button", click: () => load(wanted) }, "Try again")),
        ),
      );
    } else {
      place.cursors = wanted;
      draw(page);
    }
  }

  search.addEventListener("input", () => {
    clearTimeout(timer);
    timer = window.setTimeout(() => load([""]), typingPause);
  });
  const filters = states.map((each, index) => {
    const choose = (): void => {
      place.state = each;
      void load([""]);
    };
    return h(
      "label",
      {},
      h("input", { type: "radio", name: "state", checked: each === place.state, change: choose }),
      each || "all",
      counts[index],
    );
  });
  const forget = (): void => {
    setAdminKey("");
    newestRequest++;
    askForKey(main, signal);
  };
  fill(
    main,
    h(
      "header",
      { class: "page-head" },
      h(
        "div",
        {},
        h("h1", { tabindex: "-1" }, "All tokens"),
        h("p", { class: "muted" }, "The longest stuck come first."),
      ),
      h("button", { type: "button", click: forget }, "Forget the admin key"),
    ),
    h(
      "div",
      { class: "card" },
      h(
        "div",
        { class: "row" },
        h("div", { class: "choices", role: "radiogroup", "aria-label": "State" }, filters),
        field("Find a token", search),
      ),
      results,
      h("div", { class: "row tight end" }, position, earlier, later),
    ),
  );
  void load(place.cursors);
}
