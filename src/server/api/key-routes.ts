import * as z from "zod";
import {
  createdKeySchema,
  keyListSchema,
  reasonSchema,
  teamKeySchema,
  viewTeamKey,
} from "../../api/audit-view.ts";
import { teamSchema } from "../../fleet/tag-schemas.ts";
import { callerOf } from "../caller.ts";
import { json, problems, type Routes, security } from "./routing.ts";

/** Team keys. Only the admin key manages them. */
export function addKeyRoutes({ api, service: { keyring, settings } }: Routes): void {
  api.openapi(
    {
      method: "post",
      path: "/api/v1/keys",
      summary: "Make a team's key",
      security,
      request: {
        query: z.strictObject({}),
        body: {
          ...json("The team", z.strictObject({ name: teamSchema, reason: reasonSchema })),
          required: true,
        },
      },
      responses: {
        201: json("The key, which is never shown again", createdKeySchema),
        ...problems,
      },
    },
    async (context) => {
      const { name, reason } = context.req.valid("json");
      const { stored, key } = await keyring.create(name, {
        ...callerOf(context.env.incoming, settings),
        reason,
      });
      return context.json({ ...viewTeamKey(stored), key }, 201);
    },
  );
  api.openapi(
    {
      method: "get",
      path: "/api/v1/keys",
      summary: "List team keys",
      security,
      responses: { 200: json("Their names and times", keyListSchema), ...problems },
    },
    async (context) => {
      const keys = await keyring.list(callerOf(context.env.incoming, settings));
      return context.json({ keys: keys.map(viewTeamKey) }, 200);
    },
  );
  api.openapi(
    {
      method: "delete",
      path: "/api/v1/keys/{name}",
      summary: "Revoke a team's key. Its tokens stay",
      security,
      request: {
        params: z.object({ name: teamSchema }),
        query: z.strictObject({ reason: reasonSchema }),
      },
      responses: { 200: json("The revoked key", teamKeySchema), ...problems },
    },
    async (context) => {
      const caller = { ...callerOf(context.env.incoming, settings), ...context.req.valid("query") };
      return context.json(
        viewTeamKey(await keyring.revoke(context.req.valid("param").name, caller)),
        200,
      );
    },
  );
}
