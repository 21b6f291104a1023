import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { readConsistentIndex, readDbSize, readDbStanding } from "../../etcd/data-dir/db/db.ts";
import { nameOf, ownedBy } from "../../snapshots/label.ts";
import type { SnapshotStore } from "../../snapshots/snapshot-store.ts";
import { type Keeper, prepareToSave, pruneAfter } from "./tidy.ts";

// A restart waits for it.
const longestCopy = 5000;

/** A db at rest as etcd would send it: its pages, and then their hash. */
async function* asSnapshot(path: string, changedAt: number): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  const end = (await readDbSize(path)) - 1;
  for await (const chunk of createReadStream(path, { end, highWaterMark: 1024 * 1024 })) {
    hash.update(chunk);
    yield chunk;
  }
  if ((await stat(path)).mtimeMs !== changedAt) throw new Error("etcd has been started again");
  yield hash.digest();
}

/**
 * Saves the writes since the newest snapshot from the db of an etcd that has just stopped, which needs
 * no quorum. So a cluster whose data is deleted after a stop loses nothing. Resolves to the name, if it saved one.
 */
export async function savePartingSnapshot(
  store: SnapshotStore,
  keeper: Keeper,
  term: number,
): Promise<string | undefined> {
  const { owner, node } = keeper;
  const path = join(node.dataDir, "member/snap/db");
  const { mtimeMs } = await stat(path);
  const { revision, corruptIds } = await readDbStanding(path);
  // One that is further on is from before the cluster went back to older data.
  const newest = ownedBy(owner, await store.list()).find((each) => each.revision <= revision);
  if (corruptIds.length > 0 || revision <= (newest?.revision ?? 1)) return undefined;
  const name = nameOf({
    ...{ ...owner, revision, term, index: await readConsistentIndex(path) },
    ...{ authVersion: newest?.authVersion ?? 0, at: Date.now(), isAsked: true },
  });
  await prepareToSave(store, keeper);
  await store.save(name, asSnapshot(path, mtimeMs), AbortSignal.timeout(longestCopy));
  await pruneAfter(name, store, keeper);
  return name;
}
