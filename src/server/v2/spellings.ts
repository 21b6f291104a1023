import { posix } from "node:path";
import { spellingsAt } from "../../discovery/entries/spellings.ts";
import { lastItem } from "../caller.ts";
import type { Exchange } from "../exchange.ts";

/** What the registering node may have been given as its discovery URL, likeliest first. */
export function spellingsOf({ request, service, path }: Exchange, id: string): Generator<string> {
  const { host, "x-forwarded-host": forwarded } = request.headers;
  const { baseUrl } = service.settings;
  return spellingsAt(
    { baseUrl, hosts: [host, lastItem(forwarded)], path: posix.dirname(path) },
    id,
  );
}
