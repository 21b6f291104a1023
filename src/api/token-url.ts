import type { AgentRecord } from "../etcd/data-dir/agent-record.ts";
import type { DataDirReport } from "../etcd/data-dir/report.ts";

/** A token's URL, taken apart. */
export interface TokenAddress {
  baseUrl: string;
  /** Its path in the JSON API. */
  apiPath: string;
}

/** Finds the service and the token in a discovery URL; nothing if it is none. */
export function parseTokenUrl(url: string): TokenAddress | undefined {
  if (!/^https?:\/\/\S+$/i.test(url) || !URL.canParse(url)) return undefined;
  const { origin, pathname } = new URL(url);
  const path = pathname.replace(/\/+/g, "/").replace(/\/$/, "");
  const [, base, name] = /^(.*?)\/v2\/keys(\/.+)$/.exec(path) ?? /^(.*)\/([^/]+)$/.exec(path) ?? [];
  return name
    ? { baseUrl: origin + base, apiPath: `/tokens/${name.replaceAll("/", "%2F")}` }
    : undefined;
}

/** The same for a read URL. */
export function parseReadUrl(url: string): TokenAddress | undefined {
  const [, baseUrl, apiPath] = /^(https?:\/\/\S+)\/api\/v1(\/read\/[^/]+)\/*$/i.exec(url) ?? [];
  return baseUrl && apiPath && URL.canParse(url) ? { baseUrl, apiPath } : undefined;
}

/** A token's name in its URL, whatever host or slashes that has. */
export function tokenNameOf(url: string): string {
  return parseTokenUrl(url)?.apiPath.replace(/^\/tokens\/(%2F_etcd%2Fregistry%2F)?/, "") ?? url;
}

/** An agent's record, if it is about this token and this dir. */
export function ownRecord(
  { record, wal }: Pick<DataDirReport, "record" | "wal">,
  url: string,
): AgentRecord | null {
  return record?.token === tokenNameOf(url) && (!wal || record.clusterId === wal.clusterId)
    ? record
    : null;
}
