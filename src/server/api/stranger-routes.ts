import { isIP } from "node:net";
import * as z from "zod";
import { reasonSchema } from "../../api/audit-view.ts";
import { purgedSchema, type StrangersView, strangersSchema } from "../../api/strangers-view.ts";
import { urlOf } from "../../discovery/paths.ts";
import { tokenStates } from "../../discovery/states.ts";
import { stateOf } from "../../discovery/token.ts";
import { isMonitored, strangerAt } from "../../fleet/strangers.ts";
import { isInUse, purge } from "../../service/purge.ts";
import { iso } from "../../text/time.ts";
import { baseUrlOf, callerOf } from "../caller.ts";
import { json, pageLimit, problems, type Routes, security } from "./routing.ts";

const filterFields = {
  source: z
    .string()
    .refine(
      (text) => text === "unknown" || isIP(text.replace(/(?<=::)\/64$/, "")) > 0,
      "must be an address, as the list shows it",
    )
    .transform((address) => strangerAt(address).source)
    .optional()
    .describe("The address that made them"),
  state: z.enum(tokenStates).optional(),
  largerThan: z.coerce.number().int().nonnegative().optional().describe("In bytes"),
};

const listQuery = z.strictObject({
  ...filterFields,
  unmonitored: z
    .stringbool()
    .optional()
    .describe("Only the clusters that Prometheus is not told of"),
  cursor: z.coerce
    .number()
    .int()
    .nonnegative()
    .default(0)
    .describe("The `next` of the page before"),
  limit: pageLimit,
});

const purgeBody = z.strictObject({
  ...filterFields,
  dryRun: z.boolean().describe("Only count"),
  force: z
    .boolean()
    .optional()
    .describe("Also those with live agents or waiting nodes, and monitored ones"),
  madeBy: z.iso
    .datetime()
    .transform(Date.parse)
    .optional()
    .describe("Spares those made later. Give the `at` of the dry run"),
  cursor: z
    .string()
    .regex(/^\P{Cc}*$/u)
    .optional(),
  reason: reasonSchema,
});

/** Finding and deleting the tokens that were made without a key. */
export function addStrangerRoutes({ api, service }: Routes): void {
  const { registry, keyring } = service;
  api.openapi(
    {
      method: "get",
      path: "/api/v1/strangers",
      summary: "List the tokens that were made without a key, the largest first",
      security,
      request: { query: listQuery },
      responses: { 200: json("One page", strangersSchema), ...problems },
    },
    async (context) => {
      const { incoming } = context.env;
      await keyring.requireAdmin(callerOf(incoming, service.settings), "listing strangers' tokens");
      const baseUrl = baseUrlOf(incoming, service.settings);
      const { cursor, limit, ...filter } = context.req.valid("query");
      const { store, room } = registry;
      await room.recount();
      const found = await store.strangers.findLargest(filter, cursor, limit + 1);
      const tokens: StrangersView["tokens"] = [];
      for (const { id, bytes } of found.slice(0, limit)) {
        const records = await store.get(id);
        if (!records?.tags.stranger) continue;
        const { token, tags } = records;
        tokens.push({
          ...{ url: urlOf(token, baseUrl), state: stateOf(token), bytes },
          ...{
            source: records.tags.stranger.source,
            pinned: token.pinned,
            usedAt: iso(token.usedAt),
          },
          clusterId: token.founding?.clusterId ?? null,
          isInUse: isInUse(registry, records, registry.moment()),
          isMonitored: isMonitored(tags),
        });
      }
      const usage = { limit: room.limit, bytes: room.bytes, count: room.tokens };
      const next = found.length > limit ? String(cursor + limit) : null;
      return context.json({ ...usage, sources: room.largestSources(10), tokens, next }, 200);
    },
  );
  api.openapi(
    {
      method: "post",
      path: "/api/v1/strangers/purge",
      summary: "Delete such tokens in bulk, but for those in use",
      security,
      request: {
        query: z.strictObject({}),
        body: { ...json("Which", purgeBody), required: true },
      },
      responses: { 200: json("What went", purgedSchema), ...problems },
    },
    async (context) => {
      const { reason, ...order } = context.req.valid("json");
      const caller = { ...callerOf(context.env.incoming, service.settings), reason };
      const author = await keyring.requireAdmin(caller, "deleting strangers' tokens");
      const at = iso(registry.moment().now);
      return context.json({ ...(await purge(registry, order, author)), at }, 200);
    },
  );
}
