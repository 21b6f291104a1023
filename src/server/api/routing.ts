import type { HttpBindings } from "@hono/node-server";
import type { OpenAPIHono } from "@hono/zod-openapi";
import type { Context } from "hono";
import * as z from "zod";
import type { Report } from "../../api/diagnosis.ts";
import { viewTimeline, viewToken } from "../../api/show-token.ts";
import type { ShownToken } from "../../api/token-view.ts";
import { whoWaits } from "../../cluster/waiting.ts";
import { limits } from "../../discovery/limits.ts";
import { checkName, idsMeantBy } from "../../discovery/paths.ts";
import { Refusal } from "../../discovery/refusal.ts";
import { diagnoseToken } from "../../doctor/index.ts";
import type { KeyHolder } from "../../fleet/keyring.ts";
import type { Records } from "../../fleet/records.ts";
import { isSameName } from "../../fleet/tags.ts";
import { baseUrlOf } from "../caller.ts";
import type { Service } from "../service.ts";
import { problemSchema } from "./problems.ts";
import { grpcEndpointOf, setupOf } from "./setup.ts";

/** What handlers can reach of the Node request. */
export type ApiEnv = { Bindings: HttpBindings };
export type Api = OpenAPIHono<ApiEnv>;

type Content<Type extends string, Schema> = {
  description: string;
  content: Record<Type, { schema: Schema }>;
};

/** The path parameter of every route on one token. */
export const tokenParams = z.object({
  token: z
    .string()
    .describe("The token. For one made under /v2/keys, its path as one escaped segment"),
});

/** A JSON body, for a route's description. */
export function json<Schema extends z.ZodType>(
  description: string,
  schema: Schema,
): Content<"application/json", Schema> {
  return { description, content: { "application/json": { schema } } };
}

/** The error answers, for a route's description. */
export const problems: Record<
  "4XX" | "5XX",
  Content<"application/problem+json", typeof problemSchema>
> = {
  "4XX": {
    description: "Refused",
    content: { "application/problem+json": { schema: problemSchema } },
  },
  "5XX": {
    description: "Try again later",
    content: { "application/problem+json": { schema: problemSchema } },
  },
};

/** The token that a path parameter names, if there is one. */
export async function lookUpToken(
  { registry }: Service,
  reference: string,
): Promise<Records | undefined> {
  for (const id of idsMeantBy(checkName(reference))) {
    const records = await registry.store.get(id);
    if (records) return records;
  }
  return undefined;
}

/** A token as this request's client should see it. */
export function show(service: Service, context: Context<ApiEnv>, records: Records): ShownToken {
  return showAt(service, baseUrlOf(context.env.incoming, service.settings), records);
}

/** A token as a client sees it that reaches the service at this URL. */
export function showAt(
  { registry, settings, attendance }: Service,
  baseUrl: string,
  records: Records,
): ShownToken {
  const view = viewToken(records, baseUrl, registry.moment(), attendance.of(records.token.id));
  return { ...view, setup: setupOf(view, grpcEndpointOf(settings, baseUrl)) };
}

/** What the service can say of a token's nodes. */
export function diagnose(service: Service, context: Context<ApiEnv>, records: Records): Report {
  const { registry, attendance } = service;
  return diagnoseToken({
    view: show(service, context, records),
    timeline: viewTimeline(records.token),
    watchers: registry.watchers.count(records.token.id),
    absences: whoWaits(records, attendance.of(records.token.id), registry.moment().now).absences,
  });
}

/** Marks a route that needs a key. */
export const security: { key: string[] }[] = [{ key: [] }];

/** A cluster size in a JSON body. */
export const sizeField = z.int().min(1).max(limits.maxSize);

/** How long a page may be. */
export const pageLimit = z.coerce.number().int().min(1).max(200).default(50);

/** The team whose tokens a list is of: the key's own, or the one that the admin asks for. */
export function teamAskedFor({ team }: KeyHolder, owner: string | undefined): string | undefined {
  if (team === undefined || owner === undefined || isSameName(team, owner)) return team ?? owner;
  throw new Refusal("unauthorized", "only the admin key can see another owner's tokens");
}
