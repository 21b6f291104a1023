import { stateOf, type Token } from "../discovery/token.ts";
import { missingFounders } from "./absences.ts";

/** How long a token may wait for its next node. */
export const stuckAfter = 5 * 60_000;

/** Since when a token has waited for a node: as it forms, for those of the life that was just ended, or for a founder that had stopped when it filled. */
export function waitingSince(token: Token): number | null {
  const state = stateOf(token);
  if (state === "complete")
    return token.founding && missingFounders(token).length > 0 ? token.founding.at : null;
  const awaitsReturn =
    state === "unused" && token.ancestors.some(({ members }) => members.length > 0);
  return state === "forming" || awaitsReturn ? token.changedAt : null;
}

/** Whether it has waited for too long. */
export function isStuck(token: Token, now: number): boolean {
  return now - (waitingSince(token) ?? now) > stuckAfter;
}
