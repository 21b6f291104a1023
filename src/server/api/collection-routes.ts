import * as z from "zod";
import { reasonSchema } from "../../api/audit-view.ts";
import { createdTokenSchema, shownTokenSchema, tokenPageSchema } from "../../api/token-view.ts";
import { healthStatuses } from "../../cluster/health/status.ts";
import { limits } from "../../discovery/limits.ts";
import { tokenStates } from "../../discovery/states.ts";
import { sight } from "../../fleet/search.ts";
import { labelsSchema, nameSchema, ownerSchema } from "../../fleet/tag-schemas.ts";
import { countFleet } from "../../service/counts.ts";
import { listTokens } from "../../service/list.ts";
import { baseUrlOf, callerOf, keyHeader } from "../caller.ts";
import {
  json,
  pageLimit,
  problems,
  type Routes,
  security,
  show,
  sizeField,
  teamAskedFor,
} from "./routing.ts";

const listQuery = z.object({
  state: z.enum(tokenStates).optional(),
  search: z
    .string()
    .max(limits.nameBytes)
    .regex(/^\P{Cc}*$/u)
    .optional()
    .describe(
      "The start of a token, of a part of its path, of its name, or of a node's name or address; or OWNER/NAME",
    ),
  name: nameSchema.optional().describe("The token that has this name now. Each owner may have one"),
  owner: ownerSchema.optional().describe("Only this team's tokens, or with `admin` those of none"),
  label: z
    .preprocess(
      (given) => [given].flat(),
      z.array(z.string().regex(/^\P{Cc}{1,200}$/u)).max(limits.labels),
    )
    .optional()
    .describe("KEY=VALUE, or KEY for any value. Repeat it for tokens that have them all"),
  health: z.enum(healthStatuses).optional().describe("Only complete tokens of this health"),
  stuck: z.stringbool().optional(),
  cursor: z.string().optional().describe("The `next` of the page before"),
  limit: pageLimit,
});

const createBody = z.strictObject({
  size: sizeField.optional().describe("3 if left out"),
  name: nameSchema
    .optional()
    .describe("Needs a team's key or the admin's. Asking again gives the same token"),
  labels: labelsSchema.optional(),
  owner: ownerSchema.optional().describe("The team that the admin makes it for"),
  pinned: z.boolean().optional().describe("It never expires. Needs a key, as a name does"),
  reason: reasonSchema,
});

/** Making and listing tokens. */
export function addCollectionRoutes({ api, service }: Routes): void {
  api.openapi(
    {
      method: "post",
      path: "/api/v1/tokens",
      summary: "Make a token, or get the one of a name. A private service needs a key",
      request: {
        query: z.strictObject({}),
        body: json("What it is to be", createBody),
      },
      responses: {
        200: json("The name's current token", shownTokenSchema),
        201: json("The token, with its key", createdTokenSchema),
        ...problems,
      },
    },
    async (context) => {
      const { incoming } = context.env;
      // A bad Host header must be refused before a token exists.
      const baseUrl = baseUrlOf(incoming, service.settings);
      const { reason, ...wish } = context.req.valid("json");
      const caller = { ...callerOf(incoming, service.settings), reason };
      const { key, ...records } = await service.mint.create(wish, caller);
      const shown = show(service, baseUrl, records);
      return key === undefined
        ? context.json(shown, 200)
        : context.json({ ...shown, key }, 201, keyHeader(key));
    },
  );
  api.openapi(
    {
      method: "get",
      path: "/api/v1/tokens",
      summary:
        "List tokens: the longest stuck first, or in a search the exact matches. A team's key sees its own",
      security,
      request: { query: listQuery },
      responses: { 200: json("One page", tokenPageSchema), ...problems },
    },
    async (context) => {
      const caller = callerOf(context.env.incoming, service.settings);
      const holder = await service.keyring.require(caller, "listing tokens");
      const { owner, label, ...query } = context.req.valid("query");
      const team = teamAskedFor(holder, owner);
      // A misspelled team must not look like one that has no tokens.
      if (owner !== undefined) await service.keyring.ownerFor(holder, owner);
      const { registry, watchdog } = service;
      // Lists must work on a database that takes no writes.
      const isReviewed = await watchdog.awaitReviews();
      const { now } = registry.moment();
      const fleet = await countFleet(registry.store, now, isReviewed, holder.team);
      const { tokens, next } = await listTokens(
        registry.store,
        { ...query, team, labels: label },
        now,
      );
      return context.json(
        {
          tokens: tokens
            .map((records) => {
              const shown = show(
                service,
                baseUrlOf(context.env.incoming, service.settings),
                records,
              );
              const found = query.search && sight(records, query.search);
              return found ? { ...shown, match: found.match } : shown;
            })
            .filter(({ health }) => isReviewed || !query.health || health.status === query.health),
          next,
          ...fleet,
          team: holder.team ?? null,
        },
        200,
      );
    },
  );
}
