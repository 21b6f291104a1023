import { stat, statfs } from "node:fs/promises";
import { dirname, join } from "node:path";
import { listNames } from "../../etcd/data-dir/files.ts";
import { snapDirOf } from "../../etcd/data-dir/layout.ts";
import type { Layout } from "../../etcd/data-dir/report.ts";

/** A file system, with its sizes in bytes. */
export interface Disk {
  device: number;
  size: number;
  free: number;
}

/** The disk that has a path, or will have it. */
export async function diskAt(path: string): Promise<Disk> {
  const found = await stat(path).catch(() => null);
  if (!found) return diskAt(dirname(path));
  const { blocks, bavail, bsize } = await statfs(path);
  return { device: found.dev, size: blocks * bsize, free: bavail * bsize };
}

/** The room on that disk. */
export async function freeBytesAt(path: string): Promise<number> {
  return Math.min((await diskAt(path)).free, Number.MAX_SAFE_INTEGER);
}

async function bytesIn(folder: string): Promise<number> {
  const names = (await listNames(folder).catch(() => null)) ?? [];
  const files = await Promise.all(names.map((name) => stat(join(folder, name)).catch(() => null)));
  return files.reduce((sum, file) => sum + (file?.size ?? 0), 0);
}

/** The sizes of a data dir's two parts. */
export async function sizesOf(dir: Layout): Promise<{ dbBytes: number; walBytes: number }> {
  return { dbBytes: await bytesIn(snapDirOf(dir)), walBytes: await bytesIn(dir.walDir) };
}
