import type { ServerResponse } from "node:http";
import { LRUCache } from "lru-cache";
import { limits } from "../discovery/limits.ts";
import { Refusal } from "../discovery/refusal.ts";

// What the process holds for clients that send much or read slowly.

const mostUnread = 32 * 1024 * 1024;
const mostInBodies = 16 * 1024 * 1024;

const unread = new LRUCache<ServerResponse, true>({
  maxSize: mostUnread,
  dispose: (_, response, reason) => reason === "evict" && response.destroy(),
});
let heldBodyBytes = 0;

/** Notes what a client has still to read. When all of those are too much, the longest waiting is cut off. */
export function noteUnread(response: ServerResponse, bytes: number): void {
  if (bytes === 0 || response.destroyed) return;
  if (!unread.delete(response)) response.once("close", () => unread.delete(response));
  unread.set(response, true, { size: Math.min(bytes, mostUnread / 2) });
}

/** An answer of any length, which is made no faster than it is read. It rejects if the first part fails, while an error can still be sent. */
export async function bodyOf(
  response: ServerResponse,
  parts: AsyncGenerator<string>,
): Promise<AsyncGenerator<Buffer>> {
  let part = await parts.next();
  return (async function* () {
    for (; !part.done; part = await parts.next()) {
      noteUnread(response, part.value.length);
      yield Buffer.from(part.value);
    }
  })();
}

/** Serves a request that holds its body meanwhile, unless too many large ones do. */
export async function holdingBody<Value>(
  bytes: number,
  serve: () => Promise<Value>,
): Promise<Value> {
  if (bytes <= limits.bodyBytes) return serve();
  if (heldBodyBytes + bytes > mostInBodies)
    throw new Refusal("unavailable", "too many large requests wait: try again shortly");
  heldBodyBytes += bytes;
  return serve().finally(() => {
    heldBodyBytes -= bytes;
  });
}
