import { pathOfId, v3TokenOf } from "../paths.ts";

/** What is known of how a server is reached. */
export interface Reach {
  /** The prefix of its tokens' URLs. */
  baseUrl: string | undefined;
  /** Its other hosts, each with its port if it has one. */
  hosts: readonly (string | undefined)[];
  /** The token's path below the prefix. */
  path: string;
}

const loopbackNames = ["localhost", "127.0.0.1", "[::1]"];

function* originsOf({ baseUrl, hosts }: Reach): Generator<string> {
  if (baseUrl !== undefined) yield baseUrl;
  const [, baseHost, basePath = ""] = /^\w+:\/\/([^/]+)(.*)$/.exec(baseUrl ?? "") ?? [];
  for (const authority of new Set([...hosts, baseHost])) {
    const [, name, port] = /^(.{1,255}?)(:\d+)?$/.exec(authority ?? "") ?? [];
    if (name === undefined) continue;
    for (const alias of new Set([name, ...(loopbackNames.includes(name) ? loopbackNames : [])])) {
      // Proxies add and drop default ports.
      for (const suffix of new Set([port ?? "", "", ":80", ":443"])) {
        for (const path of new Set([basePath, ""])) {
          yield `http://${alias}${suffix}${path}`;
          yield `https://${alias}${suffix}${path}`;
        }
      }
    }
  }
}

/**
 * What a node may have been given as its discovery URL, likeliest first. etcd cleans the path
 * before it sends it, so only trying each against the node's id can tell.
 */
export function* spellingsAt(reach: Reach, id: string): Generator<string> {
  const paths = new Set([
    reach.path,
    `/v2/keys${pathOfId(id)}`,
    ...(id.includes("/") ? [] : [`/${id}`]),
  ]);
  for (const origin of originsOf(reach)) {
    for (const path of paths) {
      yield* [`${origin}${path}`, `${origin}${path}/`, `${origin}/${path}`, `${origin}${path}//`];
    }
  }
  const bare = v3TokenOf(id);
  if (bare !== undefined) yield bare;
}
