import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { withStore } from "./with-store.ts";

/** Throws unless a store allows all that an agent does. It leaves nothing behind. */
export function tryStore(location: string, signal: AbortSignal): Promise<void> {
  const name = `.muster-trial-${randomUUID()}`;
  return withStore(location, async (store) => {
    await store.list();
    await store.save(name, Readable.from([Buffer.from(name)]), signal);
    try {
      await text(await store.read(name, signal));
    } finally {
      await store.remove(name);
    }
  });
}
