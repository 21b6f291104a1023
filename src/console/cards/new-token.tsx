import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { failuresSurvived } from "../../cluster/agents/zones.ts";
import { limits } from "../../discovery/limits.ts";
import { defaultSize } from "../../discovery/size.ts";
import { Alert } from "../parts/frames.tsx";
import { useLeaving } from "../parts/hooks.ts";
import { Choices, Form, KeyField, SizeField } from "../parts/inputs.tsx";
import { TagInputs, useTagDraft } from "../parts/tag-inputs.tsx";
import { askForToken } from "../service/ask-for-token.ts";
import { isKeyRefused } from "../service/call.ts";
import { learnHolder } from "../service/fleet.ts";
import { fleetKey, fleetKeyWords, setFleetKey } from "../service/keys.ts";

function describeSize(size: number): string {
  if (!Number.isInteger(size) || size < 1) return `From 1 to ${limits.maxSize}.`;
  const failures = failuresSurvived(size);
  const tolerance =
    failures === 0
      ? "Survives no failure."
      : `Survives ${failures} failed ${failures === 1 ? "node" : "nodes"}.`;
  return size % 2 === 0 ? `${tolerance} So does ${size - 1}: prefer an odd size.` : tolerance;
}

/** The form that makes a token. It sends the fleet key, so that the team owns the token, and asks for one if it must. */
export function NewTokenForm({ onRefused }: { onRefused(refusal: Error): void }): JSX.Element {
  const [size, setSize] = useState(String(defaultSize));
  const tags = useTagDraft();
  const [key, setKey] = useState("");
  const [whyKey, setWhyKey] = useState("");
  const [failure, setFailure] = useState<{ error: Error; isShown: boolean }>();
  const [isBusy, setBusy] = useState(false);
  const keyInput = useRef<HTMLInputElement>(null);
  const leaving = useLeaving();
  useLayoutEffect(() => {
    if (isKeyRefused(failure?.error)) keyInput.current?.focus();
  }, [failure]);

  async function create(): Promise<void> {
    const [held, typed] = [fleetKey(), key.trim()];
    setBusy(true);
    setFailure(undefined);
    try {
      const page = await askForToken(Number(size), tags.changes, held || typed);
      if (typed) {
        setFleetKey(typed);
        // The token is made, whatever becomes of this.
        await learnHolder().catch(() => {});
      }
      if (!leaving.aborted) location.assign(page);
    } catch (error) {
      const lacksKey = !typed && isKeyRefused(error);
      if (held && isKeyRefused(error)) onRefused(error as Error);
      else if (lacksKey)
        setWhyKey(
          tags.changes.name
            ? "Only a team or the admin names a token."
            : "This service is private: only its teams and its admin make tokens.",
        );
      setFailure({ error: error as Error, isShown: !lacksKey });
    }
    setBusy(false);
  }

  return (
    <Form class="stack" onSubmit={() => isBusy || create()}>
      <div class="row">
        <Choices
          name="Common sizes"
          choices={["1", "3", "5", "7"]}
          chosen={size}
          choose={setSize}
          isLarge
        />
        <SizeField label="Members" value={size} onValue={setSize} />
      </div>
      <p class="muted" aria-live="polite">
        {describeSize(Number(size))}
      </p>
      <TagInputs draft={tags} />
      {whyKey && (
        <KeyField
          label={fleetKeyWords.label}
          hint={`${whyKey} The key is kept until this tab closes.`}
          value={key}
          onValue={setKey}
          inputRef={keyInput}
          // Without its name, a token may need no key after all.
          required={false}
        />
      )}
      {failure?.isShown && <Alert message={failure.error.message} isInForm />}
      <div>
        <button type="submit" class="primary" aria-disabled={isBusy}>
          Make a token
        </button>
      </div>
    </Form>
  );
}
