import type { StoredSnapshot } from "./label.ts";

/** Some bytes of a file, with the size and time of the whole. */
export interface FilePart extends Omit<StoredSnapshot, "name"> {
  bytes: Buffer;
}

/** Where snapshots are kept. */
export interface SnapshotStore {
  /** Every `*.db` directly in it, and whether it is marked as damaged. */
  list(): Promise<StoredSnapshot[]>;
  /** The name shows only once `bytes` has ended without an error, and all of it is stored. */
  save(name: string, bytes: AsyncIterable<Buffer>, signal: AbortSignal): Promise<void>;
  /** Resolves to a path from which it can be read: its own, or `copyPath`. */
  fetch(name: string, copyPath: string, signal: AbortSignal): Promise<string>;
  /** Up to `length` bytes of a file of any name. It lists nothing. */
  readPart(name: string, start: number, length: number): Promise<FilePart>;
  read(name: string, signal: AbortSignal): Promise<AsyncIterable<Buffer>>;
  remove(name: string): Promise<void>;
  close(): void;
}

/** How long a transfer may stand still. While a snapshot streams, etcd can reuse no page of its db. */
export const longestStall = 60_000;
