import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { TokenView } from "../../api/token-view.ts";
import { labelPairs } from "../../fleet/tags.ts";
import { Labelled, TextField } from "./inputs.tsx";
import { labelChanges, labelsIn } from "./labels.ts";

/** Only what was changed, as a token's own key may change nothing but labels. Null takes one away. */
export interface TagChanges {
  name?: string | null;
  labels?: Record<string, string | null>;
  owner?: string | null;
}

type Tags = Pick<TokenView, "name" | "labels" | "owner">;
type TagTexts = Record<keyof Tags, string>;

/** A token's name, labels and owner while they are being typed. */
export interface TagDraft {
  texts: TagTexts;
  changes: TagChanges;
  edit(change: Partial<TagTexts>): void;
}

/** A draft that starts from a token, or empty for a new one. */
export function useTagDraft(start?: Tags): TagDraft {
  const [first] = useState<TagTexts>({
    name: start?.name ?? "",
    labels: labelPairs(start?.labels ?? {}).join("\n"),
    owner: start?.owner ?? "",
  });
  const [texts, setTexts] = useState(first);
  const changeOf = (tag: "name" | "owner"): TagChanges =>
    texts[tag].trim() === first[tag] ? {} : { [tag]: texts[tag].trim() || null };
  const labels = labelChanges(first.labels, texts.labels);
  return {
    texts,
    changes: {
      ...changeOf("name"),
      ...(Object.keys(labels).length > 0 && { labels }),
      ...changeOf("owner"),
    },
    edit: (change) => setTexts((last) => ({ ...last, ...change })),
  };
}

interface TagInputsProps {
  draft: TagDraft;
  hasOwner?: boolean;
  readOnly?: boolean;
}

/** The fields of a draft. */
export function TagInputs({
  draft: { texts, edit },
  hasOwner,
  readOnly = false,
}: TagInputsProps): JSX.Element {
  return (
    <>
      <TextField
        label="Name (optional)"
        hint="Such as prod-eu. It needs a team's key or the admin's."
        value={texts.name}
        onValue={(name) => edit({ name })}
        readOnly={readOnly}
      />
      <Labelled label="Labels (optional)" hint="One a line, such as env=prod.">
        <textarea
          rows={texts.labels.split("\n").length + 1}
          spellcheck={false}
          autocapitalize="off"
          readOnly={readOnly}
          value={texts.labels}
          onInput={({ currentTarget: area }) => {
            area.setCustomValidity(labelsIn(area.value).fault);
            edit({ labels: area.value });
          }}
        />
      </Labelled>
      {hasOwner && (
        <TextField
          label="Owner"
          hint="A team, or empty for none. Only the admin changes it."
          value={texts.owner}
          onValue={(owner) => edit({ owner })}
          readOnly={readOnly}
        />
      )}
    </>
  );
}
