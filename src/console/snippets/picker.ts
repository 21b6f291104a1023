import { fill, h } from "../parts/dom.ts";
import { copyable, prose } from "../parts/widgets.ts";
import { type Format, formats, loopbackWarning, runnersOf, type SnippetSource } from "./texts.ts";

/** Radio buttons, which give a choice the keyboard behaviour of tabs. The first is checked. */
function choices<Title extends string>(
  label: string,
  titles: readonly Title[],
  choose: (title: Title) => void,
): HTMLElement {
  const radios = titles.map((title, index) =>
    h(
      "label",
      {},
      h("input", { type: "radio", name: label, checked: index === 0, change: () => choose(title) }),
      title,
    ),
  );
  return h("div", { class: "choices", role: "radiogroup", "aria-label": label }, radios);
}

/** A choice of what runs on the hosts and in which format, with its snippet. */
export function snippetPicker(source: SnippetSource): HTMLElement {
  const runners = runnersOf(source);
  const titles = runners.map(({ title }) => title);
  const warning = loopbackWarning(source);
  const panel = h("div", { class: "stack" });
  let chosen: { title: string | undefined; format: Format } = { title: titles[0], format: "Shell" };
  const show = (change: Partial<typeof chosen>): void => {
    chosen = { ...chosen, ...change };
    const runner = runners.find(({ title }) => title === chosen.title);
    if (!runner) return;
    const { note, text, variables } = runner.snippets[chosen.format];
    fill(
      panel,
      h("p", { class: "muted" }, prose(`${runner.note} ${note}`)),
      copyable(text, "the snippet"),
      variables && copyable(variables, "the variables"),
    );
  };
  show({});
  return h(
    "div",
    { class: "stack snippets" },
    warning && h("p", { class: "notice warn" }, prose(warning)),
    h(
      "div",
      { class: "row" },
      choices("What runs", titles, (title) => show({ title })),
      choices("Format", formats, (format) => show({ format })),
    ),
    panel,
  );
}
