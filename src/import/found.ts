import { spellingsAt } from "../discovery/entries/spellings.ts";
import { idAtPath, type OldToken, seedsPerToken } from "../discovery/import/old-token.ts";
import { limits } from "../discovery/limits.ts";
import { traceSeed } from "../discovery/members.ts";

/** Why a token is not offered to the service. */
export interface Obstacle {
  code: "not-found" | "unreadable" | "invalid" | "ambiguous";
  detail: string;
}

/** A token at an old server, or why it cannot be had. `from` is its URL there, or its v3 token. */
export type Found = { from: string; path: string } & ({ token: OldToken } | Obstacle);

/** A token as a reader has it. A directory has no value. */
export interface RawToken extends Omit<OldToken, "seeds" | "entries"> {
  entries: { key: string; value: string | undefined; index: number }[];
}

/** Told how much of some work is done. */
export type Progress = (what: string, done: number, total?: number) => void;

/** A path as it stands in a URL. */
export function escapePath(path: string): string {
  return path.split("/").map(encodeURIComponent).join("/");
}

function* spellingsOf(path: string, baseUrls: readonly string[]): Generator<string> {
  for (const baseUrl of baseUrls.length > 0 ? baseUrls : [undefined])
    yield* spellingsAt({ baseUrl, hosts: [], path: escapePath(path) }, idAtPath(path));
}

/** Adds the URLs that a token's member ids were hashed from. It tries the likely ones, then every spelling at `baseUrls`. */
export function withSeeds(
  from: string,
  raw: RawToken,
  likely: readonly string[],
  baseUrls: readonly string[],
): Found {
  const { path } = raw;
  const directory = raw.entries.find(({ value }) => value === undefined);
  if (directory) {
    const detail = `it holds the directory ${JSON.stringify(directory.key)}, and a token holds none`;
    return { from, path, code: "invalid", detail };
  }
  const entries = raw.entries.map(({ key, value = "", index }) => ({ key, value, index }));
  const seeds = new Set<string>();
  // Tracing hashes a value many times, and the service takes no token that is past these limits.
  const fitting = entries
    .slice(0, limits.entriesPerToken)
    .filter(({ value }) => value.length <= limits.valueBytes);
  for (const entry of [...(raw.founding?.founders ?? []), ...fitting]) {
    const seed =
      traceSeed(entry, [...seeds, ...likely]) ?? traceSeed(entry, spellingsOf(path, baseUrls));
    if (seed !== undefined && seeds.size < seedsPerToken) seeds.add(seed);
  }
  return { from, path, token: { ...raw, entries, seeds: [...seeds] } };
}

/** One token for each name. Where sources disagree on one, none of them is taken. */
export function withoutRepeats(all: readonly Found[]): Found[] {
  const contentOf = (found: Found): string =>
    "token" in found ? JSON.stringify([found.token.size, found.token.entries]) : found.code;
  const byName = new Map<string, Found[]>();
  for (const found of all) {
    const name = idAtPath(found.path);
    byName.set(name, [...(byName.get(name) ?? []), found]);
  }
  return [...byName.values()].flatMap((namesakes): Found[] => {
    if (namesakes.length === 1 || new Set(namesakes.map(contentOf)).size === 1)
      return namesakes.slice(0, 1);
    const detail = "two sources differ on the token of this name: import the right one by its URL";
    return namesakes.map((found) =>
      "token" in found ? { from: found.from, path: found.path, code: "ambiguous", detail } : found,
    );
  });
}
