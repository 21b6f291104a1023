import { createHash } from "node:crypto";
import { fstatSync, readSync } from "node:fs";
import { BoltTree, type ReadBytes, readMeta } from "./bolt.ts";
import { type DbContents, readBuckets } from "./buckets.ts";
import { Fault } from "./faults.ts";
import { type FileWindow, withFile } from "./files.ts";
import type { DbReport } from "./report.ts";
import { reread } from "./reread.ts";

const hashBytes = 32;

/** Reads `member/snap/db`, or a file from `etcdctl snapshot save`. Throws on damage. */
export async function readDb(path: string): Promise<DbReport> {
  return (await readDbContents(path)).report;
}

/** As `readDb`, with the members too. */
export function readDbContents(path: string): Promise<DbContents> {
  return reread(() =>
    withFile(path, async (file) => {
      const contents = readTransaction(file.handle.fd);
      await checkTrailingHash(file);
      return contents;
    }),
  );
}

/** Synchronous, so that its few small reads fit between two commits of a running etcd. */
function readTransaction(descriptor: number): DbContents {
  const read: ReadBytes = (offset, length) => {
    const bytes = Buffer.alloc(length);
    if (readSync(descriptor, bytes, 0, length, offset) < length) throw new Error("is cut short");
    return bytes;
  };
  const meta = readMeta(read);
  if (fstatSync(descriptor).size < meta.pageCount * meta.pageSize) throw new Error("is cut short");
  const contents = readBuckets(new BoltTree(read, meta));
  // After a commit, the pages that were read may have been given to something else.
  if (readMeta(read).transaction !== meta.transaction)
    throw new Fault("unreadable", `kept changing while it was read (commit ${meta.transaction})`);
  return contents;
}

/** A saved snapshot is whole pages and then their SHA-256. */
async function checkTrailingHash(file: FileWindow): Promise<void> {
  const end = (await file.size()) - hashBytes;
  if (end % 512 !== 0) return;
  const hash = createHash("sha256");
  for await (const chunk of file.chunks(0, end)) hash.update(chunk);
  if (!hash.digest().equals(await file.read(end, hashBytes)))
    throw new Error("does not match the hash at its end");
}
