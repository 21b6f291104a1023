import { expire, lifetimeOf } from "./expiry.ts";
import type { Registry } from "./registry.ts";
import { tokenStates } from "./token.ts";

// Small enough that one batch delays a request by milliseconds.
const batchSize = 50;

/** Expires what is due and drops old tombstones. Requests run between its batches. */
export async function sweep(registry: Registry, signal?: AbortSignal): Promise<void> {
  const { now, policy } = registry.moment();
  for (const state of tokenStates) {
    const lifetime = lifetimeOf(state, policy);
    if (lifetime === undefined) continue;
    while (!signal?.aborted) {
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
    }
  }
}
