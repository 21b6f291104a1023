import type { RequestListener } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { createApp } from "./api/app.ts";
import { servePulse } from "./api/pulses.ts";
import { noteUnread } from "./backlog.ts";
import { serveClusterMetrics } from "./cluster-metrics.ts";
import { consoleRoutes } from "./console-files.ts";
import { type Exchange, sendText } from "./exchange.ts";
import { httpStatuses, refusalHeaders, toRefusal } from "./failures.ts";
import { installRoutes } from "./install-routes.ts";
import { KeptConnections } from "./kept-connections.ts";
import type { Endpoint } from "./metrics.ts";
import {
  serveCheckScript,
  serveHealth,
  serveMetrics,
  serveNew,
  serveRobots,
} from "./plain-routes.ts";
import type { Service } from "./service.ts";
import { isTokenCommand, serveTokenCommand } from "./token-commands.ts";
import { serveKeys } from "./v2/keys.ts";

interface Route {
  serve(exchange: Exchange): Promise<void>;
  endpoint?: Endpoint;
}

/**
 * Routes requests. The protocol's routes sit on bare node:http: they are the hot
 * path, hold thousands of long polls, and need the path exactly as a node spelled it.
 */
export function createRouter(service: Service): RequestListener {
  const listenAsApp = getRequestListener(createApp(service).fetch);
  const serveApp = ({ request, response, path, query }: Exchange): Promise<void> => {
    // Hono would otherwise make this URL of the Host header, and fail late on an odd one.
    request.url = `http://muster/${path.split("/").filter(Boolean).join("/")}?${query}`;
    return listenAsApp(request, response);
  };
  // A proxy in front may or may not strip the path of --host.
  const basePath = new URL(service.settings.baseUrl ?? "http://host").pathname.replace(/\/$/, "");
  const keys: Route = { serve: serveKeys, endpoint: "token" };
  const api: Route = { serve: serveApp, endpoint: "api" };
  const kept = new KeptConnections();
  const heartbeat = (reference: string, route: string): Route => ({
    endpoint: "api",
    async serve(exchange): Promise<void> {
      kept.admit(exchange.response);
      if (!(await servePulse(exchange, reference, route))) await serveApp(exchange);
    },
  });
  const command: Route = { serve: serveTokenCommand, endpoint: "token" };
  const routes = new Map<string, Route>([
    ["new", { serve: serveNew, endpoint: "new" }],
    ["health", { serve: serveHealth, endpoint: "health" }],
    ["robots.txt", { serve: serveRobots }],
    ["metrics", { serve: serveMetrics }],
    ["metrics/clusters", { serve: serveClusterMetrics }],
    ["check.sh", { serve: serveCheckScript }],
    ...[...consoleRoutes(basePath), ...installRoutes()].map(([path, serve]): [string, Route] => [
      path,
      { serve },
    ]),
  ]);
  const choose = (method: string | undefined, segments: readonly string[]): Route => {
    const path = segments.join("/");
    if (segments[0] === "api") {
      const [, reference, route = ""] =
        /^api\/v1\/tokens\/([^/]+)\/(heartbeat|pulse)$/.exec(path) ?? [];
      return method === "POST" && reference ? heartbeat(reference, route) : api;
    }
    const fixed = routes.get(path);
    if (fixed) return fixed;
    return method === "POST" && isTokenCommand(segments.at(-1)) ? command : keys;
  };

  return async (request, response) => {
    const [, sent = "", query = ""] =
      /^(?:https?:\/\/[^/]*)?([^?]*)\??(.*)$/s.exec(request.url ?? "") ?? [];
    const path = `${sent}/`.startsWith(`${basePath}/`) ? sent.slice(basePath.length) : sent;
    const route = choose(request.method, path.split("/").filter(Boolean));
    try {
      await route.serve({ request, response, service, path, query });
    } catch (error) {
      const refusal = toRefusal(error, service);
      if (response.headersSent) response.end();
      else
        sendText(
          response,
          httpStatuses[refusal.code],
          `${refusal.message}\n`,
          refusalHeaders(refusal),
        );
    }
    if (response.writableLength > response.writableHighWaterMark)
      noteUnread(response, response.writableLength);
    if (route.endpoint) {
      service.metrics.countRequest(route.endpoint, request.method ?? "", response.statusCode);
    }
  };
}
