import { registryPrefix } from "../discovery/paths.ts";
import type { StoredKey } from "../etcd/live/client.ts";
import type { Obstacle, RawToken } from "./found.ts";

/** A token in a store. A write to an unknown token leaves one without a size. */
export interface StoredToken extends Pick<RawToken, "protocol" | "entries"> {
  /** Its key below the registry. */
  name: string;
  size: string | undefined;
  /** Why it could not be read as a token. */
  obstacle?: Obstacle;
}

/** How a server keeps tokens in etcd's v3 keys. */
export interface Layout {
  prefix: string;
  protocol: RawToken["protocol"];
  /** Matches a size's key, with the token as its group. */
  size: RegExp;
  /** Matches an entry's key, with the token and the entry as its groups. A directory's ends in a slash. */
  entry: RegExp;
  /** Matches any other key that shows a token, so that one without a size is reported. */
  trace: RegExp;
}

/** The 2019 rewrite of the server uses etcd's emulation of v2, which puts each key's depth first. */
export const rewriteLayout: Layout = {
  prefix: "/discovery.etcd.io/registry/",
  protocol: "v2",
  size: /^003\/k\/\/([^/]+)\/_config\/size$/s,
  entry: /^002\/k\/\/([^/]+)\/(?!_config\/$)([^/]+\/?)$/s,
  trace: /^001\/k\/\/([^/]+)\/?$/s,
};

/** What etcd itself writes in v3 discovery. */
export const v3Layout: Layout = {
  prefix: registryPrefix,
  protocol: "v3",
  size: /^(.+)\/_config\/size$/s,
  entry: /^(.+)\/members\/([^/]+)$/s,
  trace: /^(.+?)\/_config(?:\/|$)/s,
};

/** Sorts the keys below a layout's prefix into tokens. */
export function groupKeys(layout: Layout, keys: readonly StoredKey[]): StoredToken[] {
  const { protocol } = layout;
  const tokens = new Map<string, StoredToken>();
  for (const { key, value, index } of keys) {
    const ofSize = layout.size.exec(key);
    const [, name, entry] = ofSize ?? layout.entry.exec(key) ?? layout.trace.exec(key) ?? [];
    if (name === undefined) continue;
    const token = tokens.get(name) ?? { name, protocol, size: undefined, entries: [] };
    tokens.set(name, token);
    if (ofSize) token.size = value;
    else if (entry !== undefined)
      token.entries.push({ key: entry, value: entry.endsWith("/") ? undefined : value, index });
  }
  return [...tokens.values()];
}

/** The path at which nodes ask for a stored token. Both official servers serve only names like their own. */
export function pathOfStored({ name, protocol }: StoredToken): string {
  return protocol === "v2" && /^[0-9a-f]{32}$/.test(name)
    ? `/${name}`
    : `/v2/keys${registryPrefix}${name}`;
}
