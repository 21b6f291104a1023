import type { TokenView } from "../../api/token-view.ts";
import { capitalised, sentenceOf } from "../parts/words.ts";
import { hasCode, isInconclusive } from "../service/call.ts";
import type { TokenAction } from "./orders.ts";

/** A dialog's title, and the button that confirms it. */
export function wordsOf(
  action: TokenAction,
  { name }: TokenView,
): { title: string; button: string } {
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

function adviceInDoubt(action: TokenAction, error: Error): string {
  if (action !== "rekey")
    return isInconclusive(error)
      ? "The order may have been carried out. Try again: it will not be done twice."
      : "";
  if (isInconclusive(error))
    return "The key may have been replaced. If so, the old key no longer works, and the new one is lost with the answer. Trying again makes another, and then needs the team's key or the admin's.";
  return hasCode(error, "unauthorized")
    ? "If that is the token's old key, it was replaced. The new one cannot be shown again: make another with the team's key or the admin's."
    : "";
}

/** What went wrong, and what that means for an order whose answer was lost. */
export function describeFailure(action: TokenAction, error: Error, isInDoubt: boolean): string {
  return `${sentenceOf(error.message)} ${isInDoubt ? adviceInDoubt(action, error) : ""}`.trim();
}
