import * as z from "zod";
import { Refusal } from "../../discovery/refusal.ts";
import { type Records, whileLive } from "../../fleet/records.ts";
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
  addTokenRoute(api, service, route, async ({ id, body, caller, context }) => {
    const key = context.req.param("key") ?? "";
    const read = async (): Promise<Records> => whileLive(await service.registry.store.get(id));
    await service.operator
      .deleteEntry(id, { ...caller, ...body }, { key })
      .catch(async (error: unknown) => {
        if (!(error instanceof Refusal && error.code === "key-not-found")) throw error;
        // The answer to an earlier try may have been lost.
        if (!(await read()).token.past.some((entry) => entry.key === key))
          throw new Refusal("key-not-found", "the token has no entry with this key");
      });
    return show(service, context, await read());
  });
}
