import { createHash } from "node:crypto";
import { fstatSync, readSync } from "node:fs";
import { open } from "node:fs/promises";
import { Fault } from "../faults.ts";
import { type FileWindow, withFile } from "../files.ts";
import { safeNumber } from "../protobuf.ts";
import type { DbReport } from "../report.ts";
import { reread } from "../reread.ts";
import { BoltTree, type Item, type ReadBytes, readMeta } from "./bolt.ts";
import {
  type DbContents,
  type DbStanding,
  type Logins,
  readBuckets,
  readLogins,
  readStanding,
} from "./buckets.ts";

/** The size of the SHA-256 that ends a saved snapshot. */
export const hashBytes = 32;

/** Reads `member/snap/db`, or a file from `etcdctl snapshot save`. Throws on damage. */
export async function readDb(path: string): Promise<DbReport> {
  return (await readDbContents(path)).report;
}

/** As `readDb`, with the members too. */
export function readDbContents(path: string): Promise<DbContents> {
  return reread(() =>
    withFile(path, async (file) => {
      const contents = readTransaction(file.handle.fd, readBuckets);
      await checkTrailingHash(file);
      return contents;
    }),
  );
}

/** A db's revision and corrupt members. It reads a few pages, and checks no hash. */
export function readDbStanding(path: string): Promise<DbStanding> {
  return reread(() =>
    withFile(path, async (file) => readTransaction(file.handle.fd, readStanding)),
  );
}

/** Who can log in to a db's cluster. */
export function readDbLogins(path: string): Promise<Logins> {
  return reread(() => withFile(path, async (file) => readTransaction(file.handle.fd, readLogins)));
}

/** The size that etcd holds against its quota. The file is larger, as it grows in steps. */
export function readDbSize(path: string): Promise<number> {
  return withFile(path, async (file) => {
    const first = await file.read(0, 128 * 1024);
    const { pageCount, pageSize } = readMeta((at, length) => first.subarray(at, at + length));
    return pageCount * pageSize;
  });
}

/** The offset and value of the last log index that a db has applied. */
function findConsistentIndex(tree: BoltTree): { offset: number; index: number } | undefined {
  const isNamed =
    (name: string) =>
    (item: Item): boolean =>
      tree.load(item.key).toString() === name;
  const meta = [...tree.buckets()].find(isNamed("meta"));
  const value = meta && [...tree.itemsOf(meta)].find(isNamed("consistent_index"))?.value;
  return value && { offset: value.start, index: safeNumber(tree.load(value).readBigUInt64BE()) };
}

/** The last log index that a db has applied. It checks no hash. */
export function readConsistentIndex(path: string): Promise<number> {
  return withFile(
    path,
    async ({ handle }) => readTransaction(handle.fd, findConsistentIndex)?.index ?? 0,
  );
}

/** Overwrites the last applied index in a db that no etcd has open. Its page has no checksum, and the value keeps its size. */
export async function writeConsistentIndex(path: string, index: number): Promise<void> {
  const file = await open(path, "r+");
  try {
    const found = readTransaction(file.fd, findConsistentIndex);
    if (!found) throw new Error(`${path} has no consistent index`);
    const bytes = Buffer.alloc(8);
    bytes.writeBigUInt64BE(BigInt(index));
    await file.write(bytes, 0, bytes.length, found.offset);
  } finally {
    await file.close();
  }
}

/** Whether a file of this size is whole pages and then their SHA-256, as a saved snapshot is. */
export function endsInHash(size: number): boolean {
  return size % 512 === hashBytes;
}

/** Synchronous, so that its few small reads fit between two commits of a running etcd. */
function readTransaction<Result>(descriptor: number, take: (tree: BoltTree) => Result): Result {
  const read: ReadBytes = (offset, length) => {
    const bytes = Buffer.alloc(length);
    if (readSync(descriptor, bytes, 0, length, offset) < length) throw new Error("is cut short");
    return bytes;
  };
  const meta = readMeta(read);
  if (fstatSync(descriptor).size < meta.pageCount * meta.pageSize) throw new Error("is cut short");
  const contents = take(new BoltTree(read, meta));
  // After a commit, the pages that were read may have been given to something else.
  if (readMeta(read).transaction !== meta.transaction)
    throw new Fault("unreadable", `kept changing while it was read (commit ${meta.transaction})`);
  return contents;
}

async function checkTrailingHash(file: FileWindow): Promise<void> {
  const size = await file.size();
  if (!endsInHash(size)) return;
  const end = size - hashBytes;
  const hash = createHash("sha256");
  for await (const chunk of file.chunks(0, end)) hash.update(chunk);
  if (!hash.digest().equals(await file.read(end, hashBytes)))
    throw new Error("does not match the hash at its end");
}
