import { Refusal } from "./refusal.ts";
import type { Token } from "./token.ts";

/** Which life an order is meant for. Without an id it is for whichever there is. */
export interface Order {
  lifeId?: string | undefined;
  /** Random, from the client. A repeat with the same one changes nothing, and no other order is taken for it. */
  orderId?: string | undefined;
  /** What it does. An id counts for that kind alone, or it would stand for the key in any other. A preview needs none. */
  kind?: string | undefined;
  /** For an order that may end the life it names: the text by which a retry without an id is known. */
  signature?: string | undefined;
}

const rememberedOrders = 16;

/** Whether this very order has been carried out, so that only its answer was lost. */
export function isCarriedOut(
  { lastOrders = [], begunBy, tombstone }: Token,
  order: Order,
): boolean {
  if (order.orderId !== undefined)
    return lastOrders.some(({ id, kind }) => id === order.orderId && kind === (order.kind ?? kind));
  if (!begunBy || tombstone) return false;
  return begunBy.lifeId === order.lifeId && begunBy.signature === order.signature;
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

/** The token after an order that changed it, by which a repeat of that order will be known. */
export function noteOrder(token: Token, before: Token, order: Order): Token {
  const { lifeId, signature, orderId, kind = "" } = order;
  if (token === before) return token;
  if (orderId !== undefined)
    return {
      ...token,
      lastOrders: [...(token.lastOrders ?? []), { id: orderId, kind }].slice(-rememberedOrders),
    };
  return token.life !== before.life && lifeId && signature
    ? { ...token, begunBy: { lifeId, signature } }
    : token;
}
