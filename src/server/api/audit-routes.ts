import * as z from "zod";
import { auditPageSchema, viewAuditEvent } from "../../api/audit-view.ts";
import { limits } from "../../discovery/limits.ts";
import { ownerSchema, tokenNameSchema } from "../../fleet/tag-schemas.ts";
import { parseTokenName } from "../../fleet/token-name.ts";
import { readHistory } from "../../service/history.ts";
import { callerOf } from "../caller.ts";
import { json, pageLimit, problems, type Routes, security, teamAskedFor } from "./routing.ts";

const auditQuery = z.strictObject({
  token: z
    .string()
    .min(1)
    .max(limits.nameBytes)
    .optional()
    .describe(
      "The whole history of a token, even a deleted one. Its eight characters, or a name that it has had, will do",
    ),
  name: tokenNameSchema
    .optional()
    .describe("The whole history of every token that has had this NAME or OWNER/NAME"),
  owner: ownerSchema.optional().describe("A team, or `admin` for the tokens of none"),
  cursor: z
    .string()
    .regex(/^[\da-z]{1,64}$/, "give the `next` of the page before, as it was")
    .optional(),
  limit: pageLimit,
});

/** The audit log. */
export function addAuditRoutes({ api, service }: Routes): void {
  const { keyring, registry, settings } = service;
  api.openapi(
    {
      method: "get",
      path: "/api/v1/audit",
      summary: "List who did what, newest first. A team's key sees its own tokens",
      security,
      request: { query: auditQuery },
      responses: { 200: json("One page", auditPageSchema), ...problems },
    },
    async (context) => {
      const holder = await keyring.require(
        callerOf(context.env.incoming, settings),
        "reading the audit log",
      );
      const { token, owner: asked, cursor, limit, ...query } = context.req.valid("query");
      const name = parseTokenName(query.name ?? "");
      for (const team of [asked, name?.owner]) {
        teamAskedFor(holder, team);
        // A misspelled team must not look like one that has done nothing.
        await keyring.ownerFor(holder, team);
      }
      const wanted = { token, name, owner: teamAskedFor(holder, asked) };
      const found = await readHistory(registry.store.audit, wanted, cursor, limit + 1);
      const events = found.slice(0, limit).map(viewAuditEvent);
      return context.json(
        { events, next: found.length > limit ? (events.at(-1)?.id ?? null) : null },
        200,
      );
    },
  );
}
