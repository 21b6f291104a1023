import { status } from "@grpc/grpc-js";
import pRetry from "p-retry";
import type { ServiceName } from "../grpc.ts";
import { idFromDecimal } from "../ids.ts";
import {
  bytesOf,
  type Key,
  type KeyEvent,
  type KeyState,
  keyOf,
  leaseOf,
  rangeOf,
} from "../keys.ts";
import { type Access, withTimeout } from "./access.ts";
import { Connection } from "./connection.ts";
import { isCompacted } from "./failure.ts";
import { pagesOf } from "./pages.ts";
import { type ReplayRange, replay } from "./replay.ts";

/** A put, or without a value a deletion, which holds only while the key has this revision. That of a missing key is 0. */
export interface GuardedWrite {
  key: Key;
  modRevision: number;
  value: Buffer | undefined;
  lease: string | undefined;
}

interface RangeAnswer {
  header: { revision: string };
  kvs: { key: Buffer; value: Buffer; modRevision: string; lease: string }[];
  more: boolean;
  count: string;
}

const mebibyte = 1024 * 1024;
const firstPageKeys = 16;
// Above etcd's own time-out for a write, so that its answer comes first.
const shortestTimeout = 10_000;
const patience = 60_000;

/** An election, a member that has gone, a busy one, or a login that has run out. */
function mayPass(error: Error): boolean {
  const { code } = (error.cause ?? {}) as { code?: status };
  const passing = [status.UNAVAILABLE, status.DEADLINE_EXCEEDED, status.CANCELLED, status.INTERNAL];
  return (
    passing.some((each) => each === code) ||
    /deadline exceeded|timed out|too many requests|invalid auth token|auth store is old|been shut down/.test(
      error.message,
    )
  );
}

const stateOf = ({ key, value, modRevision, lease }: RangeAnswer["kvs"][number]): KeyState => ({
  key: keyOf(key),
  value,
  modRevision: Number(modRevision),
  lease: leaseOf(lease),
});

/** The keys of one cluster, through whichever of its voters works. Every call is safe to repeat. */
export class KeyClient {
  readonly #urls: readonly string[];
  readonly #clusterId: string;
  readonly #access: Access;
  #turn = 0;
  #open: { connection: Connection; checked: Promise<void> } | undefined;

  constructor(urls: readonly string[], clusterId: string, access: Access) {
    this.#urls = urls;
    this.#clusterId = clusterId;
    this.#access = withTimeout(access, Math.max(access.timeout, shortestTimeout));
  }

  /** The next call connects anew, and so checks the cluster id again. */
  close(): void {
    this.#open?.connection.close();
    this.#open = undefined;
  }

  /** The cluster's revision. The prefix only has to be readable. */
  async revision(prefix: Key): Promise<number> {
    return Number(
      (await this.#range({ key: rangeOf(prefix).key, countOnly: true })).header.revision,
    );
  }

  /** The first revision that is not compacted. */
  async oldestRevision(prefix: Key): Promise<number> {
    let [gone, held] = [0, await this.revision(prefix)];
    while (held - gone > 1) {
      const revision = Math.floor((gone + held) / 2);
      try {
        await this.#range({ key: rangeOf(prefix).key, countOnly: true, revision });
        held = revision;
      } catch (error) {
        if (!isCompacted(error)) throw error;
        gone = revision;
      }
    }
    return held;
  }

  async read(key: Key): Promise<KeyState | undefined> {
    return (await this.#range({ key: bytesOf(key) })).kvs.map(stateOf)[0];
  }

  /** The keys with a prefix at a revision. Without one, each is as its page found it, which no compaction can disturb. */
  async *readPrefix(prefix: Key, revision = 0): AsyncGenerator<KeyState> {
    const first = { ...rangeOf(prefix), limit: firstPageKeys };
    for await (const page of pagesOf(first, (request) => this.#range({ ...request, revision })))
      yield* page.kvs.map(stateOf);
  }

  /** What happened under a prefix in these revisions. Nothing if that takes until `signal`. */
  async readEvents(range: ReplayRange, signal: AbortSignal): Promise<KeyEvent[] | undefined> {
    const countAt = async (revision: number): Promise<number> =>
      Number((await this.#range({ ...rangeOf(range.prefix), countOnly: true, revision })).count);
    const growth = (await countAt(range.last)) - (await countAt(range.first - 1));
    return this.#use((connection) => replay(connection, range, growth, signal));
  }

  async isLeaseAlive(id: string): Promise<boolean> {
    const { TTL } = await this.#call<{ TTL: string }>("Lease", "LeaseTimeToLive", { ID: id });
    return Number(TTL) >= 0;
  }

  /** Throws unless the user may write the whole prefix. etcd checks both branches, and without a condition never takes the second. */
  async checkMayWrite(prefix: Key): Promise<void> {
    await this.#call("KV", "Txn", { failure: [{ requestDeleteRange: rangeOf(prefix) }] });
  }

  /** Makes all these writes, or none if any key has another revision. */
  async write(writes: readonly GuardedWrite[]): Promise<boolean> {
    const compare = writes.map(({ key, modRevision }) => ({
      key: bytesOf(key),
      target: 2,
      modRevision,
    }));
    const success = writes.map(({ key, value, lease }) =>
      value
        ? { requestPut: { key: bytesOf(key), value, lease } }
        : { requestDeleteRange: { key: bytesOf(key) } },
    );
    return (await this.#call<{ succeeded: boolean }>("KV", "Txn", { compare, success })).succeeded;
  }

  #range(request: object): Promise<RangeAnswer> {
    return this.#call("KV", "Range", request);
  }

  #call<Answer>(service: ServiceName, method: string, request: object): Promise<Answer> {
    return this.#use((connection) => connection.call(service, method, request));
  }

  #use<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    const attempt = async (): Promise<Result> => {
      this.#open ??= this.#connect();
      const open = this.#open;
      try {
        await open.checked;
        return await work(open.connection);
      } catch (error) {
        if (mayPass(error as Error) && this.#open === open) {
          this.close();
          this.#turn++;
        }
        throw error;
      }
    };
    return pRetry(attempt, {
      retries: Number.POSITIVE_INFINITY,
      maxRetryTime: patience,
      minTimeout: 200,
      factor: 1,
      shouldRetry: ({ error }) => mayPass(error),
    });
  }

  #connect(): { connection: Connection; checked: Promise<void> } {
    const url = this.#urls[this.#turn % this.#urls.length] ?? "";
    const options = { "grpc.max_receive_message_length": 64 * mebibyte };
    const connection = new Connection(url, this.#access, options);
    const checked = connection
      .call<{ header: { clusterId: string } }>("Maintenance", "Status")
      .then(({ header }) => {
        if (idFromDecimal(header.clusterId) !== this.#clusterId)
          throw new Error(`${url} is no longer in cluster ${this.#clusterId}`);
      });
    return { connection, checked };
  }
}
