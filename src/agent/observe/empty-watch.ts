import { setTimeout as sleep } from "node:timers/promises";
import type { Emptiness } from "../../cluster/agents/agent.ts";
import { findAsides } from "../../etcd/data-dir/change/aside.ts";
import { defaultStoreOf } from "../../snapshots/location.ts";
import { type NodeSettings, timingOf } from "../settings/node.ts";
import { withOwnStore } from "../snapshots/own-store.ts";

const firstPatience = 1000;

/** Any snapshot counts, whoever's it is. So does the default folder, which a node with another store may have used before. */
async function readEmptiness({ dataDir, snapshots }: NodeSettings): Promise<Emptiness | undefined> {
  const usual = defaultStoreOf(dataDir);
  const stores = new Set([usual, snapshots?.location ?? usual]);
  for (const location of stores)
    if ((await withOwnStore(location, dataDir, (store) => store.list())).length > 0)
      return undefined;
  return { hasStore: stores.size > 1, hasWipedData: (await findAsides(dataDir)).length > 0 };
}

/** Tells whether a node without data has no snapshot either. A store may hang, so only the first look is waited for. */
export class EmptyWatch {
  /** Nothing if it has a snapshot, or may have one. */
  found: Emptiness | undefined;
  #nextLookAt = 0;

  async look(node: NodeSettings): Promise<void> {
    if (performance.now() < this.#nextLookAt) return;
    const isFirst = this.#nextLookAt === 0;
    this.#nextLookAt = Number.POSITIVE_INFINITY;
    const looking = readEmptiness(node)
      .catch(() => undefined)
      .then((found) => {
        this.found = found;
        this.#nextLookAt = performance.now() + timingOf(node.deadAfter).tick;
      });
    if (isFirst) await Promise.race([looking, sleep(firstPatience, null, { ref: false })]);
  }
}
