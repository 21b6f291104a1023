import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { listNames, syncPath } from "../etcd/data-dir/files.ts";
import { isListed, markOf, withMarks } from "./damage.ts";
import { labelOf, type StoredSnapshot } from "./label.ts";
import { type FilePart, longestStall, type SnapshotStore } from "./snapshot-store.ts";

const partSuffix = ".part";

/** Snapshots in a folder. Its calls go one at a time, as each that hangs on a dead mount holds one of Node's few threads. */
export class DirectoryStore implements SnapshotStore {
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  async list(): Promise<StoredSnapshot[]> {
    return withMarks(await this.#files(isListed));
  }

  async save(name: string, bytes: AsyncIterable<Buffer>, signal: AbortSignal): Promise<void> {
    const path = join(this.#folder, name);
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    try {
      await writeFile(path + partSuffix, "", { mode: 0o600 });
      await this.removeAbandonedParts((await stat(path + partSuffix)).mtimeMs);
      const file = createWriteStream(path + partSuffix, {
        mode: 0o600,
        highWaterMark: 1024 * 1024,
      });
      await pipeline(bytes, file, { signal });
      await syncPath(path + partSuffix);
      await rename(path + partSuffix, path);
      await syncPath(this.#folder);
    } finally {
      await this.remove(name + partSuffix);
    }
  }

  async fetch(name: string): Promise<string> {
    return join(this.#folder, name);
  }

  async read(name: string, signal: AbortSignal): Promise<AsyncIterable<Buffer>> {
    return createReadStream(join(this.#folder, name), { signal });
  }

  async readPart(name: string, start: number, length: number): Promise<FilePart> {
    const path = join(this.#folder, name);
    const file = await stat(path);
    if (!file.isFile()) throw new Error(`${name} is not a file`);
    const bytes = await buffer(createReadStream(path, { start, end: start + length - 1 }));
    return { bytes, size: file.size, modifiedAt: Math.round(file.mtimeMs) };
  }

  async remove(name: string): Promise<void> {
    for (const each of [name, markOf(name)]) await rm(join(this.#folder, each), { force: true });
  }

  close(): void {}

  async #files(isWanted: (name: string) => boolean): Promise<StoredSnapshot[]> {
    const files: StoredSnapshot[] = [];
    for (const name of (await listNames(this.#folder)) ?? []) {
      if (!isWanted(name)) continue;
      // Another member may prune meanwhile.
      const file = await stat(join(this.#folder, name)).catch(() => null);
      if (file?.isFile())
        files.push({ name, size: file.size, modifiedAt: Math.round(file.mtimeMs) });
    }
    return files;
  }

  /** What a killed agent left behind. `now` is by the folder's clock, as this node's may disagree with it. */
  async removeAbandonedParts(now: number): Promise<void> {
    for (const { name, modifiedAt } of await this.#files((each) => each.endsWith(partSuffix))) {
      const isAtRest = Math.abs(now - modifiedAt) > 10 * longestStall;
      if (isAtRest && labelOf(name.slice(0, -partSuffix.length))) await this.remove(name);
    }
  }
}
