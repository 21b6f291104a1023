import type { TokenView } from "../../api/token-view.ts";
import { labelPairs } from "../../fleet/tags.ts";
import { h } from "./dom.ts";
import { labelChanges, labelsIn } from "./labels.ts";
import { field, textInput } from "./widgets.ts";

/** Only what was changed, as a token's own key may change nothing but labels. Null takes one away. */
export interface TagChanges {
  name?: string | null;
  labels?: Record<string, string | null>;
  owner?: string | null;
}

/** The inputs for a token's name, labels and owner. */
export interface TagFields {
  name: HTMLElement;
  labels: HTMLElement;
  owner: HTMLElement;
  inputs: (HTMLInputElement | HTMLTextAreaElement)[];
  changes(): TagChanges;
}

/** The inputs, filled in from a token, or empty for a new one. */
export function tagFields(
  start: Pick<TokenView, "name" | "labels" | "owner"> = { name: null, labels: {}, owner: null },
): TagFields {
  const name = textInput({ value: start.name ?? "" });
  const owner = textInput({ value: start.owner ?? "" });
  const check = (): void => labels.setCustomValidity(labelsIn(labels.value).fault);
  const pairs = labelPairs(start.labels);
  const rows = String(Math.max(2, pairs.length + 1));
  const labels = h(
    "textarea",
    { rows, spellcheck: "false", autocapitalize: "off", input: check },
    pairs.join("\n"),
  );
  const changeOf = (
    tag: "name" | "owner",
    { value, defaultValue }: HTMLInputElement,
  ): TagChanges => (value.trim() === defaultValue ? {} : { [tag]: value.trim() || null });
  return {
    name: field("Name (optional)", name, "Such as prod-eu. It needs a team's key or the admin's."),
    labels: field("Labels (optional)", labels, "One a line, such as env=prod."),
    owner: field("Owner", owner, "A team, or empty for none. Only the admin changes it."),
    inputs: [name, labels, owner],
    changes(): TagChanges {
      const changed = labelChanges(labels.defaultValue, labels.value);
      return {
        ...changeOf("name", name),
        ...(Object.keys(changed).length > 0 && { labels: changed }),
        ...changeOf("owner", owner),
      };
    },
  };
}
