import type { ComponentChildren, JSX } from "preact";
import { Copyable } from "../parts/copyable.tsx";
import { Card, Notice } from "../parts/frames.tsx";
import { takeFocus } from "../parts/hooks.ts";
import { Mono } from "../parts/text.tsx";
import { auditReferenceOf } from "../pasted.ts";
import { createdPageOf } from "../routes.ts";
import {
  type CreatedToken,
  dropUnsaved,
  rememberKey,
  unsavedToken,
  unsavedTokens,
} from "../service/keys.ts";

/** The key and the secret, until the person says that they are saved. `isGone` says that their token is, for good. */
export function KeyCard({
  created: { token, key, secret },
  isGone,
}: {
  created: CreatedToken;
  isGone: boolean;
}): JSX.Element {
  const isBoth = key && secret;
  const save = (): void => {
    if (key) rememberKey(token, key);
    dropUnsaved(token);
  };
  const [warning, done] = isBoth
    ? ["Save both now: only this tab has them.", "I have saved both"]
    : ["Save it now: only this tab has it.", "I have saved it"];
  return (
    <Card title={isBoth ? "Key and secret" : key ? "Key" : "Secret"}>
      {unsavedToken(token) ? (
        <div class="stack">
          {key && !isGone && (
            <>
              <p>The key rotates, resets, resizes and deletes this token.</p>
              <Copyable text={key} label="the key" />
            </>
          )}
          {/* The service cannot tell whether a token that it no longer has was rotated first. */}
          {key && isGone && (
            <details>
              <summary>The key is of use only if a successor of the token still exists</summary>
              <Copyable text={key} label="the key" />
            </details>
          )}
          {secret && (
            <>
              <p>
                {isGone
                  ? "Nodes that were started with the secret still have it, and their cluster needs it."
                  : "The secret lets a node into the cluster. It was made in this browser."}
              </p>
              <Copyable text={secret} label="the secret" />
            </>
          )}
          <div class="notice warn row tight spread">
            <p>{isGone ? "Save what you still need: only this tab has it." : warning}</p>
            <button type="button" onClick={save}>
              {isGone ? "Discard" : done}
            </button>
          </div>
        </div>
      ) : (
        <p class="muted" tabIndex={-1} ref={takeFocus}>
          {secret
            ? `${key ? "Neither is" : "It is not"} shown again once you leave this page.`
            : "It will not be shown again."}
        </p>
      )}
    </Card>
  );
}

/** A reminder of each key and secret that closing the tab would lose. */
export function UnsavedNotices({ except }: { except: string }): ComponentChildren {
  return unsavedTokens()
    .filter(({ token }) => token !== except)
    .map(({ token, name, key, secret }) => {
      const what = key ? "key" : "secret";
      return (
        <Notice key={token} tone="warn">
          The {what} of <Mono text={name ?? `${auditReferenceOf(token)}…`} />
          {` is lost when this tab closes${key && secret ? ", and so is its secret" : ""}. `}
          <a href={createdPageOf(token)}>{`Save the ${what}`}</a>
        </Notice>
      );
    });
}
