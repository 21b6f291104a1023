import { createHash } from "node:crypto";
import { hashBytes } from "../etcd/data-dir/db/db.ts";
import type { Access } from "../etcd/live/access.ts";
import { EtcdClient } from "../etcd/live/client.ts";
import { nameOf, type Progress, type SnapshotOwner, type StoredSnapshot } from "./label.ts";
import { longestStall, type SnapshotStore } from "./snapshot-store.ts";

/** The member to take a snapshot from. */
export interface SnapshotSource {
  url: string;
  access: Access;
  owner: SnapshotOwner;
}

/** Passes a snapshot on, and throws before its end unless it matches the hash that etcd sends last. */
export async function* withHashCheck(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  let last: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    hash.update(last);
    if (last.length > 0) yield last;
    last = chunk;
  }
  if (!hash.update(last.subarray(0, -hashBytes)).digest().equals(last.subarray(-hashBytes)))
    throw new Error("the snapshot does not match etcd's hash");
  yield last;
}

/** How far a member has come, once it has all that its cluster has committed. */
export function readProgress({ url, access, owner }: SnapshotSource): Promise<Progress> {
  return EtcdClient.use(url, { ...access, timeout: longestStall }, async (client) => {
    await client.catchUp();
    const { clusterId, memberId, version, revision, raftTerm, appliedIndex, alarms } =
      await client.status();
    if (clusterId !== owner.clusterId) throw new Error(`${url} is in cluster ${clusterId}`);
    if (alarms.some((alarm) => alarm.kind === "CORRUPT" && alarm.memberId === memberId))
      throw new Error(`etcd calls the member at ${url} corrupt`);
    const authVersion = await client.authVersion(version);
    return { revision, term: raftTerm, index: appliedIndex, authVersion };
  });
}

/** Streams a snapshot from a member into a store. */
export async function saveSnapshot(
  source: SnapshotSource,
  store: SnapshotStore,
  { isAsked, signal }: { isAsked: boolean; signal?: AbortSignal },
): Promise<StoredSnapshot> {
  const at = Date.now();
  const name = nameOf({ ...source.owner, ...(await readProgress(source)), at, isAsked });
  const ended = new AbortController();
  const stall = new Error(`nothing was stored for ${longestStall / 1000} s`);
  const timer = setTimeout(() => ended.abort(stall), longestStall);
  signal?.addEventListener("abort", () => ended.abort(), { signal: ended.signal });
  let size = 0;
  async function* counted(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      timer.refresh();
      size += chunk.length;
      yield chunk;
    }
    // Syncing a large file takes its time, and holds nothing of etcd's.
    clearTimeout(timer);
  }
  try {
    await EtcdClient.use(source.url, source.access, (client) =>
      store.save(name, counted(withHashCheck(client.streamSnapshot(ended.signal))), ended.signal),
    );
    return { name, size, modifiedAt: at };
  } catch (error) {
    throw ended.signal.reason === stall ? stall : error;
  } finally {
    clearTimeout(timer);
    ended.abort();
  }
}
