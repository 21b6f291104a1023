import { Refusal } from "./refusal.ts";
import type { Token } from "./token.ts";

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
  if (lifeId === undefined || lifeId === token.lifeId || isCarriedOut(token, order)) return;
  throw new Refusal(
    "other-life",
    "this order was meant for another life of the token, which has since been reset, or deleted and made again. It is left as it is: look at it again before you repeat the order",
  );
}

/** The token after an order. If that began its next life, a repeat of it will be known. */
export function noteOrder(token: Token, before: Token, { lifeId, signature }: Order): Token {
  return token.life !== before.life && lifeId && signature
    ? { ...token, begunBy: { lifeId, signature } }
    : token;
}
