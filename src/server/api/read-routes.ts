import { reportSchema } from "../../api/diagnosis.ts";
import { viewTimeline } from "../../api/show-token.ts";
import { shownTokenSchema, timelineSchema } from "../../api/token-view.ts";
import type { Service } from "../service.ts";
import { type Api, diagnose, findToken, json, problems, show, tokenParams } from "./routing.ts";

/** What anyone with a token's URL may read. None of it counts as use of the token. */
export function addReadRoutes(api: Api, service: Service): void {
  api.openapi(
    {
      method: "get",
      path: "/api/v1/tokens/{token}",
      summary: "Show a token",
      request: { params: tokenParams },
      responses: { 200: json("The token", shownTokenSchema), ...problems },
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
        200: json("Its events, oldest first", timelineSchema),
        ...problems,
      },
    },
    async (context) => {
      const token = await findToken(service, context.req.valid("param").token);
      return context.json({ events: viewTimeline(token) }, 200);
    },
  );
  api.openapi(
    {
      method: "get",
      path: "/api/v1/tokens/{token}/diagnosis",
      summary: "Say which nodes to wipe, and why a token is stuck",
      request: { params: tokenParams },
      responses: { 200: json("What the service can infer", reportSchema), ...problems },
    },
    async (context) => {
      const token = await findToken(service, context.req.valid("param").token);
      return context.json(diagnose(service, context, token), 200);
    },
  );
}
