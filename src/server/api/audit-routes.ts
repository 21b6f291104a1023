import * as z from "zod";
import { auditPageSchema, viewAuditEvent } from "../../api/audit-view.ts";
import { limits } from "../../discovery/limits.ts";
import { logLabelsMeantBy } from "../../discovery/paths.ts";
import { nameSchema, ownerSchema } from "../../fleet/tag-schemas.ts";
import { callerOf } from "../caller.ts";
import { json, pageLimit, problems, type Routes, security, teamAskedFor } from "./routing.ts";

const auditQuery = z.strictObject({
  token: z
    .string()
    .min(1)
    .max(limits.nameBytes)
    .optional()
    .describe("A token, even a deleted one, or the eight characters that stand for it"),
  name: nameSchema.optional().describe("Every token that had this name"),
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
      const { token, name, owner: asked, cursor, limit } = context.req.valid("query");
      const owner = teamAskedFor(holder, asked);
      // A misspelled team must not look like one that has done nothing.
      await keyring.ownerFor(holder, asked);
      const lists = (token === undefined ? [undefined] : logLabelsMeantBy(token)).map((label) =>
        registry.store.audit.list({ token: label, name, owner }, cursor, limit + 1),
      );
      const found = (await Promise.all(lists)).flat().sort((a, b) => (a.id < b.id ? 1 : -1));
      const events = found.slice(0, limit).map(viewAuditEvent);
      return context.json(
        { events, next: found.length > limit ? (events.at(-1)?.id ?? null) : null },
        200,
      );
    },
  );
}
