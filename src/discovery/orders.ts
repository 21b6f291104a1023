import { lifeIdOf } from "./life-id.ts";
import { Refusal } from "./refusal.ts";
import type { Outcome, Token } from "./token.ts";

/** Which life an order is meant for. Without an id it is for whichever there is. */
export interface Order {
  lifeId?: string | undefined;
  /** For an order that may end the life it names: the text by which a retry of it is known. */
  signature?: string | undefined;
}

/** Whether this very order began the token's present life, so that only its answer was lost. */
export function isCarriedOut({ begunBy, tombstone }: Token, { lifeId, signature }: Order): boolean {
  if (!begunBy || tombstone) return false;
  return begunBy.lifeId === lifeId && begunBy.signature === signature;
}

/** Refuses an order that was meant for another life. */
export function requireLife(token: Token, order: Order): void {
  const { lifeId } = order;
  if (lifeId === undefined || lifeId === lifeIdOf(token) || isCarriedOut(token, order)) return;
  throw new Refusal(
    "other-life",
    "this order was meant for another life of the token, which has since been reset, or deleted and made again. It is left as it is: look at it again before you repeat the order",
  );
}

/** Runs a rule that may begin the next life, unless it already has. */
export function carryOutOnce(
  token: Token,
  order: Order,
  rule: () => Outcome<Token>,
): Outcome<Token> {
  if (isCarriedOut(token, order)) return { result: token };
  const { lifeId, signature } = order;
  const outcome = rule();
  if (!outcome.token || outcome.token.life === token.life || !lifeId || !signature) return outcome;
  const next = { ...outcome.token, begunBy: { lifeId, signature } };
  return { result: next, token: next };
}
