import type { TokenView } from "../api/token-view.ts";
import { call, pathOf } from "./api.ts";
import {
  type Consequences,
  consequencesOf,
  type TokenAction,
  type TokenOnPage,
} from "./consequences.ts";
import { type Child, fill, form, h, region } from "./dom.ts";
import { adminKey, tokenKeys } from "./keys.ts";
import { alertOf, field, keyInput, pageOf, prose, sizeInput } from "./widgets.ts";

/** An action as a button says it. */
export function labelOf(action: TokenAction): string {
  return action === "successor"
    ? "Open its successor"
    : action.replace(/^./, (first) => first.toUpperCase());
}

async function send(
  action: TokenAction,
  view: TokenView,
  key: string,
  size: number,
  force: boolean,
): Promise<void> {
  const path = pathOf(view.token);
  if (action === "delete") {
    await call(path, { method: "DELETE", key });
    return;
  }
  // An unchanged size is left out, so that the successor inherits the target size too.
  const bodies = {
    rotate: size === view.size ? { force } : { size, force },
    reset: { force },
    resize: { size },
    pin: {},
    unpin: {},
    successor: {},
  };
  // Rotating again changes nothing, and names the same successor.
  const { token } = await call<TokenView>(`${path}/${action === "successor" ? "rotate" : action}`, {
    method: "POST",
    key,
    body: bodies[action],
  });
  tokenKeys.set(token, key);
  location.assign(pageOf(token));
}

function drawConsequences({ effects, danger, obstacle }: Consequences): Child {
  if (obstacle) return h("p", { class: "notice warn" }, obstacle);
  return [
    h(
      "ul",
      { class: "effects" },
      effects.map((effect) => h("li", {}, prose(effect))),
    ),
    danger && [
      h("p", { class: "notice bad" }, danger),
      h(
        "label",
        { class: "check" },
        h("input", { type: "checkbox", required: true }),
        "I understand the risk",
      ),
    ],
  ];
}

/** Shows what an action will do, and sends it once that is confirmed and still true. `look` reads the token again. */
export function askToConfirm(
  action: TokenAction,
  opened: TokenOnPage,
  look: () => Promise<TokenOnPage>,
  onDone: () => void,
): void {
  let situation = opened;
  const key = keyInput(tokenKeys.get(opened.view.token) ?? adminKey());
  const size = sizeInput(action === "resize" ? opened.view.targetSize : opened.view.size);
  const [shown, errorSlot] = [region(drawConsequences), h("div", { class: "region" })];
  const confirm = h(
    "button",
    { class: ["rotate", "reset", "delete"].includes(action) ? "danger" : "primary" },
    action === "successor" ? "Open" : `${labelOf(action)} token`,
  );
  const inputs = h(
    "div",
    { class: "stack" },
    (action === "rotate" || action === "resize") && field("Size", size),
    field("Key", key, "The token's own key, or the admin key."),
  );
  const consequences = (): Consequences => consequencesOf(action, situation, size.valueAsNumber);
  const describe = (): void => {
    if (size.validity.valid) shown.update(consequences());
    for (const part of [inputs, confirm]) part.hidden = consequences().obstacle !== undefined;
  };
  size.addEventListener("input", describe);
  describe();
  const submit = async (): Promise<void> => {
    confirm.disabled = true;
    try {
      const agreed = consequences();
      situation = await look();
      describe();
      if (JSON.stringify(agreed) !== JSON.stringify(consequences()))
        throw new Error("The token has changed, so nothing was done. Read the above again.");
      await send(
        action,
        situation.view,
        key.value.trim(),
        size.valueAsNumber,
        agreed.danger !== undefined,
      );
      dialog.close();
      onDone();
    } catch (error) {
      fill(errorSlot, alertOf(error));
      confirm.disabled = false;
      key.focus();
    }
  };
  const title = action === "successor" ? labelOf(action) : `${labelOf(action)} this token?`;
  const dialog = h(
    "dialog",
    { "aria-labelledby": "order-title", close: () => dialog.remove() },
    form(
      { class: "stack" },
      submit,
      h("h2", { id: "order-title", tabindex: "-1", autofocus: true }, title),
      [shown.element, inputs, errorSlot],
      h(
        "div",
        { class: "row end" },
        h("button", { type: "button", click: () => dialog.close() }, "Cancel"),
        confirm,
      ),
    ),
  );
  document.querySelector("main")?.append(dialog);
  dialog.showModal();
}
