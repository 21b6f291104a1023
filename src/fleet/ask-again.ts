import { isUseStale } from "../discovery/expiry.ts";
import { reset, setPinned } from "../discovery/lifecycle.ts";
import type { Moment } from "../discovery/policy.ts";
import { Refusal } from "../discovery/refusal.ts";
import type { Outcome, Token } from "../discovery/token.ts";
import { replacingLabels, retag } from "./retag.ts";

/** What is asked of a token. Of one that exists, what is left out stays as it is. */
export interface Wish {
  size?: number | undefined;
  labels?: Record<string, string> | undefined;
  pinned?: boolean | undefined;
}

/** What asking for a name that has a token does. It never changes the URL, which is in user-data. */
export function askAgain(found: Token, wish: Wish, source: string, moment: Moment): Outcome<Token> {
  const { now, policy } = moment;
  if (found.tombstone && found.founding) {
    throw new Refusal(
      "token-gone",
      `the token of ${found.alias} has expired, but its cluster may still run, and nodes with an empty token would found a second one. \`muster token rotate ${found.alias}\` gives the name a new token, and \`muster token adopt\` makes that stand for a running cluster`,
    );
  }
  const size = found.targetSize ?? found.size;
  if (wish.size !== undefined && wish.size !== size) {
    const revival = found.tombstone ? `\`muster token reset ${found.alias}\` and then ` : "";
    throw new Refusal(
      "conflict",
      `${found.alias} has size ${size}, not ${wish.size}: change that with ${revival}\`muster token resize ${found.alias} ${wish.size}\`, or use another name`,
    );
  }
  const requester = { source, now };
  const after = (token: Token, outcome: Outcome<Token> | undefined): Token =>
    outcome?.token ?? token;
  const live = after(found, found.tombstone && reset(found, false, requester));
  const labelled = after(
    live,
    wish.labels && retag(live, replacingLabels(live, wish.labels), requester),
  );
  const pinned = after(
    labelled,
    wish.pinned === undefined ? undefined : setPinned(labelled, wish.pinned, requester, policy),
  );
  const next = isUseStale(pinned, moment) ? { ...pinned, usedAt: now } : pinned;
  return next === found ? { result: found } : { result: next, token: next };
}
