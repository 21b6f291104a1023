import { describeFailure } from "../etcd/live/failure.ts";
import { DirectoryStore } from "./directory-store.ts";
import { bucketOf } from "./location.ts";
import { SourceFailure } from "./save.ts";
import type { SnapshotStore } from "./snapshot-store.ts";

/** The store at a location. The S3 library loads only for a bucket. */
async function openStore(location: string): Promise<SnapshotStore> {
  const place = bucketOf(location);
  if (!place) return new DirectoryStore(location);
  const { BucketStore } = await import("./bucket-store.ts");
  return new BucketStore(place.bucket, place.prefix);
}

/** Runs work on a store. A failure names the store, unless it is etcd's. */
export async function withStore<Result>(
  location: string,
  work: (store: SnapshotStore) => Promise<Result>,
): Promise<Result> {
  const store = await openStore(location);
  try {
    return await work(store);
  } catch (cause) {
    if (cause instanceof SourceFailure) throw cause;
    throw new Error(`${location}: ${describeFailure(cause)}`, { cause });
  } finally {
    store.close();
  }
}
