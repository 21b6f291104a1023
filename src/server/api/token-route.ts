import type { Context } from "hono";
import * as z from "zod";
import { reasonSchema } from "../../api/audit-view.ts";
import { agentKeyHeader } from "../../api/client.ts";
import { type ShownToken, shownTokenSchema } from "../../api/token-view.ts";
import { weightOf } from "../../discovery/bounds.ts";
import type { Requester } from "../../discovery/policy.ts";
import { requireToken } from "../../discovery/token.ts";
import type { AuditKind } from "../../fleet/audit-event.ts";
import type { Changes, Records } from "../../fleet/records.ts";
import type { KeyedOrder, OrderRule } from "../../service/operator.ts";
import { commaList } from "../../text/list.ts";
import { holdingBody } from "../backlog.ts";
import { baseUrlOf, callerOf } from "../caller.ts";
import {
  type ApiEnv,
  json,
  lookUpToken,
  problems,
  type Routes,
  security,
  show,
} from "./routing.ts";

/** A route below `/api/v1/tokens/{token}`. */
export interface TokenRoute<Body> {
  method?: "get" | "delete";
  path: string;
  summary: string;
  needsKey?: boolean;
  /** If the token has a secret, it needs the agents' key that derives from that, or a key. */
  needsSecret?: boolean;
  /** A body may be left out if all of its fields may. */
  body?: z.ZodType<Body>;
  /** It takes `?lifeId=&reason=`, and its handler gets those in place of a body. */
  takesOrderInQuery?: boolean;
  /** Whether the request asks for nothing more than that the token be gone. */
  isDoneIfGone?: (body: Body) => boolean;
  /** Path parameters besides the token. */
  params?: z.ZodRawShape;
  /** What it answers with; 204 without. */
  answer?: [description: string, schema: z.ZodType];
  /** What a 204 means, where there is an `answer` too and the handler may return none. */
  emptyAnswer?: string;
}

/** A request to such a route. */
export interface TokenCall<Body> {
  /** The token's id. */
  id: string;
  records: Records;
  body: Body;
  /** Who asks, and what the body says of the order. */
  order: KeyedOrder;
  baseUrl: string;
  context: Context<ApiEnv>;
  /** A token as this client should see it. */
  show(records: Records): ShownToken;
}

/** The answer of most routes. */
export const theToken: [string, z.ZodType] = ["The token", shownTokenSchema];

const tokenParam = z
  .string()
  .describe("The token. For one made under /v2/keys, its path as one escaped segment");

const lifeId = z
  .string()
  .min(1)
  .max(64)
  .optional()
  .describe("The token's `lifeId`. In another life nothing is done, and the code is `other-life`");

const orderId = z
  .string()
  .regex(/^[\w-]{16,36}$/, "must be 16 to 36 letters, digits, `-` or `_`")
  .optional()
  .describe("Random, such as a UUID. A repeat with the same id is not carried out twice");

/** What any order may say: the life that it is meant for, its own id, and why. */
export const orderFields = { lifeId, orderId, reason: reasonSchema };
export type OrderFields = z.infer<z.ZodObject<typeof orderFields>>;

/** Describes a route on one token, and serves it. */
export function addTokenRoute<Body>(
  { api, service }: Routes,
  route: TokenRoute<Body>,
  handle: (call: TokenCall<Body>) => Promise<unknown> | object,
): void {
  const { method = "post", summary, needsKey, answer, takesOrderInQuery, body: schema } = route;
  const request = {
    params: z.object({ token: tokenParam, ...route.params }),
    // Options go in the body. One in the query would be ignored in silence, so none is allowed.
    ...(needsKey && { query: z.strictObject({}) }),
    ...(takesOrderInQuery && { query: z.strictObject(orderFields) }),
    ...(schema && {
      body: { ...json("Its fields", schema), required: !schema.safeParse({}).success },
    }),
  };
  const responses = {
    ...(answer ? { 200: json(...answer) } : { 204: { description: "Done" } }),
    ...(route.emptyAnswer && { 204: { description: route.emptyAnswer } }),
    ...problems,
  };
  const path = `/api/v1/tokens/{token}${route.path}`;
  const serve = async (context: Context<ApiEnv>, body: Body): Promise<never> => {
    const { incoming } = context.env;
    // A bad Host header must be refused before anything has changed.
    const baseUrl = baseUrlOf(incoming, service.settings);
    const found = await lookUpToken(service, context.req.param("token") ?? "");
    if (!found && route.isDoneIfGone?.(body)) return context.body(null, 204) as never;
    const records = requireToken(found);
    const { lifeId, orderId, reason } = (body ?? {}) as OrderFields;
    const order = { ...callerOf(incoming, service.settings), lifeId, orderId, reason };
    if (route.needsSecret)
      await service.operator.requireSecret(
        records,
        commaList(context.req.header(agentKeyHeader) ?? ""),
        order,
      );
    const handled = handle({
      id: records.token.id,
      records,
      body,
      baseUrl,
      context,
      order,
      show: (shown) => show(service, baseUrl, shown),
    });
    // An `await` would keep the token in memory for as long as a handler waits.
    return Promise.resolve(handled).then(
      (result) => (answer && result ? context.json(result, 200) : context.body(null, 204)) as never,
    );
  };
  api.openapi(
    { method, path, summary, request, responses, ...(needsKey && { security }) },
    (context) => {
      const body = context.req.valid((takesOrderInQuery ? "query" : "json") as never) as Body;
      const bytes = Number(context.req.header("Content-Length") ?? weightOf(body));
      return holdingBody(bytes, () => serve(context, body));
    },
  );
}

/** Serves a route whose rule changes a token, is audited, and answers with the token. */
export function addOrderRoute<Body>(
  routes: Routes,
  route: TokenRoute<Body> & { kind: AuditKind | ((body: Body) => AuditKind) },
  rule: (records: Records, requester: Requester, body: Body) => Changes,
): void {
  const { operator } = routes.service;
  addTokenRoute(routes, { answer: theToken, ...route }, async ({ id, order, body, show }) => {
    const kind = typeof route.kind === "function" ? route.kind(body) : route.kind;
    const act: OrderRule = (records, requester) => rule(records, requester, body);
    return show(await operator[route.needsKey ? "apply" : "applyByUrl"](id, kind, order, act));
  });
}
