import { join } from "node:path";
import { inspectDataDir } from "../inspect.ts";
import { loadSnapshot, replaceRestoredSnapshot, snapshotName } from "../snap/writer.ts";

/**
 * Gives a dir that was just restored the v2 keys, users and roles of another, which a db does not
 * hold. The other's newest `.snap` file must have all of its log up to `lastIndex`.
 */
export async function carryV2Keys(from: string, lastIndex: number, to: string): Promise<void> {
  const { snapshot } = await inspectDataDir(from);
  if (!snapshot || snapshot.index < lastIndex)
    throw new Error("etcd did not save the v2 keys of the copy that it replayed");
  if (!snapshot.hasV2Keys) return;
  const old = await loadSnapshot(join(from, "member/snap", snapshotName(snapshot)));
  await replaceRestoredSnapshot(join(to, "member/snap"), (restored) => {
    const store = JSON.parse(old.store.toString());
    // The folder `0` holds the members.
    store.Root.Children[0] = JSON.parse(restored.store.toString()).Root.Children[0];
    return { ...restored, store: Buffer.from(JSON.stringify(store)) };
  });
}
