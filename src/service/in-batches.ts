import { setTimeout as sleep } from "node:timers/promises";

// Small enough that one batch delays a request by milliseconds.
const batchSize = 25;

/** Works on the tokens that `find` gives, until it gives no more. After each batch it rests for a multiple of its time. */
export async function inBatches(
  find: (limit: number) => Promise<string[]>,
  work: (id: string) => Promise<unknown>,
  { restFactor, signal }: { restFactor: number; signal: AbortSignal | undefined },
): Promise<void> {
  while (!signal?.aborted) {
    const start = performance.now();
    const ids = await find(batchSize);
    await Promise.all(ids.map(work));
    if (ids.length < batchSize) return;
    await sleep(Math.min((performance.now() - start) * restFactor, 250));
  }
}
