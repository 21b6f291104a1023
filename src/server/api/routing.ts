import type { HttpBindings } from "@hono/node-server";
import type { OpenAPIHono } from "@hono/zod-openapi";
import * as z from "zod";
import type { Report } from "../../api/diagnosis.ts";
import { viewTimeline, viewToken } from "../../api/show-token.ts";
import type { ShownToken } from "../../api/token-view.ts";
import { whoWaits } from "../../cluster/waiting.ts";
import { limits } from "../../discovery/limits.ts";
import { checkName, idsMeantBy } from "../../discovery/paths.ts";
import { unauthorized } from "../../discovery/refusal.ts";
import { diagnoseToken } from "../../doctor/index.ts";
import type { KeyHolder } from "../../fleet/keyring.ts";
import type { Records } from "../../fleet/records.ts";
import { isSameName } from "../../fleet/tags.ts";
import type { Service } from "../service.ts";
import { problemSchema } from "./problems.ts";
import { grpcEndpointOf, setupOf } from "./setup.ts";

/** What handlers can reach of the Node request. */
export type ApiEnv = { Bindings: HttpBindings };
export type Api = OpenAPIHono<ApiEnv>;

/** Where routes are added, and what they work with. */
export interface Routes {
  api: Api;
  service: Service;
}

/** A JSON body, for a route's description. */
export function json<Schema extends z.ZodType>(
  description: string,
  schema: Schema,
): { description: string; content: { "application/json": { schema: Schema } } } {
  return { description, content: { "application/json": { schema } } };
}

const problemContent = { "application/problem+json": { schema: problemSchema } };

/** The error answers, for a route's description. */
export const problems = {
  "4XX": { description: "Refused", content: problemContent },
  "5XX": { description: "Try again later", content: problemContent },
} as const;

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

/** A token as a client sees it that reaches the service at this URL. */
export function show(
  { registry, settings, attendance }: Service,
  baseUrl: string,
  records: Records,
): ShownToken {
  const view = viewToken(records, baseUrl, registry.moment(), attendance.of(records.token.id));
  return { ...view, setup: setupOf(view, grpcEndpointOf(settings, baseUrl)) };
}

/** What the service can say of a token's nodes. */
export function diagnose(service: Service, baseUrl: string, records: Records): Report {
  const { registry, attendance } = service;
  return diagnoseToken({
    view: show(service, baseUrl, records),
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
  throw unauthorized("not-allowed", "only the admin key can see another owner's tokens");
}
