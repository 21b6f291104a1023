/** What an element may hold. A string is always text, so nothing here can turn users' text into markup. */
export type Child = Node | string | false | null | undefined | readonly Child[];

/** An element's attributes and listeners. */
export type Attributes = Record<string, string | boolean | ((event: Event) => void)>;

function flatten(children: readonly Child[]): (Node | string)[] {
  return children.flatMap((child) => {
    if (!child) return [];
    return typeof child === "string" || child instanceof Node ? [child] : flatten(child);
  });
}

/** Makes an element. An attribute that is a function is a listener. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (typeof value === "string") element.setAttribute(name, value);
    else element.toggleAttribute(name, value);
  }
  return fill(element, ...children);
}

/** Replaces an element's content. */
export function fill<Parent extends Element>(parent: Parent, ...children: Child[]): Parent {
  parent.replaceChildren(...flatten(children));
  return parent;
}

/** Replaces content, and leaves the same details open and the same control focused. */
function redraw(element: HTMLElement, content: Child): void {
  const details = (): HTMLDetailsElement[] => [...element.querySelectorAll("details")];
  const controls = (): HTMLElement[] => [
    ...element.querySelectorAll<HTMLElement>("a, button, summary"),
  ];
  const open = details()
    .filter((each) => each.open)
    .map(({ textContent }) => textContent.replaceAll("Copied", "Copy"));
  const focused = controls().indexOf(document.activeElement as HTMLElement);
  fill(element, content);
  for (const each of details()) each.open = open.includes(each.textContent);
  controls()[focused]?.focus({ preventScroll: true });
}

/** A part of a live page. It is drawn again only when its data changes, so focus and selection survive polling. */
export function region<Data>(draw: (data: Data) => Child): {
  element: HTMLElement;
  update(data: Data): void;
} {
  const element = h("div", { class: "region" });
  let drawn: string | undefined;
  return {
    element,
    update(data: Data): void {
      const signature = JSON.stringify(data);
      if (signature !== drawn) redraw(element, draw(data));
      drawn = signature;
    },
  };
}

/** Handles a form in the page. The browser never submits it, so no field can end up in a URL. */
export function form(
  attributes: Attributes,
  onSubmit: () => void,
  ...children: Child[]
): HTMLFormElement {
  const submit = (event: Event): void => {
    event.preventDefault();
    onSubmit();
  };
  return h("form", { ...attributes, submit }, ...children);
}
