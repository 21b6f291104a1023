import { join, resolve } from "node:path";
import { listNames } from "./files.ts";
import type { Layout } from "./report.ts";

/** Whether etcd takes this name for a WAL segment. */
export function isSegmentName(name: string): boolean {
  return name.endsWith(".wal");
}

/** The folder that holds `snap` and, usually, `wal`. */
export function memberDirOf(layout: Pick<Layout, "path" | "isLegacy" | "hasMember">): string {
  return layout.isLegacy && !layout.hasMember ? layout.path : join(layout.path, "member");
}

/** The folder that holds the db and the `.snap` files. */
export function snapDirOf(layout: Layout): string {
  return join(memberDirOf(layout), "snap");
}

/** Finds the parts of a data dir from names alone. Throws if a folder cannot be listed. */
export async function readLayout(
  dataDir: string,
  walDir?: string,
  list: typeof listNames = listNames,
): Promise<Layout> {
  const path = resolve(dataDir);
  const listed = await list(path);
  const names = listed ?? [];
  const hasMember = names.includes("member");
  const isLegacy = names.includes("wal") && names.includes("snap");
  const memberDir = memberDirOf({ path, isLegacy, hasMember });
  const walPath = walDir ? resolve(walDir) : join(memberDir, "wal");
  const parts = ["member", "proxy", ...(memberDir === path ? ["wal", "snap"] : [])];
  return {
    path,
    walDir: walPath,
    exists: listed !== null,
    hasMember,
    hasProxy: names.includes("proxy"),
    hasWal: ((await list(walPath)) ?? []).some(isSegmentName),
    isLegacy,
    otherNames: names.filter((name) => !parts.includes(name) && join(path, name) !== walPath),
  };
}
