import { queryOf } from "./service/call.ts";
import { unescaped } from "./token-address.ts";

/** A place in the list. `cursors` has one for each page after the first. */
export interface ListPlace {
  filter: string;
  search: string;
  label: string;
  owner: string;
  cursors: string[];
}

/** A place in the audit log, which may be narrowed to a token's history or to a team. */
export interface AuditPlace {
  /** A token, its eight characters or its name. */
  token: string;
  owner: string;
  cursors: string[];
}

/** A page of the console. All of it is in the fragment, which no request or Referer carries. */
export type Route =
  { page: "home" | "list" | "audit" } | { page: "token" | "created"; token: string };

/** The address of a token's page. */
export function pageOf(token: string): string {
  return `#/tokens/${encodeURIComponent(token)}`;
}

/** The address of the page that shows a new token's key. */
export function createdPageOf(token: string): string {
  return `#/created/${encodeURIComponent(token)}`;
}

function addressOf(
  folder: string,
  fields: Record<string, string | undefined>,
  cursors: string[] = [],
): string {
  const query = queryOf(fields);
  for (const cursor of cursors) query.append("after", cursor);
  return query.size === 0 ? `#/${folder}` : `#/${folder}?${query}`;
}

/** The address of a place in the list. */
export function listPageOf({ filter, cursors, ...fields }: Partial<ListPlace>): string {
  return addressOf("tokens", { show: filter, ...fields }, cursors);
}

/** The address of a place in the audit log. */
export function auditPageOf({ cursors, ...fields }: Partial<AuditPlace>): string {
  return addressOf("audit", fields, cursors);
}

function readAddress(hash: string): { get(field: string): string; cursors: string[] } {
  const query = new URLSearchParams(/\?.*/.exec(hash)?.[0]);
  return { get: (field) => query.get(field) ?? "", cursors: query.getAll("after") };
}

/** The place in the list that a fragment names. */
export function listPlaceAt(hash: string): ListPlace {
  const { get, cursors } = readAddress(hash);
  return {
    filter: get("show"),
    search: get("search"),
    label: get("label"),
    owner: get("owner"),
    cursors,
  };
}

/** The place in the audit log that a fragment names. */
export function auditPlaceAt(hash: string): AuditPlace {
  const { get, cursors } = readAddress(hash);
  return { token: get("token") || get("name"), owner: get("owner"), cursors };
}

/** The page at a fragment. */
export function routeOf(hash: string): Route {
  const [, folder, name] = /^#\/(tokens|created|audit)(?:\/([^?]*))?(?:\?.*)?$/.exec(hash) ?? [];
  if (folder === "audit") return { page: "audit" };
  const token = unescaped(name?.replace(/\/$/, "") ?? "");
  if (token) return { page: folder === "created" ? "created" : "token", token };
  return { page: folder === "tokens" ? "list" : "home" };
}
