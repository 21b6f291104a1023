import { posix } from "node:path";
import { pathOfName, v3TokenOf } from "../../tokens/names.ts";
import { lastItem } from "../caller.ts";
import type { Exchange } from "../exchange.ts";

const loopbackNames = ["localhost", "127.0.0.1", "[::1]"];

function* originsOf({ request, service }: Exchange): Generator<string> {
  const { baseUrl } = service.settings;
  if (baseUrl !== undefined) yield baseUrl;
  const [, baseHost, basePath = ""] = /^\w+:\/\/([^/]+)(.*)$/.exec(baseUrl ?? "") ?? [];
  const { host, "x-forwarded-host": forwarded } = request.headers;
  for (const authority of new Set([host, lastItem(forwarded), baseHost])) {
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
 * What the registering node may have been given as its discovery URL, likeliest first. etcd cleans
 * the path before it sends it, so only trying each against the node's id can tell.
 */
export function* spellingsOf(exchange: Exchange, name: string): Generator<string> {
  const asSent = posix.dirname(exchange.path);
  const paths = new Set([
    asSent,
    `/v2/keys${pathOfName(name)}`,
    ...(name.includes("/") ? [] : [`/${name}`]),
  ]);
  for (const origin of originsOf(exchange)) {
    for (const path of paths) {
      yield* [`${origin}${path}`, `${origin}${path}/`, `${origin}/${path}`, `${origin}${path}//`];
    }
  }
  const bare = v3TokenOf(name);
  if (bare !== undefined) yield bare;
}
