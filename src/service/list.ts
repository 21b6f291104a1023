import { setImmediate as nextTurn } from "node:timers/promises";
import * as z from "zod";
import { Refusal } from "../discovery/refusal.ts";
import { isFirstSight, type ListFilter, matches, rangesOf } from "../fleet/filter.ts";
import type { Records } from "../fleet/records.ts";
import { isSameName } from "../fleet/tags.ts";
import type { ListPosition, Store } from "../store/store.ts";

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

/** The tokens that may pass a filter, each with the cursor that follows it. Requests run between the batches. */
async function* scan(
  store: Store,
  filter: ListFilter,
  now: number,
  start?: Cursor,
): AsyncGenerator<{ records: Records; cursor: Cursor; isMatch: boolean }> {
  // The tokens of no team have no index of their own.
  const team = isSameName("admin", filter.team) ? undefined : filter.team;
  for (const [place, range] of rangesOf(filter, now).entries()) {
    if (start && place < start.range) continue;
    let after: ListPosition | undefined = start?.range === place ? start : undefined;
    for (let isDone = false; !isDone; ) {
      const hits = await store.find(range, { team, after, limit: batchSize });
      for (const { records, position } of hits) {
        after = position;
        const isMatch =
          matches(records, filter, now) && isFirstSight(records, position.key, filter);
        yield { records, cursor: { range: place, ...position }, isMatch };
      }
      isDone = hits.length < batchSize;
      if (!isDone) await nextTurn();
    }
  }
}

/** A page of tokens. Each is a range of an index, so the last page is as quick as the first. */
export async function listTokens(store: Store, query: ListQuery, now: number): Promise<Page> {
  const deadline = performance.now() + longestScan;
  const tokens: Records[] = [];
  let last = query.cursor === undefined ? undefined : decodeCursor(query.cursor);
  for await (const { records, cursor, isMatch } of scan(store, query, now, last)) {
    if (last && isMatch && tokens.length === query.limit)
      return { tokens, next: encodeCursor(last) };
    if (isMatch) tokens.push(records);
    last = cursor;
    if (performance.now() > deadline) return { tokens, next: encodeCursor(last) };
  }
  return { tokens, next: null };
}

/** Every cluster that has had agents, once, although its health may change meanwhile. */
export async function* clustersWithAgents(
  store: Store,
  now: number,
  team: string | undefined,
): AsyncGenerator<Records> {
  const seen = new Set<string>();
  for await (const { records, isMatch } of scan(store, { hasAgents: true, team }, now)) {
    if (!isMatch || seen.has(records.token.id)) continue;
    seen.add(records.token.id);
    yield records;
  }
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
