import type { Registry } from "./registry.ts";

const batchSize = 1000;
const hour = 3_600_000;

/** Reads a watched token again, for its watchers. That counts as use, so no other replica's sweep takes it from them. */
export async function refresh(registry: Registry, name: string): Promise<void> {
  if (registry.watchers.count(name) === 0) return;
  const token = await registry.store.get(name);
  if (token) registry.noteRead(token);
  registry.watchers.notify(name, token);
}

/** Finds the watched tokens that another replica has changed. Hints get lost, so this is what guarantees a wake-up. */
export async function catchUp(registry: Registry): Promise<void> {
  const { store, watchers } = registry;
  const names = watchers.names();
  for (let start = 0; start < names.length; start += batchSize) {
    const batch = names.slice(start, start + batchSize);
    const stored = await store.replicas?.peek(batch);
    const { now, policy } = registry.moment();
    for (const name of batch) {
      const { revision, usedAt = 0 } = stored?.get(name) ?? {};
      // One at a time, which leaves the connections to the nodes that are registering.
      if (
        revision === undefined ||
        revision !== watchers.revisionOf(name) ||
        now - usedAt > Math.min(policy.minAge / 4, hour)
      )
        await refresh(registry, name);
    }
  }
}
