import { createHash } from "node:crypto";
import { hashBytes } from "../etcd/data-dir/db/db.ts";
import type { Access } from "../etcd/live/access.ts";
import { EtcdClient } from "../etcd/live/client.ts";
import { describeFailure, isDenied } from "../etcd/live/failure.ts";
import { nameOf, type Progress, type SnapshotOwner, type StoredSnapshot } from "./label.ts";
import { longestStall, type SnapshotStore } from "./snapshot-store.ts";

/** The member to take a snapshot from. */
export interface SnapshotSource {
  url: string;
  access: Access;
  owner: SnapshotOwner;
}

/** A snapshot has failed, and its store is not the cause. */
export class SourceFailure extends Error {
  constructor(url: string, cause: unknown) {
    const advice = isDenied(cause)
      ? ". A snapshot needs a user with the root role: give --user, or ETCDCTL_USER"
      : "";
    super(`etcd at ${url} gives no snapshot: ${describeFailure(cause)}${advice}`, { cause });
  }
}

/** A snapshot's bytes are not those that etcd has hashed. */
export class HashMismatch extends Error {}

/** Passes a snapshot on, and throws before its end unless it matches the hash that etcd sends last. */
export async function* withHashCheck(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  let last: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    if (chunk.length < hashBytes) {
      last = Buffer.concat([last, chunk]);
      continue;
    }
    hash.update(last);
    if (last.length > 0) yield last;
    last = chunk;
  }
  if (!hash.update(last.subarray(0, -hashBytes)).digest().equals(last.subarray(-hashBytes)))
    throw new HashMismatch("the snapshot does not match etcd's hash");
  yield last;
}

/** How far a member has come, once it has all that its cluster has committed. */
export function readProgress({ url, access, owner }: SnapshotSource): Promise<Progress> {
  return EtcdClient.use(url, { ...access, timeout: longestStall }, async (client) => {
    await client.catchUp();
    const { clusterId, memberId, version, revision, raftTerm, appliedIndex, alarms } =
      await client.status();
    if (clusterId !== owner.clusterId) throw new Error(`it is in cluster ${clusterId}`);
    if (alarms.some((alarm) => alarm.kind === "CORRUPT" && alarm.memberId === memberId))
      throw new Error("a CORRUPT alarm names it");
    const authVersion = await client.authVersion(version);
    return { revision, term: raftTerm, index: appliedIndex, authVersion };
  }).catch((cause: unknown) => {
    throw new SourceFailure(url, cause);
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
  const stall = new Error(`nothing has moved for ${longestStall / 1000} s`);
  const timer = setTimeout(() => ended.abort(stall), longestStall);
  signal?.addEventListener("abort", () => ended.abort(), { signal: ended.signal });
  let size = 0;
  let hasEtcdFailed = false;
  let isEtcdAwaited = false;
  async function* counted(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    try {
      isEtcdAwaited = true;
      for await (const chunk of chunks) {
        timer.refresh();
        size += chunk.length;
        isEtcdAwaited = false;
        yield chunk;
        isEtcdAwaited = true;
      }
    } catch (error) {
      // A store that fails may throw its own error into the `yield`.
      hasEtcdFailed = isEtcdAwaited;
      throw error;
    }
    // Syncing a large file takes its time, and holds nothing of etcd's.
    clearTimeout(timer);
  }
  try {
    await EtcdClient.use(source.url, source.access, (client) => {
      const bytes = counted(withHashCheck(client.streamSnapshot(ended.signal)));
      return store.save(name, bytes, ended.signal);
    });
    return { name, size, modifiedAt: at };
  } catch (error) {
    const hasStalled = ended.signal.reason === stall;
    const cause = hasStalled ? stall : error;
    const isEtcdAtFault = hasEtcdFailed || (hasStalled && isEtcdAwaited);
    throw isEtcdAtFault ? new SourceFailure(source.url, cause) : cause;
  } finally {
    clearTimeout(timer);
    ended.abort();
  }
}
