import { z } from "zod";
import { eventViewSchema, tokenViewSchema, viewTimeline } from "../../tokens/view.ts";
import type { Service } from "../service.ts";
import { type Api, findToken, json, problems, show, tokenParams } from "./routing.ts";

/** What anyone with a token's URL may read. None of it counts as use of the token. */
export function addReadRoutes(api: Api, service: Service): void {
  api.openapi(
    {
      method: "get",
      path: "/api/v1/tokens/{token}",
      summary: "Show a token",
      request: { params: tokenParams },
      responses: { 200: json("The token", tokenViewSchema), ...problems },
    },
    async (context) => {
      const token = await findToken(service, context.req.valid("param").token);
      return context.json(show(service, context, token), 200);
    },
  );
  api.openapi(
    {
      method: "get",
      path: "/api/v1/tokens/{token}/timeline",
      summary: "Show what happened to a token",
      request: { params: tokenParams },
      responses: {
        200: json("Its events, oldest first", z.object({ events: z.array(eventViewSchema) })),
        ...problems,
      },
    },
    async (context) => {
      const token = await findToken(service, context.req.valid("param").token);
      return context.json({ events: viewTimeline(token) }, 200);
    },
  );
}
