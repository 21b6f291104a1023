import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import type { TokenView } from "../../api/token-view.ts";
import { limits } from "../../discovery/limits.ts";
import { nextSizes } from "../../discovery/size.ts";
import { Alert, Notice } from "../parts/frames.tsx";
import { Checkbox, Form, KeyField, SizeField, TextField } from "../parts/inputs.tsx";
import { TagInputs, useTagDraft } from "../parts/tag-inputs.tsx";
import { Prose } from "../parts/text.tsx";
import { capitalised, sentenceOf } from "../parts/words.ts";
import { hasCode, isKeyRefused } from "../service/call.ts";
import {
  fleetKey,
  fleetKeyWords,
  fleetTeam,
  forgetKey,
  keyFor,
  rememberKey,
} from "../service/keys.ts";
import { Modal } from "./modal.tsx";
import {
  newOrderId,
  type Order,
  type OrderAnswer,
  type Outlook,
  type TokenAction,
} from "./orders.ts";
import { type Phase, useOrder } from "./use-order.ts";
import { describeFailure, describeFate, wordsOf } from "./words.ts";

/** What a dialog asks about. */
export interface Question {
  action: TokenAction;
  /** The token when the dialog opened. */
  view: TokenView;
  entryKey?: string | undefined;
}

interface OrderDialogProps extends Question {
  /** It gets the token to use from now on, or nothing after a deletion. */
  onDone(next: OrderAnswer | undefined, outcome: string): void;
  /** It gets what has come of the order, if that was ever confirmed. */
  onClose(outcome: string | undefined): void;
}

const progress: Record<Phase, string> = {
  asking: "",
  checking: "Checking the token. Nothing is sent yet.",
  sent: "The order is sent, and can no longer be cancelled.",
};

function Statements({ outlook: { effects, dangers } }: { outlook: Outlook }): JSX.Element {
  return (
    <>
      {dangers.map(({ code, text }) => (
        <Notice key={code} tone="bad">
          <Prose text={sentenceOf(capitalised(text))} />
        </Notice>
      ))}
      <ul class="effects">
        {effects.map(({ code, text }) => (
          <li key={code}>
            <Prose text={text} />
          </li>
        ))}
      </ul>
    </>
  );
}

/** An order's own fields, and the inputs for them. */
function useFields({ action, view, entryKey = "" }: Question): {
  fields: Order["fields"];
  inputs(isLocked: boolean): JSX.Element;
} {
  const presentSize = view.completedAt ? view.targetSize : view.size;
  const firstSize = action === "resize" ? presentSize : nextSizes(view).size;
  const [typed, setTyped] = useState({ text: String(firstSize), size: firstSize });
  const [replaceReadUrl, setReplaceReadUrl] = useState(false);
  const tags = useTagDraft(view);
  const { size } = typed;
  const fields: Partial<Record<TokenAction, object>> = {
    // An unchanged size is left out, so that the successor inherits the target size too.
    rotate: { ...(size !== firstSize && { size }), replaceReadUrl },
    resize: { size },
    edit: tags.changes,
    "remove-entry": { key: entryKey },
  };
  return {
    fields: fields[action] ?? {},
    inputs: (isLocked) => (
      <>
        {action === "edit" && (
          <TagInputs draft={tags} hasOwner={!fleetTeam()} readOnly={isLocked} />
        )}
        {(action === "rotate" || action === "resize") && (
          <SizeField
            label="Size"
            value={typed.text}
            onValue={(text) => setTyped({ text, size: Number(text) || size })}
            readOnly={isLocked}
          />
        )}
        {action === "rotate" && (
          <Checkbox
            label="Replace the read URL too"
            checked={replaceReadUrl}
            onChecked={setReplaceReadUrl}
            disabled={isLocked}
          />
        )}
      </>
    ),
  };
}

