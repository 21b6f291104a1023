import type { ShownToken } from "../../api/token-view.ts";
import { limits } from "../../discovery/limits.ts";
import { type Child, fill, form, h, region } from "../parts/dom.ts";
import { tagFields } from "../parts/tag-fields.ts";
import { field, keyInput, prose, showAlert, sizeInput } from "../parts/widgets.ts";
import { hasCode, isInconclusive, isKeyRefused } from "../service/call.ts";
import {
  fleetKey,
  fleetKeyWords,
  fleetTeam,
  forgetKey,
  keyFor,
  rememberKey,
} from "../service/keys.ts";
import { type Consequences, consequencesOf, type TokenOnPage } from "./consequences.ts";
import { openModal } from "./modal.ts";
import {
  firstSizeOf,
  looksCarriedOut,
  type Order,
  type OrderAnswer,
  send,
  type TokenAction,
} from "./orders.ts";
import { describeFailure, wordsOf } from "./words.ts";

/** What a dialog asks about, and how it reaches its page. */
export interface Question {
  action: TokenAction;
  entryKey: string;
  opened: TokenOnPage;
  /** Reads the token again. */
  look(): Promise<TokenOnPage & { view: ShownToken }>;
  /** It gets the token to use from now on, or nothing after a deletion. */
  onDone(next: OrderAnswer | undefined): void;
  signal: AbortSignal;
}

/** While it is `checking`, an order can still be called off. Once it is `sent`, it cannot. */
type Phase = "asking" | "checking" | "sent";

const progress: Record<Phase, string> = {
  asking: "",
  checking: "Checking the token. Nothing is sent yet.",
  sent: "The order is sent, and can no longer be cancelled.",
};

const destructive: TokenAction[] = [
  "rotate",
  "reset",
  "delete",
  "read-url",
  "rekey",
  "remove-entry",
];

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

/** Shows what an action will do, and sends it once that is confirmed and still true. */
export function askToConfirm({ action, entryKey, opened, look, onDone, signal }: Question): void {
  let situation = opened;
  let phase: Phase = "asking";
  /** An order was sent and its answer lost, so it may have been carried out. */
  let isInDoubt = false;
  const words = wordsOf(action, opened.view);
  // As in discovery, the token's URL is enough to remove an entry. A key only tells the audit log who it was.
  const needsKey = action !== "remove-entry";
  const key = keyInput((!needsKey && fleetKey()) || keyFor(opened.view));
  const reason = h("input", { maxlength: String(limits.reasonLength), autocomplete: "off" });
  const tags = tagFields(opened.view);
  const size = sizeInput(firstSizeOf(action, opened.view));
  const replaceReadUrl = h("input", { type: "checkbox" });
  const shown = region(drawConsequences);
  const status = h("p", { class: "muted", role: "status" });
  const errorSlot = h("div", { class: "region" });
  const cancel = h("button", { type: "button", click: () => modal.close() });
  const confirm = h("button", { class: destructive.includes(action) ? "danger" : "primary" });
  const buttons = h("footer", { class: "row tight end" }, status, cancel, confirm);
  const tagInputs = [tags.name, tags.labels, ...(fleetTeam() ? [] : [tags.owner])];
  const inputs = [
    ...(action === "rotate" || action === "resize" ? [field("Size", size)] : []),
    ...(action === "rotate"
      ? [h("label", { class: "check" }, replaceReadUrl, "Replace the read URL too")]
      : []),
    ...(needsKey ? [field("Key", key, fleetKeyWords.toOrder)] : []),
    ...(action === "successor" ? [] : [field("Reason (optional)", reason, "For the audit log.")]),
  ];
  /** What the order asks for, which must stay the same in a second try. */
  const settings = [size, replaceReadUrl, ...tags.inputs];
  const order = (): Order => ({
    action,
    entryKey,
    meantFor: opened.view,
    size: size.valueAsNumber,
    tags: tags.changes(),
    replaceReadUrl: replaceReadUrl.checked,
    reason: reason.value.trim(),
  });

  function draw(next: Phase): void {
    phase = next;
    const consequences = consequencesOf(order(), situation);
    if (size.validity.valid) shown.update(consequences);
    for (const part of [...tagInputs, ...inputs, confirm])
      part.hidden = consequences.obstacle !== undefined;
    for (const input of settings) input.readOnly = phase !== "asking" || isInDoubt;
    replaceReadUrl.disabled = replaceReadUrl.readOnly;
    confirm.disabled = phase !== "asking";
    cancel.disabled = phase === "sent";
    confirm.textContent = isInDoubt ? "Try again" : words.button;
    cancel.textContent = isInDoubt || confirm.hidden ? "Close" : "Cancel";
    status.textContent = progress[phase];
    status.hidden = phase === "asking";
  }

  function finish(next: OrderAnswer | undefined): void {
    draw("asking");
    modal.close();
    onDone(next);
  }

  async function checkAndSend(): Promise<void> {
    const agreed = consequencesOf(order(), situation);
    const latest = await look().catch((error) => {
      if (isInDoubt && action === "delete" && hasCode(error, "token-not-found")) return undefined;
      throw error;
    });
    if (!modal.isOpen()) return;
    if (isInDoubt && looksCarriedOut(order(), latest?.view)) {
      // Only the service knows a successor, and whether this order began a life. It repeats neither.
      if (action !== "rotate" && action !== "reset" && action !== "successor")
        return finish(latest?.view);
    } else if (latest) {
      situation = latest;
      if (JSON.stringify(agreed) !== JSON.stringify(consequencesOf(order(), latest))) {
        const outcome = isInDoubt ? "the order was not sent again" : "nothing was done";
        throw new Error(`The token has changed, so ${outcome}. Read the above again.`);
      }
    }
    draw("sent");
    const typed = key.value.trim();
    const next = await send(order(), { key: typed, force: agreed.danger !== undefined });
    if (next && needsKey) rememberKey(next.token, typed);
    finish(next);
  }

  function explain(error: Error): void {
    isInDoubt ||= isInconclusive(error) && phase === "sent";
    const wasReplaced = action === "rekey" && isInDoubt && isKeyRefused(error);
    if (wasReplaced || hasCode(error, "key-revoked")) {
      forgetKey(key.value.trim());
      key.value = "";
    }
    draw("asking");
    showAlert(errorSlot, describeFailure(action, error, isInDoubt));
    const needsOtherKey = needsKey && (isKeyRefused(error) || hasCode(error, "not-allowed"));
    const next = needsOtherKey ? key : confirm.hidden ? cancel : confirm;
    next.focus({ preventScroll: true });
  }

  function submit(): void {
    if (phase !== "asking" || confirm.hidden) return;
    fill(errorSlot);
    draw("checking");
    cancel.focus();
    checkAndSend().catch(explain);
  }

  for (const input of settings) input.addEventListener("input", () => draw(phase));
  draw("asking");
  const modal = openModal(
    { titleId: "order-title", mustStay: () => phase === "sent", signal },
    form(
      { class: "stack" },
      submit,
      h("h2", { id: "order-title", tabindex: "-1", autofocus: true }, words.title),
      // An edit's effects grow as it is typed, and would push the field away.
      action === "edit" && tagInputs,
      [shown.element, inputs, errorSlot, buttons],
    ),
  );
}
