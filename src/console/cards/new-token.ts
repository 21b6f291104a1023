import { limits } from "../../discovery/limits.ts";
import { defaultSize } from "../../discovery/size.ts";
import { fill, form, h } from "../parts/dom.ts";
import { tagFields } from "../parts/tag-fields.ts";
import { field, keyInput, showAlert, sizeInput } from "../parts/widgets.ts";
import { askForToken } from "../service/ask-for-token.ts";
import { isKeyRefused } from "../service/call.ts";
import { learnHolder } from "../service/fleet.ts";
import { fleetKey, fleetKeyWords, setFleetKey } from "../service/keys.ts";

function describeSize(size: number): string {
  if (!Number.isInteger(size) || size < 1) return `From 1 to ${limits.maxSize}.`;
  const failures = Math.floor((size - 1) / 2);
  const tolerance =
    failures === 0
      ? "Survives no failure."
      : `Survives ${failures} failed ${failures === 1 ? "node" : "nodes"}.`;
  return size % 2 === 0 ? `${tolerance} So does ${size - 1}: prefer an odd size.` : tolerance;
}

/** The form that makes a token. It sends the fleet key, so that the team owns the token, and asks for one if it must. */
export function createForm(onRefused: (refusal: Error) => void, signal: AbortSignal): HTMLElement {
  const size = sizeInput(defaultSize);
  const hint = h("p", { class: "muted", "aria-live": "polite" }, describeSize(defaultSize));
  const presets = [1, 3, 5, 7].map((value) =>
    h("input", {
      type: "radio",
      name: "size",
      value: String(value),
      checked: value === defaultSize,
      change: () => setSize(value),
    }),
  );
  const setSize = (value: number): void => {
    if (size.valueAsNumber !== value) size.value = String(value);
    for (const preset of presets) preset.checked = Number(preset.value) === value;
    hint.textContent = describeSize(value);
  };
  size.addEventListener("input", () => size.value && setSize(size.valueAsNumber));
  const tags = tagFields();
  const key = keyInput("");
  // Without its name, a token may need no key after all.
  key.required = false;
  const [keySlot, errorSlot] = [h("div", { class: "region" }), h("div", { class: "region" })];
  const button = h("button", { class: "primary" }, "Make a token");
  const create = async (): Promise<void> => {
    button.disabled = true;
    const [held, typed] = [fleetKey(), key.value.trim()];
    const wanted = tags.changes();
    try {
      const page = await askForToken(size.valueAsNumber, wanted, held || typed);
      if (typed) {
        setFleetKey(typed);
        // The token is made, whatever becomes of this.
        await learnHolder().catch(() => {});
      }
      if (!signal.aborted) location.assign(page);
    } catch (error) {
      if (held && isKeyRefused(error)) onRefused(error as Error);
      else if (!typed && isKeyRefused(error)) {
        const why = wanted.name
          ? "Only a team or the admin names a token."
          : "This service is private: only its teams and its admin make tokens.";
        fill(
          keySlot,
          field(fleetKeyWords.label, key, `${why} The key is kept until this tab closes.`),
        );
        fill(errorSlot);
      } else showAlert(errorSlot, (error as Error).message);
      if (isKeyRefused(error)) key.focus();
    }
    button.disabled = false;
  };
  const choices = h(
    "div",
    { class: "choices large", role: "radiogroup", "aria-label": "Common sizes" },
    presets.map((preset) => h("label", {}, preset, preset.value)),
  );
  return form(
    { class: "stack" },
    create,
    h("div", { class: "row" }, choices, field("Members", size)),
    hint,
    tags.name,
    tags.labels,
    keySlot,
    errorSlot,
    h("div", {}, button),
  );
}