/** Shows what the service says an action will do, and sends it once that is confirmed and still true. */
export function OrderDialog({ onDone, onClose, ...question }: OrderDialogProps): JSX.Element {
  const { action, view } = question;
  const words = wordsOf(action, view);
  // As in discovery, the token's URL is enough to remove an entry. A key only tells the audit log who it was.
  const needsKey = action !== "remove-entry";
  const [key, setKey] = useState(() => (!needsKey && fleetKey()) || keyFor(view));
  const [reason, setReason] = useState("");
  const [id] = useState(newOrderId);
  const [acceptedRisk, setAcceptedRisk] = useState("");
  const [failure, setFailure] = useState<Error>();
  const [title, keyInput] = [useRef<HTMLHeadingElement>(null), useRef<HTMLInputElement>(null)];
  const { fields, inputs } = useFields(question);
  const { outlook, error, phase, fate, agree, give } = useOrder({
    action,
    meantFor: view,
    id,
    fields,
  });
  const wasSent = fate === "in-doubt" || fate === "done";
  const obstacle = fate === "done" ? null : outlook?.obstacle;
  const isOffered = outlook !== undefined && !obstacle;
  // Only this obstacle may lie in the order's own fields.
  const ownInputs =
    (isOffered || obstacle?.code === "conflict") && inputs(phase !== "asking" || wasSent);
  const risk = JSON.stringify(outlook?.dangers);
  const outcome = describeFate(action, fate);
  const failed = failure && !obstacle ? describeFailure(action, failure, fate) : undefined;

  function explain(cause: Error): void {
    if (hasCode(cause, "key-revoked") || (action === "rekey" && wasSent && isKeyRefused(cause))) {
      forgetKey(key.trim());
      setKey("");
    }
    setFailure(cause);
    // The focus never moves to a button, which a second Enter would press.
    (hasCode(cause, "unauthorized") ? keyInput : title).current?.focus({ preventScroll: true });
  }

  function submit(): void {
    if (phase !== "asking" || !isOffered) return;
    setFailure(undefined);
    give(key.trim(), reason.trim()).then((given) => {
      if (!given) return;
      if (given.next && needsKey) rememberKey(given.next.token, key.trim());
      const isIdle = given.outlook.effects.some(({ code }) => code === "nothing-changes");
      onDone(given.next, isIdle && action !== "successor" ? "Nothing was changed." : words.done);
    }, explain);
  }

  function cancel(): void {
    if (phase !== "sent") onClose(outcome);
  }

  return (
    <Modal titleId="order-title" onEscape={cancel}>
      <Form class="stack" onSubmit={submit}>
        <h2 id="order-title" tabIndex={-1} autofocus ref={title}>
          {words.title}
        </h2>
        {/* An edit's effects grow as it is typed, and would push the field away. */}
        {action === "edit" && ownInputs}
        {!outlook && !error && <p role="status">Asking the service what this would do…</p>}
        {obstacle && (
          <p class="notice warn" role="alert">
            <Prose text={`${sentenceOf(capitalised(obstacle.text))} ${outcome ?? ""}`.trim()} />
          </p>
        )}
        {fate === "done" && (
          <Notice tone="info">{`${outcome} Only the answer was lost: Try again fetches it.`}</Notice>
        )}
        {isOffered && fate !== "done" && <Statements outlook={outlook} />}
        {isOffered && outlook.dangers.length > 0 && (
          <Checkbox
            label="I understand the risk"
            required
            checked={acceptedRisk === risk}
            onChecked={(checked) => {
              setAcceptedRisk(checked ? risk : "");
              agree();
            }}
          />
        )}
        {action !== "edit" && ownInputs}
        {isOffered && needsKey && (
          <KeyField
            label="Key"
            hint={fleetKeyWords.toOrder}
            value={key}
            onValue={setKey}
            inputRef={keyInput}
          />
        )}
        {isOffered && action !== "successor" && (
          <TextField
            label="Reason (optional)"
            hint="For the audit log."
            maxLength={limits.reasonLength}
            value={reason}
            onValue={setReason}
          />
        )}
        {failed && <Alert isInForm message={failed} />}
        {error && !failed?.includes(error.message) && <Alert message={error.message} />}
        {/* The buttons stand apart, so that Cancel never comes to lie under a second click. */}
        <footer class="row tight spread">
          {phase !== "asking" && (
            <p class="muted" role="status">
              {progress[phase]}
            </p>
          )}
          <button type="button" aria-disabled={phase === "sent"} onClick={cancel}>
            {wasSent || obstacle ? "Close" : "Cancel"}
          </button>
          {isOffered && (
            <button
              type="submit"
              class={words.isDestructive ? "danger" : "primary"}
              aria-disabled={phase !== "asking"}
            >
              {wasSent ? "Try again" : words.button}
            </button>
          )}
        </footer>
      </Form>
    </Modal>
  );
}
