import { setImmediate as nextTurn } from "node:timers/promises";
import * as z from "zod";
import { Refusal } from "../discovery/refusal.ts";
import type { Token } from "../discovery/token.ts";
import type { Store } from "../store/store.ts";
import { type ListFilter, matches, sourcesOf } from "./list-sources.ts";

/** Which tokens to list. */
export interface ListQuery extends ListFilter {
  cursor?: string | undefined;
  limit: number;
}

/** One page, and the cursor of the next. */
export interface Page {
  tokens: Token[];
  next: string | null;
}

const plainText = z.string().regex(/^\P{Cc}*$/u);
const cursorSchema = z.object({
  source: z.int().nonnegative(),
  term: plainText,
  changedAt: z.int(),
  name: plainText,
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
export async function* scan(
  store: Store,
  filter: ListFilter,
  now: number,
  start?: Cursor,
): AsyncGenerator<{ token: Token; cursor: Cursor; isMatch: boolean }> {
  for (const [source, { read, isFirstSight }] of sourcesOf(store, filter, now).entries()) {
    if (start && source < start.source) continue;
    let cursor = start?.source === source ? start : undefined;
    for (let isDone = false; !isDone; ) {
      const hits = await read(cursor, batchSize);
      for (const { term, token } of hits) {
        cursor = { source, term, changedAt: token.changedAt, name: token.name };
        yield {
          token,
          cursor,
          isMatch: matches(token, filter, now) && (isFirstSight?.(token, term) ?? true),
        };
      }
      isDone = hits.length < batchSize;
      if (!isDone) await nextTurn();
    }
  }
}

/** A page of tokens. Each is a range of an index, so the last page is as quick as the first. */
export async function listTokens(store: Store, query: ListQuery, now: number): Promise<Page> {
  const deadline = performance.now() + longestScan;
  const tokens: Token[] = [];
  let last = query.cursor === undefined ? undefined : decodeCursor(query.cursor);
  for await (const { token, cursor, isMatch } of scan(store, query, now, last)) {
    if (last && isMatch && tokens.length === query.limit)
      return { tokens, next: encodeCursor(last) };
    if (isMatch) tokens.push(token);
    last = cursor;
    if (performance.now() > deadline) return { tokens, next: encodeCursor(last) };
  }
  return { tokens, next: null };
}
