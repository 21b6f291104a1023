import type { Registry } from "./registry.ts";

const batchSize = 1000;
const hour = 3_600_000;

/** Reads a watched token again, for its watchers. That counts as use, so no other replica's sweep takes it from them. */
export async function refresh(registry: Registry, id: string): Promise<void> {
  if (registry.watchers.count(id) === 0) return;
  const token = (await registry.store.get(id))?.token;
  if (token) registry.noteRead(token);
  registry.watchers.notify(id, token);
}

/** Finds the watched tokens that another replica has changed. Hints get lost, so this is what guarantees a wake-up. */
export async function catchUp(registry: Registry): Promise<void> {
  const { store, watchers } = registry;
  const ids = watchers.ids();
  for (let start = 0; start < ids.length; start += batchSize) {
    const batch = ids.slice(start, start + batchSize);
    const stored = await store.replicas?.peek(batch);
    const { now, policy } = registry.moment();
    for (const id of batch) {
      const { revision, usedAt = 0 } = stored?.get(id) ?? {};
      // One at a time, which leaves the connections to the nodes that are registering.
      if (
        revision === undefined ||
        revision !== watchers.revisionOf(id) ||
        now - usedAt > Math.min(policy.minAge / 4, hour)
      )
        await refresh(registry, id);
    }
  }
}
