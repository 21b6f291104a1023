import type { ShownToken, TokenView } from "../../api/token-view.ts";
import { nextSizes } from "../../discovery/size.ts";
import { isSameName } from "../../fleet/tags.ts";
import { mask } from "../../text/mask.ts";
import type { TagChanges } from "../parts/tag-fields.ts";
import { call, pathOf, queryOf } from "../service/call.ts";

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
  size: number;
  entryKey: string;
  tags: TagChanges;
  /** Of a rotation. */
  replaceReadUrl: boolean;
  reason: string;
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

/** The size that a dialog starts with. */
export function firstSizeOf(action: TokenAction, view: TokenView): number {
  if (action !== "resize") return nextSizes(view).size;
  return view.state === "complete" ? view.targetSize : view.size;
}

function hasTags(view: TokenView, { name, labels = {}, owner }: TagChanges): boolean {
  const present = new Map(Object.entries(view.labels));
  return (
    (name === undefined || name === view.name) &&
    (owner === undefined || isSameName(owner ?? "admin", view.owner ?? "admin")) &&
    Object.entries(labels).every(([key, value]) => value === (present.get(key) ?? null))
  );
}

/** Whether a token looks as it would after the order. No view stands for a token that is gone. */
export function looksCarriedOut(order: Order, view: TokenView | undefined): boolean {
  const { action, meantFor, size, entryKey, tags } = order;
  if (!view) return action === "delete";
  if (view.lifeId !== meantFor.lifeId) return action === "reset";
  const signs: Record<TokenAction, boolean> = {
    rotate: view.state === "rotated",
    successor: view.state === "rotated",
    reset: false,
    delete: false,
    edit: hasTags(view, tags),
    // A lost key can only be replaced again.
    rekey: false,
    resize: view.targetSize === size && (view.completedAt !== null || view.size === size),
    pin: view.pinned,
    unpin: !view.pinned,
    "read-url": view.endedAt === null && view.readUrl !== meantFor.readUrl,
    "remove-entry": ![...view.members, ...view.overflow].some(({ key }) => key === entryKey),
  };
  return signs[action];
}

/** Sends an order, and resolves to the token to use from then on, if there is one. */
export async function send(
  { action, meantFor, size, entryKey, tags, replaceReadUrl, reason }: Order,
  { key, force }: { key: string; force: boolean },
): Promise<OrderAnswer | undefined> {
  const { token, lifeId = "" } = meantFor;
  const path = pathOf(token);
  // A DELETE takes its reason in the query, and people paste URLs and whole commands into one.
  const query = queryOf({ lifeId, reason: mask(reason) });
  if (action === "remove-entry")
    return call(`${path}/entries/${encodeURIComponent(entryKey)}?${query}`, {
      method: "DELETE",
      key,
    });
  if (action === "delete") {
    await call(`${path}?${query}`, { method: "DELETE", key });
    return undefined;
  }
  const fields: Partial<Record<TokenAction, object>> = {
    // An unchanged size is left out, so that the successor inherits the target size too.
    rotate: { ...(size !== nextSizes(meantFor).size && { size }), force, replaceReadUrl },
    reset: { force },
    resize: { size },
    edit: tags,
  };
  // Rotating a life again changes nothing, and names the same successor.
  const route = action === "successor" ? "rotate" : action;
  return call(`${path}/${route}`, {
    method: "POST",
    key,
    body: { ...fields[action], lifeId, ...(reason && { reason }) },
  });
}
