import type { TokenView } from "../../api/token-view.ts";
import { capitalised, sentenceOf } from "../parts/words.ts";
import { isInconclusive, isKeyRefused } from "../service/call.ts";
import type { TokenAction } from "./orders.ts";
import type { Fate } from "./use-order.ts";

const done: Record<TokenAction, string> = {
  rotate: "The token was rotated.",
  reset: "The token was reset.",
  resize: "The token was resized.",
  pin: "The token was pinned.",
  unpin: "The token was unpinned.",
  delete: "The token was deleted.",
  successor: "This is the successor. Nothing was changed.",
  "read-url": "The read URL was replaced.",
  edit: "The changes were saved.",
  rekey: "The key was replaced.",
  "remove-entry": "The entry was removed.",
};

const harmless: TokenAction[] = ["resize", "pin", "unpin", "successor", "edit"];

function questionOf(action: TokenAction, name: string | null): { title: string; button: string } {
  const [subject, ofIt] = name ? [name, ` of ${name}`] : ["this token", ""];
  switch (action) {
    case "successor":
      return { title: `Open the successor${ofIt}`, button: "Open" };
    case "read-url":
      return { title: `Replace the read URL${ofIt}?`, button: "Replace" };
    case "rekey":
      return { title: `Replace the key${ofIt}?`, button: "Replace" };
    case "remove-entry":
      return { title: `Remove this entry${ofIt}?`, button: "Remove" };
    case "edit":
      return { title: `Edit ${subject}`, button: "Save" };
    default:
      return {
        title: `${capitalised(action)} ${subject}?`,
        button: `${capitalised(action)} token`,
      };
  }
}

/** A dialog's title, the button that confirms it, and what the page says afterwards. */
export function wordsOf(
  action: TokenAction,
  { name }: TokenView,
): { title: string; button: string; done: string; isDestructive: boolean } {
  return {
    ...questionOf(action, name),
    done: done[action],
    isDestructive: !harmless.includes(action),
  };
}

/** What has come of an order that got no answer of success. Nothing, if it was never confirmed. */
export function describeFate(action: TokenAction, fate: Fate): string | undefined {
  if (fate === "unconfirmed") return undefined;
  if (fate === "not-done" || action === "successor") return "Nothing was done.";
  return fate === "done" ? done[action] : "The order had no answer, and may have been carried out.";
}

function adviceInDoubt(action: TokenAction, error: Error): string {
  if (action !== "rekey")
    return isInconclusive(error)
      ? "The order may have been carried out. Try again: it will not be done twice."
      : "";
  if (isInconclusive(error))
    return "The key may have been replaced. If so, the old key no longer works, and the new one is lost with the answer. Trying again makes another, and then needs the team's key or the admin's.";
  return isKeyRefused(error)
    ? "If that is the token's old key, it was replaced. The new one cannot be shown again: make another with the team's key or the admin's."
    : "";
}

/** What went wrong, and what that means for an order whose answer was lost. */
export function describeFailure(action: TokenAction, error: Error, fate: Fate): string {
  // This stays on the screen when the service is back.
  if (fate === "not-done" && isInconclusive(error))
    return "Nothing was done, as the service did not answer at that moment.";
  const advice = fate === "in-doubt" ? adviceInDoubt(action, error) : "";
  return `${sentenceOf(error.message)} ${advice}`.trim();
}
