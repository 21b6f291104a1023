import { limits } from "../limits.ts";
import { safeNumber } from "../protobuf.ts";

/** Gives exactly these bytes of the file, or throws. */
export type ReadBytes = (offset: number, length: number) => Buffer;

/** The state of a bbolt file after one transaction. */
export interface Meta {
  pageSize: number;
  root: number;
  pageCount: number;
  transaction: bigint;
}

/** A stretch of the file. */
export interface Span {
  start: number;
  end: number;
}

/** A key with its value, neither of them loaded yet. */
export interface Item {
  key: Span;
  value: Span;
  isBucket: boolean;
}

const headerBytes = 16;
const elementBytes = 16;
const metaBytes = 64;
const sectorBytes = 512;
const pageKinds = { branch: 1, leaf: 2 };

/**
 * The newer of the two meta pages. bbolt would fall back on the older if one were damaged, but
 * that could hide the latest data.
 */
export function readMeta(read: ReadBytes): Meta {
  const first = decodeMeta(
    read(headerBytes, metaBytes),
    "is not an etcd db, or its first page is damaged",
  );
  const second = decodeMeta(
    read(first.pageSize + headerBytes, metaBytes),
    "its second page is damaged",
  );
  return first.transaction > second.transaction ? first : second;
}

function decodeMeta(bytes: Buffer, complaint: string): Meta {
  const pageSize = bytes.readUInt32LE(8);
  const isSound =
    bytes.readUInt32LE(0) === 0xed0cdaed &&
    bytes.readBigUInt64LE(56) === fnv1a(bytes.subarray(0, 56)) &&
    pageSize >= sectorBytes;
  if (!isSound) throw new Error(complaint);
  return {
    pageSize,
    root: safeNumber(bytes.readBigUInt64LE(16)),
    pageCount: safeNumber(bytes.readBigUInt64LE(40)),
    transaction: bytes.readBigUInt64LE(48),
  };
}

function fnv1a(bytes: Buffer): bigint {
  return bytes.reduce(
    (hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n),
    0xcbf29ce484222325n,
  );
}

/**
 * Walks the tree of a bbolt file lazily. Pages have no checksums, so each must be laid out just
 * as bbolt writes it; else one changed byte could make a full bucket look empty.
 */
export class BoltTree {
  private readonly source: ReadBytes;
  private readonly meta: Meta;
  private readonly visited = new Set<number>();
  private bytesLeft: number;

  /** The usual `budget` is enough for the bookkeeping, and not for the keys. */
  constructor(source: ReadBytes, meta: Meta, budget = limits.dbBytes) {
    this.bytesLeft = budget;
    this.source = source;
    this.meta = meta;
  }

  /** The buckets at the top. */
  buckets(): Generator<Item> {
    return this.walkPage(this.meta.root, 0);
  }

  /** The same, by name. */
  namedBuckets(): Map<string, Item> {
    return new Map([...this.buckets()].map((item) => [this.load(item.key).toString(), item]));
  }

  /** The items in a bucket, which can be walked once. With `isLastOnly`, only the last page's. */
  itemsOf({ value, isBucket }: Item, isLastOnly = false): Generator<Item> {
    if (!isBucket || value.end - value.start < headerBytes) throw new Error("a bucket is damaged");
    const root = safeNumber(this.read(value.start, 8).readBigUInt64LE());
    if (root !== 0) return this.walkPage(root, 1, isLastOnly);
    return this.walk({ start: value.start + headerBytes, end: value.end }, 1, isLastOnly);
  }

  /** Loads a small key or value. */
  load({ start, end }: Span): Buffer {
    if (end - start > limits.documentBytes) throw new Error(`the item at ${start} is too large`);
    return this.read(start, end - start);
  }

  private *walkPage(id: number, depth: number, isLastOnly = false): Generator<Item> {
    const { pageSize, pageCount } = this.meta;
    if (id < 2 || id >= pageCount) throw new Error(`page ${id} is out of range`);
    if (this.visited.has(id) || depth > limits.dbDepth) throw new Error(`page ${id} is in a loop`);
    this.visited.add(id);
    const header = this.read(id * pageSize, headerBytes);
    const next = id + 1 + header.readUInt32LE(12);
    if (header.readBigUInt64LE() !== BigInt(id) || next > pageCount)
      throw new Error(`page ${id} is damaged`);
    yield* this.walk({ start: id * pageSize, end: next * pageSize }, depth, isLastOnly);
  }

  private *walk(page: Span, depth: number, isLastOnly: boolean): Generator<Item> {
    const damage = (): Error => new Error(`the page at offset ${page.start} is damaged`);
    const header = this.read(page.start, headerBytes);
    const [kind, count] = [header.readUInt16LE(8), header.readUInt16LE(10)];
    const isLeaf = kind === pageKinds.leaf;
    const table = page.start + headerBytes;
    let cursor = table + count * elementBytes;
    if (cursor > page.end || !(isLeaf || (kind === pageKinds.branch && count > 0))) throw damage();
    if (count === 0 && this.read(table, Math.min(elementBytes, page.end - table)).some(Boolean))
      throw damage();
    for (let place = 0; place < count; place++) {
      const offset = table + place * elementBytes;
      const element = this.read(offset, elementBytes);
      const start = offset + element.readUInt32LE(isLeaf ? 4 : 0);
      const key = { start, end: start + element.readUInt32LE(isLeaf ? 8 : 4) };
      const value = { start: key.end, end: key.end + (isLeaf ? element.readUInt32LE(12) : 0) };
      if (start !== cursor || value.end > page.end) throw damage();
      cursor = value.end;
      if (isLeaf) yield { key, value, isBucket: element.readUInt32LE(0) === 1 };
      else if (!isLastOnly || place === count - 1)
        yield* this.walkPage(safeNumber(element.readBigUInt64LE(8)), depth + 1, isLastOnly);
    }
  }

  private read(offset: number, length: number): Buffer {
    this.bytesLeft -= Math.max(length, sectorBytes);
    if (this.bytesLeft < 0) throw new Error("its bookkeeping is larger than etcd's ever is");
    return this.source(offset, length);
  }
}
