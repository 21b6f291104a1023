import { setTimeout as sleep } from "node:timers/promises";
import { expire, lifetimeOf } from "./expiry.ts";
import type { Registry } from "./registry.ts";
import { tokenStates } from "./token.ts";

// Small enough that one batch delays a request by milliseconds.
const batchSize = 25;
// A sweep is in no hurry, so it rests for this many times as long as it worked.
const restFactor = 4;

/** Expires what is due and drops old tombstones. Requests run between its batches. */
export async function sweep(registry: Registry, signal?: AbortSignal): Promise<void> {
  const { now, policy } = registry.moment();
  for (const state of tokenStates) {
    const lifetime = lifetimeOf(state, policy);
    if (lifetime === undefined) continue;
    while (!signal?.aborted) {
      const start = performance.now();
      const names = await registry.store.findIdle(state, now - lifetime, batchSize);
      await Promise.all(
        names.map((name) =>
          registry.apply(name, (token, moment) =>
            token
              ? expire(token, registry.watchers.count(name) > 0, moment)
              : { result: undefined },
          ),
        ),
      );
      if (names.length < batchSize) break;
      await sleep(Math.min((performance.now() - start) * restFactor, 250));
    }
  }
}
