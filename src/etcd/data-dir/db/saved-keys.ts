import { fstatSync, readSync } from "node:fs";
import { type Key, type KeyState, keyOf, leaseOf } from "../../keys.ts";
import { Message, safeNumber } from "../protobuf.ts";
import { BoltTree, type Item, type ReadBytes, readMeta, type Span } from "./bolt.ts";

const windowBytes = 16 * 1024;
// A revision is 8 bytes, an underscore and 8 more. One more byte marks a deletion.
const revisionBytes = 17;

/** Reads through a window, as a walk takes many small pieces of each page. */
function readerOf(descriptor: number): ReadBytes {
  let [start, window] = [0, Buffer.alloc(0)];
  return (offset, length) => {
    if (offset < start || offset + length > start + window.length) {
      const bytes = Buffer.allocUnsafe(Math.max(length, windowBytes));
      window = bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, offset));
      start = offset;
      if (window.length < length) throw new Error("is cut short");
    }
    return window.subarray(offset - start, offset - start + length);
  };
}

/** The keys in an open snapshot, with the history that etcd had when it was taken. It checks no hash. */
export class SavedKeys {
  /** The first revision that it can tell. */
  readonly oldest: number;
  readonly revision: number;
  /** Its cluster's members, with those that were removed. */
  readonly memberIds: string[];
  readonly #read: ReadBytes;

  constructor(descriptor: number) {
    this.#read = readerOf(descriptor);
    const { pageCount, pageSize } = readMeta(this.#read);
    if (fstatSync(descriptor).size < pageCount * pageSize) throw new Error("is cut short");
    const compactions = [...this.#itemsIn("meta")]
      .filter(({ key }) => /^(scheduled|finished)CompactRev$/.test(this.#load(key).toString()))
      .map(({ value }) => this.#revisionAt(value));
    const last = [...this.#itemsIn("key", true)].at(-1);
    this.oldest = Math.max(1, ...compactions);
    this.revision = Math.max(this.oldest, last ? this.#revisionAt(last.key) : 1);
    this.memberIds = [...this.#itemsIn("members"), ...this.#itemsIn("members_removed")].map(
      ({ key }) => this.#load(key).toString(),
    );
  }

  /** The keys with a prefix, as they were at a revision that it holds. */
  *read(prefix: Key, revision: number): Generator<KeyState> {
    const latest = new Map<Key, Span>();
    for (const item of this.#itemsIn("key")) {
      if (this.#revisionAt(item.key) > revision) break;
      const key = keyOf(new Message(this.#load(item.value)).bytes(1));
      // A restore that raises the revision leaves an entry without a key.
      if (key === "" || !key.startsWith(prefix)) continue;
      if (item.key.end - item.key.start > revisionBytes) latest.delete(key);
      else latest.set(key, item.value);
    }
    for (const [key, span] of latest) {
      const stored = new Message(this.#load(span));
      const lease = leaseOf(String(BigInt.asIntN(64, stored.bigint(6))));
      yield { key, value: stored.bytes(5), modRevision: stored.number(3), lease };
    }
  }

  #itemsIn(name: string, isLastOnly = false): Iterable<Item> {
    const tree = new BoltTree(this.#read, readMeta(this.#read), Number.POSITIVE_INFINITY);
    const bucket = tree.namedBuckets().get(name);
    return bucket ? tree.itemsOf(bucket, isLastOnly) : [];
  }

  #load({ start, end }: Span): Buffer {
    return this.#read(start, end - start);
  }

  #revisionAt(span: Span): number {
    return safeNumber(this.#load(span).readBigUInt64BE());
  }
}
