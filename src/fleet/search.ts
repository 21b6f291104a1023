import { idsMeantBy } from "../discovery/paths.ts";
import { searchKey, searchTermsOf } from "./index-keys.ts";
import type { Records } from "./records.ts";
import type { SearchTerm } from "./search-term.ts";
import { isNamed, parseTokenName } from "./token-name.ts";

/** What a search has found a token by. */
export interface Match extends SearchTerm {
  /** The search is the whole text, or an address's whole host. */
  isExact: boolean;
}

/** A token's best match, and the part of the list that this puts it in. */
export interface Sighting {
  match: Match;
  part: "named" | "exact" | "rest";
  /** Where the index of keys has it. Empty for a match by name or by id. */
  key: string;
}

/** The keys that are the whole search: as it is typed, and with an IPv6 address in its short form. */
export function exactKeysOf(search: string): string[] {
  const text = search.trim();
  const address = /\[(.+)\]/.exec(text)?.[1] ?? text;
  const url = `http://[${address}]`;
  const short = URL.canParse(url) ? text.replace(address, new URL(url).hostname) : text;
  return [...new Set([text, short].map(searchKey))];
}

/** How a search finds a token, if it does. */
export function sight(records: Records, search: string): Sighting | undefined {
  const { token, tags } = records;
  const name = parseTokenName(search);
  if (name && isNamed(tags, name))
    return {
      match: { field: "name", text: tags.name ?? "", isExact: true },
      part: "named",
      key: "",
    };

  const terms = [...searchTermsOf(records)].sort(([a], [b]) => (a < b ? -1 : 1));
  const wholes = exactKeysOf(search);
  const exact = terms.find(
    ([key, { field }]) =>
      wholes.includes(key) || (field === "address" && wholes.includes(key.replace(/:\d+$/, ""))),
  );
  if (exact) return { match: { isExact: true, ...exact[1] }, part: "exact", key: exact[0] };

  const ids = idsMeantBy(search);
  if (ids.some((prefix) => token.id.startsWith(prefix))) {
    const field = token.minted ? "token" : "path";
    return {
      match: { field, text: token.id, isExact: ids.includes(token.id) },
      part: "rest",
      key: "",
    };
  }
  const prefix = searchKey(search);
  const like = terms.find(([key]) => key.startsWith(prefix));
  return like && { match: { isExact: false, ...like[1] }, part: "rest", key: like[0] };
}
