import { h } from "../parts/dom.ts";

/** Previous and Next. A place is a list of cursors, one for each page after the first. */
export function pager(go: (cursors: string[]) => void): {
  element: HTMLElement;
  update(cursors: readonly string[], next: string | null): void;
} {
  let [before, after]: [string[], string[]] = [[], []];
  const position = h("span", { class: "muted" });
  const earlier = h("button", { type: "button", click: () => go(before) }, "Previous");
  const later = h("button", { type: "button", click: () => go(after) }, "Next");
  const element = h("div", { class: "row tight end", hidden: true }, position, earlier, later);
  return {
    element,
    update(cursors: readonly string[], next: string | null): void {
      [before, after] = [cursors.slice(0, -1), [...cursors, next ?? ""]];
      const focused = document.activeElement;
      earlier.disabled = cursors.length === 0;
      later.disabled = next === null;
      element.hidden = earlier.disabled && later.disabled;
      if (focused === later && later.disabled) earlier.focus();
      if (focused === earlier && earlier.disabled) later.focus();
      position.textContent = `Page ${cursors.length + 1}`;
    },
  };
}
