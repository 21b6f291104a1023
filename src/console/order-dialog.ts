import type { TokenView } from "../tokens/view.ts";
import { call, pathOf } from "./api.ts";
import { consequencesOf, type Order } from "./consequences.ts";
import { fill, form, h } from "./dom.ts";
import { adminKey, tokenKeys } from "./keys.ts";
import { alertOf, field, keyInput, pageOf, prose, sizeInput } from "./widgets.ts";

/** An order as a button says it. */
export function labelOf(order: Order): string {
  return order.replace(/^./, (first) => first.toUpperCase());
}

async function send(
  order: Order,
  view: TokenView,
  key: string,
  size: number,
  force: boolean,
): Promise<void> {
  const path = pathOf(view.token);
  if (order === "delete") {
    await call(path, { method: "DELETE", key });
    return location.assign("#/");
  }
  // An unchanged size is left out, so that the successor inherits the target size too.
  const bodies = {
    rotate: size === view.size ? { force } : { size, force },
    reset: { force },
    resize: { size },
    pin: {},
    unpin: {},
  };
  const { token } = await call<TokenView>(`${path}/${order}`, {
    method: "POST",
    key,
    body: bodies[order],
  });
  tokenKeys.set(token, key);
  location.assign(pageOf(token));
}

/** Shows what an order will do, and sends it once it is confirmed. */
export function askToConfirm(order: Order, view: TokenView, onDone: () => void): void {
  const key = keyInput(tokenKeys.get(view.token) ?? adminKey());
  const size = sizeInput(order === "resize" ? view.targetSize : view.size);
  const { danger, obstacle } = consequencesOf(order, view, size.valueAsNumber);
  const [effects, errorSlot] = [
    h("ul", { class: "effects", id: "order-effects" }),
    h("div", { class: "region" }),
  ];
  const describe = (): void => {
    if (size.validity.valid)
      fill(
        effects,
        consequencesOf(order, view, size.valueAsNumber).effects.map((effect) =>
          h("li", {}, prose(effect)),
        ),
      );
  };
  size.addEventListener("input", describe);
  describe();
  const confirm = h(
    "button",
    { class: ["rotate", "reset", "delete"].includes(order) ? "danger" : "primary" },
    `${labelOf(order)} token`,
  );
  const submit = async (): Promise<void> => {
    confirm.disabled = true;
    try {
      await send(order, view, key.value.trim(), size.valueAsNumber, danger !== undefined);
      dialog.close();
      onDone();
    } catch (error) {
      fill(errorSlot, alertOf(error));
      confirm.disabled = false;
      key.focus();
    }
  };
  const fields = [
    effects,
    danger && [
      h("p", { class: "notice bad" }, danger),
      h(
        "label",
        { class: "check" },
        h("input", { type: "checkbox", required: true }),
        "I understand the risk",
      ),
    ],
    (order === "rotate" || order === "resize") && field("Size", size),
    field("Key", key, "The token's own key, or the admin key."),
    errorSlot,
  ];
  const dialog = h(
    "dialog",
    { "aria-labelledby": "order-title", close: () => dialog.remove() },
    form(
      { class: "stack" },
      submit,
      h(
        "h2",
        { id: "order-title", tabindex: "-1", autofocus: true },
        `${labelOf(order)} this token?`,
      ),
      obstacle ? h("p", { class: "notice warn" }, obstacle) : fields,
      h(
        "div",
        { class: "row end" },
        h("button", { type: "button", click: () => dialog.close() }, "Cancel"),
        !obstacle && confirm,
      ),
    ),
  );
  document.querySelector("main")?.append(dialog);
  dialog.showModal();
}
