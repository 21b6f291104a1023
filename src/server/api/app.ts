import { OpenAPIHono } from "@hono/zod-openapi";
import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import { limits } from "../../discovery/limits.ts";
import { toRefusal } from "../failures.ts";
import { bodyTooLarge, decodeEscapes } from "../form.ts";
import type { Service } from "../service.ts";
import { addActionRoutes } from "./action-routes.ts";
import { addAgentRoutes } from "./agent-routes.ts";
import { addAuditRoutes } from "./audit-routes.ts";
import { addCollectionRoutes } from "./collection-routes.ts";
import { addEndpointRoutes } from "./endpoint-routes.ts";
import { addImportRoutes } from "./import-routes.ts";
import { addKeyRoutes } from "./key-routes.ts";
import { addLatestRoute } from "./latest-route.ts";
import { addPreviewRoute } from "./preview-route.ts";
import { problem, problemOf } from "./problems.ts";
import { addReadRoutes } from "./read-routes.ts";
import { addRecoveryRoutes } from "./recovery-routes.ts";
import type { Api, ApiEnv } from "./routing.ts";
import { addStrangerRoutes } from "./stranger-routes.ts";

function limitBody(maxSize: number): MiddlewareHandler {
  return bodyLimit({ maxSize, onError: () => problemOf(bodyTooLarge(maxSize)) });
}

/** The JSON API. */
export function createApp(service: Service): Api {
  const api = new OpenAPIHono<ApiEnv>({
    defaultHook(result): Response | undefined {
      if (result.success) return undefined;
      const faults = result.error.issues.map((issue) => {
        const { message } = (issue.code === "invalid_key" && issue.issues[0]) || issue;
        return `${issue.path.join(".") || "body"}: ${message}`;
      });
      return problem(400, "invalid-request", faults.join("; "));
    },
  });
  const [usualLimit, rosterLimit] = [
    limitBody(limits.bodyBytes),
    limitBody(limits.rosterBodyBytes),
  ];
  api.use((context, next) =>
    (/\/(heartbeat|adopt)$/.test(context.req.path) ? rosterLimit : usualLimit)(context, next),
  );
  api.use(async (context, next) => {
    decodeEscapes(context.req.url);
    // Many clients name a type for a body that they leave out.
    const { headers } = context.req.raw;
    if (!headers.has("Transfer-Encoding") && !Number(headers.get("Content-Length")))
      headers.delete("Content-Type");
    await next();
    context.header("Cache-Control", "no-store");
    context.header("X-Content-Type-Options", "nosniff");
  });
  const routes = { api, service };
  addReadRoutes(routes);
  addCollectionRoutes(routes);
  addStrangerRoutes(routes);
  addImportRoutes(routes);
  addKeyRoutes(routes);
  addAuditRoutes(routes);
  addActionRoutes(routes);
  addPreviewRoute(routes);
  addLatestRoute(routes);
  addAgentRoutes(routes);
  addRecoveryRoutes(routes);
  addEndpointRoutes(routes);
  api.openAPIRegistry.registerComponent("securitySchemes", "key", {
    type: "http",
    scheme: "bearer",
  });
  api.doc31("/api/v1/openapi.json", { openapi: "3.1.0", info: { title: "Muster", version: "1" } });
  api.notFound(() =>
    problem(404, "no-such-route", "no such route: /api/v1/openapi.json lists them"),
  );
  api.onError((error) =>
    error instanceof HTTPException
      ? problem(error.status, "invalid-request", error.message)
      : problemOf(toRefusal(error, service)),
  );
  return api;
}
