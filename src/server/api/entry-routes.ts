import * as z from "zod";
import { deleteEntry } from "../../discovery/entries/delete.ts";
import { Refusal } from "../../discovery/refusal.ts";
import { requireLive } from "../../discovery/token.ts";
import type { Service } from "../service.ts";
import { type Api, show } from "./routing.ts";
import { addTokenRoute, type OrderFields, type TokenRoute, theToken } from "./token-route.ts";

/** Removing an entry. As in discovery, the token's URL is the credential. */
export function addEntryRoutes(api: Api, service: Service): void {
  const route: TokenRoute<OrderFields> = {
    method: "delete",
    path: "/entries/{key}",
    summary: "Remove a node's entry, as DELETE URL/KEY does. Stop the node first",
    params: { key: z.string().describe("A member's `key`") },
    takesOrderInQuery: true,
    answer: theToken,
  };
  addTokenRoute(api, service, route, async ({ token: { name }, body, caller, context }) => {
    const key = context.req.param("key") ?? "";
    const token = await service.operator.applyByUrl(
      name,
      "entry-removed",
      { ...caller, ...body },
      (current, { now }) => {
        const live = requireLive(current);
        if (live.entries.some((entry) => entry.key === key)) {
          const { token: next = live } = deleteEntry(live, { key, source: caller.source }, now);
          return { result: next ?? live, token: next };
        }
        // The answer to an earlier try may have been lost.
        if (live.past.some((entry) => entry.key === key)) return { result: live };
        throw new Refusal("key-not-found", "the token has no entry with this key");
      },
    );
    return show(service, context, token);
  });
}
