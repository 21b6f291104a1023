import { type Attributes, h } from "../parts/dom.ts";
import { field, textInput } from "../parts/widgets.ts";
import { fleetTeam, keyChanges } from "../service/keys.ts";

const typingPause = 200;

/** What makes an input a search box. */
export function searchBox(value: string, placeholder: string): Attributes {
  return { type: "search", value, placeholder };
}

/** The fields that narrow a list, and one for the owner. `narrow` is called once typing pauses. */
export function finder(
  fields: HTMLElement[],
  firstOwner: string,
  narrow: (owner: string) => void,
  signal: AbortSignal,
): HTMLElement {
  let typing: number | undefined;
  const owner = textInput(searchBox(firstOwner, "A team"));
  const ownerField = field("Owner", owner);
  // A team needs it only to clear what came in the admin's link.
  const offerOwner = (): void => {
    ownerField.hidden = fleetTeam() !== null && firstOwner === "";
  };
  const input = (): void => {
    clearTimeout(typing);
    typing = window.setTimeout(() => signal.aborted || narrow(owner.value.trim()), typingPause);
  };
  keyChanges.addEventListener("holder", offerOwner, { signal });
  offerOwner();
  return h("div", { class: "row finder", input }, fields, ownerField);
}
