import type { Context } from "hono";
import * as z from "zod";
import { reasonSchema } from "../../api/audit-view.ts";
import { shownTokenSchema } from "../../api/token-view.ts";
import { requireToken } from "../../discovery/token.ts";
import type { Caller } from "../../fleet/keyring.ts";
import type { Records } from "../../fleet/records.ts";
import { baseUrlOf, callerOf } from "../caller.ts";
import type { Service } from "../service.ts";
import {
  type Api,
  type ApiEnv,
  json,
  lookUpToken,
  problems,
  security,
  tokenParams,
} from "./routing.ts";

type RequestBody = ReturnType<typeof json> & { required: boolean };

/** A route below `/api/v1/tokens/{token}`. */
export interface TokenRoute<Body> {
  method?: "get" | "delete";
  path: string;
  summary: string;
  needsKey?: boolean;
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
  caller: Caller;
  baseUrl: string;
  context: Context<ApiEnv>;
}

/** The answer of most routes. */
export const theToken: [string, z.ZodType] = ["The token", shownTokenSchema];

const lifeId = z
  .string()
  .min(1)
  .max(64)
  .optional()
  .describe("The token's `lifeId`. In another life nothing is done, and the code is `other-life`");

/** What any order may say: the life that it is meant for, and why. */
export const orderFields = { lifeId, reason: reasonSchema };
export type OrderFields = z.infer<z.ZodObject<typeof orderFields>>;

function describeBody(schema: z.ZodType): RequestBody {
  return { ...json("Its fields", schema), required: !schema.safeParse({}).success };
}

/** Describes a route on one token, and serves it. */
export function addTokenRoute<Body>(
  api: Api,
  service: Service,
  route: TokenRoute<Body>,
  handle: (call: TokenCall<Body>) => Promise<unknown> | object,
): void {
  const { method = "post", summary, needsKey, answer, takesOrderInQuery, body: schema } = route;
  const request = {
    params: tokenParams.extend(route.params ?? {}),
    // Options go in the body. One in the query would be ignored in silence, so none is allowed.
    ...(needsKey && { query: z.strictObject({}) }),
    ...(takesOrderInQuery && { query: z.strictObject(orderFields) }),
    ...(schema && { body: describeBody(schema) }),
  };
  const responses = {
    ...(answer ? { 200: json(...answer) } : { 204: { description: "Done" } }),
    ...(route.emptyAnswer && { 204: { description: route.emptyAnswer } }),
    ...problems,
  };
  const path = `/api/v1/tokens/{token}${route.path}`;
  api.openapi(
    { method, path, summary, request, responses, ...(needsKey && { security }) },
    async (context) => {
      const { incoming } = context.env;
      // A bad Host header must be refused before anything has changed.
      const baseUrl = baseUrlOf(incoming, service.settings);
      const body = context.req.valid((takesOrderInQuery ? "query" : "json") as never) as Body;
      const found = await lookUpToken(service, context.req.param("token") ?? "");
      if (!found && route.isDoneIfGone?.(body)) return context.body(null, 204) as never;
      const records = requireToken(found);
      const result = await handle({
        id: records.token.id,
        records,
        body,
        baseUrl,
        context,
        caller: callerOf(incoming, service.settings),
      });
      return (answer && result ? context.json(result, 200) : context.body(null, 204)) as never;
    },
  );
}
