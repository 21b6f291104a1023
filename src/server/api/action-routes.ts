import type { Context } from "hono";
import { z } from "zod";
import { clusterReportSchema } from "../../api/agent-requests.ts";
import { type Restarted, restartedSchema } from "../../api/diagnosis.ts";
import { shownTokenSchema } from "../../api/token-view.ts";
import type { Caller } from "../../tokens/mint.ts";
import type { Token } from "../../tokens/token.ts";
import { baseUrlOf, callerOf } from "../caller.ts";
import type { Service } from "../service.ts";
import {
  type Api,
  type ApiEnv,
  diagnose,
  findToken,
  json,
  problems,
  security,
  show,
  sizeField,
  tokenParams,
} from "./routing.ts";

const force = z.boolean().optional();
// Options go in the body. One in the query would be ignored in silence, so none is allowed.
const request = { params: tokenParams, query: z.strictObject({}) };
const shown = { 200: json("The token", shownTokenSchema), ...problems };
const restarted = {
  200: json("The token to use, and which nodes to wipe", restartedSchema),
  ...problems,
};

/** The routes that need the token's key or the admin key. */
export function addActionRoutes(api: Api, service: Service): void {
  const { operator, settings } = service;
  const target = async (context: Context<ApiEnv>): Promise<[name: string, caller: Caller]> => {
    // A bad Host header must be refused before anything has changed.
    baseUrlOf(context.env.incoming, settings);
    return [
      (await findToken(service, context.req.param("token") ?? "")).name,
      callerOf(context.env.incoming, settings),
    ];
  };
  const showRestarted = (context: Context<ApiEnv>, token: Token): Restarted => ({
    ...show(service, context, token),
    diagnosis: diagnose(service, context, token),
  });

  api.openapi(
    {
      method: "post",
      path: "/api/v1/tokens/{token}/rotate",
      summary: "Retire a token for one with a new URL. A repeat returns the same successor",
      security,
      request: {
        ...request,
        body: json("The successor's size", z.strictObject({ size: sizeField.optional(), force })),
      },
      responses: restarted,
    },
    async (context) => {
      const { size, force = false } = context.req.valid("json");
      const successor = await operator.rotate(...(await target(context)), { size, force });
      return context.json(showRestarted(context, successor), 200);
    },
  );
  api.openapi(
    {
      method: "post",
      path: "/api/v1/tokens/{token}/reset",
      summary: "Empty a token and keep its URL",
      security,
      request: {
        ...request,
        body: json("A token that has formed a cluster needs `force`", z.strictObject({ force })),
      },
      responses: restarted,
    },
    async (context) => {
      const token = await operator.reset(
        ...(await target(context)),
        context.req.valid("json").force ?? false,
      );
      return context.json(showRestarted(context, token), 200);
    },
  );
  api.openapi(
    {
      method: "post",
      path: "/api/v1/tokens/{token}/resize",
      summary: "Set the size of an unused token, or the target size of a complete one",
      security,
      request: {
        ...request,
        body: { ...json("The size", z.strictObject({ size: sizeField })), required: true },
      },
      responses: shown,
    },
    async (context) => {
      const token = await operator.resize(
        ...(await target(context)),
        context.req.valid("json").size,
      );
      return context.json(show(service, context, token), 200);
    },
  );
  api.openapi(
    {
      method: "post",
      path: "/api/v1/tokens/{token}/adopt",
      summary: "Make a token stand for a running cluster, such as a restored one",
      security,
      request: {
        ...request,
        body: { ...json("The cluster", clusterReportSchema.extend({ force })), required: true },
      },
      responses: shown,
    },
    async (context) => {
      const cluster = context.req.valid("json");
      const token = await operator.adopt(
        ...(await target(context)),
        cluster,
        cluster.force ?? false,
      );
      return context.json(show(service, context, token), 200);
    },
  );
  for (const [verb, summary] of [
    ["pin", "Keep a token from expiring"],
    ["unpin", "Let a token expire"],
    ["rollback", "Forget the high-water marks, so that old copies of data dirs may start"],
  ] as const) {
    api.openapi(
      {
        method: "post",
        path: `/api/v1/tokens/{token}/${verb}`,
        summary,
        security,
        request,
        responses: shown,
      },
      async (context) => {
        const [name, caller] = await target(context);
        const token = await (verb === "rollback"
          ? operator.acceptRollback(name, caller)
          : operator.setPinned(name, caller, verb === "pin"));
        return context.json(show(service, context, token), 200);
      },
    );
  }
  api.openapi(
    {
      method: "delete",
      path: "/api/v1/tokens/{token}",
      summary: "Delete a token, leaving no tombstone",
      security,
      request,
      responses: { 204: { description: "Deleted" }, ...problems },
    },
    async (context) => {
      await operator.delete(...(await target(context)));
      return context.body(null, 204);
    },
  );
}
