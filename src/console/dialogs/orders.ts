import type { Preview } from "../../api/preview.ts";
import type { ShownToken, TokenView } from "../../api/token-view.ts";
import { maskOf } from "../../text/mask.ts";
import { call, hasCode, pathOf, queryOf } from "../service/call.ts";

/** What can be done to a token. */
export type TokenAction =
  | "rotate"
  | "reset"
  | "resize"
  | "pin"
  | "unpin"
  | "delete"
  | "successor"
  | "read-url"
  | "edit"
  | "rekey"
  | "remove-entry";

/** An action with its arguments. */
export interface Order {
  action: TokenAction;
  /** The token as it was when the order was chosen. The order holds only for that life. */
  meantFor: TokenView;
  /** By this the service tells a second try from anybody else's order. */
  id: string;
  /** As its route takes them. */
  fields: { key?: string; size?: number; replaceReadUrl?: boolean };
}

/** The token to use after an order. It has a key if the order replaced that. */
export type OrderAnswer = ShownToken & { key?: string };

/** The actions in a token's header. */
export function actionsFor({ state, pinned }: TokenView): TokenAction[] {
  if (state === "rotated") return ["successor", "delete"];
  return state === "expired"
    ? ["rotate", "reset", "delete"]
    : ["rotate", "reset", "resize", pinned ? "unpin" : "pin", "delete"];
}

/** A new order's id. `crypto.randomUUID` does not exist on plain HTTP. */
export function newOrderId(): string {
  return crypto
    .getRandomValues(new BigUint64Array(2))
    .reduce((id, each) => id + each.toString(16).padStart(16, "0"), "");
}

/** Rotating a life again, with no id, changes nothing and names its successor. */
function requestOf({ action, meantFor: { lifeId }, id }: Order): {
  order: string;
  lifeId: string | undefined;
  orderId?: string;
} {
  return action === "successor"
    ? { order: "rotate", lifeId }
    : { order: action, lifeId, orderId: id };
}

/** What the service says of an order. */
export type Outlook = Omit<Preview, "state">;

function blockedBy(code: string, text: string): Outlook {
  return {
    isCarriedOut: false,
    obstacle: { code, text },
    needsForce: false,
    dangers: [],
    effects: [],
  };
}

/** Asks what an order would do. None is offered for a token that has gone, or been rotated, since it was chosen. */
export async function previewOf(order: Order): Promise<Outlook> {
  const { meantFor, fields } = order;
  try {
    const { state, ...outlook } = await call<Preview>(`${pathOf(meantFor.token)}/preview`, {
      method: "POST",
      body: { ...fields, ...requestOf(order) },
    });
    return state === "rotated" && meantFor.state !== "rotated" && !outlook.isCarriedOut
      ? blockedBy("rotated", "Another order has rotated this token meanwhile.")
      : outlook;
  } catch (error) {
    if (!hasCode(error, "token-not-found")) throw error;
    return blockedBy("deleted", "This token has been deleted meanwhile.");
  }
}

/** Sends an order, and resolves to the token to use from then on, if there is one. */
export async function send(
  order: Order,
  { key, force, ...typed }: { key: string; reason: string; force: boolean },
): Promise<OrderAnswer | undefined> {
  const { action, meantFor, fields } = order;
  const { order: route, ...ids } = requestOf(order);
  const path = pathOf(meantFor.token);
  // People paste whole commands into a reason. The service must get no secret, and a query no key.
  const reason = maskOf({ keys: [key] })(typed.reason);
  const query = queryOf({ ...ids, reason });
  if (action === "remove-entry")
    return call(`${path}/entries/${encodeURIComponent(fields.key ?? "")}?${query}`, {
      method: "DELETE",
      key,
    });
  if (action === "delete") {
    await call(`${path}?${query}`, { method: "DELETE", key });
    return undefined;
  }
  return call(`${path}/${route}`, {
    method: "POST",
    key,
    body: { ...fields, ...ids, ...(force && { force }), ...(reason && { reason }) },
  });
}
