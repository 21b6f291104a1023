import type { Access } from "../etcd/live/access.ts";
import { basicLogin, type RequestOptions } from "../etcd/live/request.ts";
import type { Progress } from "./found.ts";

// The old server still has booting nodes to serve.
const readsAtOnce = 8;

/** For one of many reads from a v2 server. The password is etcd's, so no other kind of server gets it. */
export function readOptionsFor(url: string, { user }: Access): RequestOptions {
  const headers = user && url.includes("/v2/keys/") ? basicLogin(user.name, user.password) : {};
  return { keepAlive: true, headers };
}

/** Reads every token, a few at a time, and gives the results in their order. A failure ends the reading. */
export async function readEach<Item, Result>(
  items: readonly Item[],
  read: (item: Item) => Promise<Result>,
  progress: Progress,
): Promise<Result[]> {
  const results: Result[] = [];
  const queue = [...items.entries()].reverse();
  let count = 0;
  const work = async (): Promise<void> => {
    for (let next = queue.pop(); next; next = queue.pop()) {
      results[next[0]] = await read(next[1]);
      progress("tokens read", ++count, items.length);
    }
  };
  try {
    await Promise.all(Array.from({ length: readsAtOnce }, work));
  } finally {
    queue.length = 0;
  }
  return results;
}
