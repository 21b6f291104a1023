import { BoltTree, type ReadBytes, readMeta } from "../etcd/data-dir/db/bolt.ts";
import { type Logins, readLogins, readStanding } from "../etcd/data-dir/db/buckets.ts";
import type { SnapshotStore } from "./snapshot-store.ts";

/** What a few pages of a snapshot tell. */
export interface Peek {
  size: number;
  modifiedAt: number;
  revision?: number;
  logins?: Logins;
  /** Why it is no snapshot. */
  fault?: string;
}

const blockBytes = 64 * 1024;

class UnreadBlock extends Error {
  readonly start: number;

  constructor(start: number) {
    super();
    this.start = start;
  }
}

function readFrom(blocks: ReadonlyMap<number, Buffer>, size: number): ReadBytes {
  return (offset, length) => {
    if (offset + length > size) throw new Error("is cut short");
    const parts: Buffer[] = [];
    for (let start = offset - (offset % blockBytes); start < offset + length; start += blockBytes) {
      const block = blocks.get(start);
      if (!block) throw new UnreadBlock(start);
      parts.push(block.subarray(Math.max(offset - start, 0), offset + length - start));
    }
    return Buffer.concat(parts);
  };
}

/** Looks into a snapshot without a download, and so checks no hash. The db's reader cannot wait, so it starts over with each new block. */
export async function peekAt(store: SnapshotStore, name: string): Promise<Peek> {
  const { bytes, size, modifiedAt } = await store.readPart(name, 0, blockBytes);
  const blocks = new Map([[0, bytes]]);
  const read = readFrom(blocks, size);
  const tree = (): BoltTree => new BoltTree(read, readMeta(read));
  for (;;) {
    try {
      const { revision } = readStanding(tree());
      return { size, modifiedAt, revision, logins: readLogins(tree()) };
    } catch (error) {
      if (!(error instanceof UnreadBlock))
        return { size, modifiedAt, fault: (error as Error).message.replace(/^is /, "it is ") };
      blocks.set(error.start, (await store.readPart(name, error.start, blockBytes)).bytes);
    }
  }
}
