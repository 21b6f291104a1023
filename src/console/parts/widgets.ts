import { limits } from "../../discovery/limits.ts";
import { filledColumns } from "../../text/layout.ts";
import type { Standing, Tone } from "../cards/standing.ts";
import { tokenIn } from "../pasted.ts";
import { type Attributes, type Child, fill, h } from "./dom.ts";
import { capitalised, sentenceOf } from "./words.ts";

/** The service's text, with its own commands as code and its times in the viewer's zone. A name's backticks stay as they are. */
export function prose(text: string): Child {
  const parts = text.split(
    /(`(?:(?:muster|etcdctl|member)(?: [\w. -]+)?|proxy|openssl rand -hex 32|--(?:grpc-)?host)`|\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z)/,
  );
  return parts.map((part, index) => {
    if (index % 2 === 0) return part;
    return part.startsWith("`") ? h("code", {}, part.slice(1, -1)) : clock(part);
  });
}

/** A titled card. */
export function card(title: string, ...children: Child[]): HTMLElement {
  return h("section", { class: "card" }, h("h2", {}, title), children);
}

/** A short label in a colour that carries the same meaning. */
export function badge(text: string, tone: Tone = "plain"): HTMLElement {
  return h("span", { class: `badge ${tone}` }, text);
}

/** How a token stands, with its health for programs that read the page. */
export function standingBadge({ label, tone, health }: Standing): HTMLElement {
  const element = badge(label, tone);
  element.dataset.health = health;
  return element;
}

/** Text that is copied letter for letter, or a dash for none. */
export function mono(text: string | null): Child {
  return text ? h("code", {}, text) : "–";
}

/** URLs, one a line. */
export function urlList(urls: readonly string[]): Child {
  return urls.map((url) => h("div", {}, mono(url)));
}

/** Something went wrong. */
export function alertOf(message: string): HTMLElement {
  return h("p", { class: "notice bad", role: "alert" }, prose(capitalised(message)));
}

/** Says in a form what went wrong, and brings that into view on a small screen. */
export function showAlert(slot: HTMLElement, message: string): void {
  const alert = alertOf(message);
  fill(slot, alert);
  alert.scrollIntoView({ block: "nearest" });
}

/** A live page has lost the service. Nothing, while the reason is empty. */
export function outOfDateAlert(reason: string): Child {
  return reason && alertOf(`${sentenceOf(reason)} What is shown may be out of date; trying again.`);
}

/** Something is on its way. */
export function loading(what: string): HTMLElement {
  return h("p", { class: "card empty loading", role: "status" }, `Loading ${what}…`);
}

/** Text with a button that copies it. */
export function copyable(text: string, label: string): HTMLElement {
  const code = h("code", {}, text);
  const say = (word: string): void => {
    button.textContent = word;
    button.ariaLabel = `${word} ${label}`;
  };
  const copy = (): void => {
    // navigator.clipboard does not exist on plain HTTP, which is how many private services run.
    getSelection()?.selectAllChildren(code);
    const isCopied = document.execCommand("copy");
    if (isCopied) getSelection()?.removeAllRanges();
    say(isCopied ? "Copied" : "Selected");
    setTimeout(() => say("Copy"), 1500);
  };
  const button = h(
    "button",
    { type: "button", "aria-label": `Copy ${label}`, click: copy },
    "Copy",
  );
  return h(
    "div",
    { class: "copyable" },
    h("pre", text.includes("\n") ? { class: "lines", tabindex: "0" } : {}, code),
    button,
  );
}

/** An input under its label. */
export function field(label: string, input: HTMLElement, hint?: string): HTMLElement {
  return h("label", { class: "field" }, h("span", {}, label), input, hint && h("small", {}, hint));
}

/** An input for a key. It has no name, so no submission could carry it. */
export function keyInput(value: string): HTMLInputElement {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    spellcheck: "false",
  });
  input.value = value;
  return input;
}

/** An input for text that is taken letter for letter. */
export function textInput(attributes: Attributes): HTMLInputElement {
  return h("input", {
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    ...attributes,
  });
}

/** An input for whatever names a token. */
export function tokenInput(attributes: Attributes): HTMLInputElement {
  // An input drops line breaks, after which one comment would swallow the rest of a file.
  const paste = (event: Event): void => {
    const text = (event as ClipboardEvent).clipboardData?.getData("text").trim() ?? "";
    if (!text.includes("\n")) return;
    event.preventDefault();
    input.value = tokenIn(text);
    input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const input = textInput({ ...attributes, paste });
  return input;
}

/** An input for a cluster size. */
export function sizeInput(value: number): HTMLInputElement {
  return h("input", {
    type: "number",
    min: "1",
    max: String(limits.maxSize),
    required: true,
    value: String(value),
  });
}

/** A table that becomes a list of labelled rows at phone width. */
export function table(
  columns: readonly string[],
  rows: readonly (readonly Child[])[],
): HTMLElement {
  return h(
    "table",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        columns.map((column) => h("th", { scope: "col" }, column)),
      ),
    ),
    h(
      "tbody",
      {},
      rows.map((row) =>
        h(
          "tr",
          {},
          row.map((cell, index) =>
            h("td", { "data-label": columns[index] ?? "" }, h("div", {}, cell)),
          ),
        ),
      ),
    ),
  );
}

/** The same, without the columns that are empty in every row. */
export function filledTable(
  columns: readonly string[],
  rows: readonly (readonly Child[])[],
): HTMLElement {
  const [heading, ...cells] = filledColumns(columns, rows, "–");
  return table(heading, cells);
}

/** A time in the viewer's zone. */
export function clock(time: string): HTMLElement {
  return h(
    "time",
    { datetime: time, title: time },
    new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" }),
  );
}
