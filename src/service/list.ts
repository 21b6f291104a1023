import * as z from "zod";
import { weightOf } from "../discovery/bounds.ts";
import { Refusal } from "../discovery/refusal.ts";
import { isListedAt, type ListFilter, stretchesOf } from "../fleet/filter.ts";
import type { Records } from "../fleet/records.ts";
import { isSameName } from "../fleet/tags.ts";
import { batchesOf } from "../store/finders.ts";
import type { Store } from "../store/store.ts";

/** Which tokens to list. */
export interface ListQuery extends ListFilter {
  cursor?: string | undefined;
  limit: number;
}

/** One page, and the cursor of the next. */
export interface Page {
  tokens: Records[];
  next: string | null;
}

const plainText = z.string().regex(/^\P{Cc}*$/u);
const cursorSchema = z.object({
  range: z.int().nonnegative(),
  key: plainText,
  at: z.int(),
  id: plainText,
});
type Cursor = z.infer<typeof cursorSchema>;

const batchSize = 100;
// Filters that few tokens pass together end a page early, and do not hold up the service.
const longestScan = 2000;
/** A page ends with the token that takes it past this, as stored. */
const pageBytes = 4 * 1024 * 1024;

// Two, so that one slow search holds up no other list.
const readers = { free: 2, waiting: [] as (() => void)[] };

/** However many pages are asked for at once, few are in memory. */
async function asReader(read: () => Promise<Page>): Promise<Page> {
  if (readers.free-- <= 0) await new Promise<void>((resolve) => readers.waiting.push(resolve));
  try {
    return await read();
  } finally {
    readers.free++;
    readers.waiting.shift()?.();
  }
}

function encodeCursor(cursor: Cursor): string {
  return Buffer.from(JSON.stringify(cursor)).toString("base64url");
}

function decodeCursor(text: string): Cursor {
  try {
    return cursorSchema.parse(JSON.parse(Buffer.from(text, "base64url").toString()));
  } catch {
    throw new Refusal("invalid-request", "cursor: give the `next` of the page before, as it was");
  }
}

/** The tokens that may pass a filter, each with the cursor that follows it. */
async function* scan(
  store: Store,
  filter: ListFilter,
  now: number,
  start?: Cursor,
): AsyncGenerator<{ records: Records; cursor: Cursor; isMatch: boolean; bytes: number }> {
  // The tokens of no team have no index of their own.
  const team = isSameName("admin", filter.team) ? undefined : filter.team;
  for (const [place, { range, part }] of stretchesOf(filter, now).entries()) {
    if (start && place < start.range) continue;
    const after = start?.range === place ? start : undefined;
    for await (const hits of batchesOf(store, range, { team, after, limit: batchSize }))
      for (const { records, position, bytes } of hits) {
        const isMatch = isListedAt(records, { part, key: position.key }, filter, now);
        yield { records, cursor: { range: place, ...position }, isMatch, bytes };
      }
  }
}

/** A page of tokens. Each is a range of an index, so the last page is as quick as the first. */
export function listTokens(store: Store, query: ListQuery, now: number): Promise<Page> {
  return asReader(async () => {
    const deadline = performance.now() + longestScan;
    const tokens: Records[] = [];
    let room = pageBytes;
    let last = query.cursor === undefined ? undefined : decodeCursor(query.cursor);
    for await (const { records, cursor, isMatch, bytes } of scan(store, query, now, last)) {
      if (last && isMatch && tokens.length === query.limit)
        return { tokens, next: encodeCursor(last) };
      if (isMatch) {
        tokens.push(records);
        // Each member is shown with its token's labels.
        room -= bytes + (records.cluster.roster?.members.length ?? 0) * weightOf(records.tags);
      }
      last = cursor;
      if (room < 0 || performance.now() > deadline) return { tokens, next: encodeCursor(last) };
    }
    return { tokens, next: null };
  });
}

/**
 * Every monitored cluster that has had agents, or with `all` every one, once, although its health may change meanwhile. It gives what
 * `digest` makes of each page, and holds no token while its caller waits.
 */
export async function* clustersWithAgents<Digest>(
  store: Store,
  now: number,
  team: string | undefined,
  digest: (page: Records[]) => Digest | Promise<Digest>,
  which: "monitored" | "all" = "monitored",
): AsyncGenerator<Digest> {
  const seen = new Set<string>();
  const query: ListQuery = {
    hasAgents: true,
    monitored: which === "monitored",
    team,
    limit: Number.POSITIVE_INFINITY,
  };
  const digestNext = async (): Promise<Digest> => {
    const { tokens, next } = await listTokens(store, query, now);
    query.cursor = next ?? undefined;
    return digest(tokens.filter(({ token }) => !seen.has(token.id) && seen.add(token.id)));
  };
  do yield digestNext();
  while (query.cursor !== undefined);
}

/** The token of a read URL. */
export async function findByReadId(store: Store, readId: string): Promise<Records> {
  const [hit] = /^[0-9a-f]{32}$/.test(readId)
    ? await store.find({ by: "readId", readId }, { limit: 1 })
    : [];
  if (hit) return hit.records;
  throw new Refusal(
    "token-not-found",
    "no such read URL: it may have been replaced. The token's `readUrl` is the current one",
  );
}

/** The token that has a name now, among one team's or with no team the admin's. */
export async function findByName(
  store: Store,
  name: string,
  team: string | undefined,
): Promise<Records | undefined> {
  return (await store.find({ by: "name", name }, { team: team ?? "", limit: 1 }))[0]?.records;
}
