import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Emptiness } from "../../cluster/agents/agent.ts";
import { findAsides } from "../../etcd/data-dir/change/aside.ts";
import { inspectDataDir } from "../../etcd/data-dir/inspect.ts";
import { dirsInUse } from "../../etcd/data-dir/usual.ts";
import { defaultStoreOf } from "../../snapshots/location.ts";
import { type NodeSettings, timingOf } from "../settings/node.ts";
import { withOwnStore } from "../snapshots/own-store.ts";

const firstPatience = 1000;

/** A volume that is mounted one level off, or a mistyped `--data-dir`, leaves the member close by. */
async function hasDataNearby(dataDir: string): Promise<boolean> {
  const pathsIn = async (folder: string): Promise<string[]> =>
    (await readdir(folder).catch(() => [])).map((name) => join(folder, name));
  const parent = dirname(dataDir);
  const paths = [parent, ...(await pathsIn(parent)), ...(await pathsIn(dataDir))];
  const members = paths.filter((path) => existsSync(join(path, "member")));
  const dirs = await Promise.all(members.map((path) => inspectDataDir(path)));
  return dirsInUse(dirs).length + (await findAsides(dataDir)).length > 0;
}

/** Any snapshot counts, whoever's it is. So does the default folder, which a node with another store may have used before. */
async function readEmptiness({ dataDir, snapshots }: NodeSettings): Promise<Emptiness | undefined> {
  const usual = defaultStoreOf(dataDir);
  const stores = new Set([usual, snapshots?.location ?? usual]);
  for (const location of stores)
    if ((await withOwnStore(location, dataDir, (store) => store.list())).length > 0)
      return undefined;
  return { hasStore: stores.size > 1, hasDataNearby: await hasDataNearby(dataDir) };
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
