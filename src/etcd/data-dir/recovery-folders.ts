import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Layout, RebuildNote } from "./report.ts";

/**
 * `muster-recovery-ID` in a data dir. It keeps the agent from starting etcd on the old data while
 * that recovery may go on, and on the founder it holds the new data until that is put in place.
 */
export interface RecoveryFolder {
  id: string;
  /** It holds a whole new `member`. */
  isReady: boolean;
}

const prefix = "muster-recovery-";
export const folderPath = (dataDir: string, id: string): string => join(dataDir, prefix + id);
export const readyPath = (dataDir: string, id: string): string =>
  join(folderPath(dataDir, id), "ready");
export const notePath = (dataDir: string, id: string): string =>
  join(folderPath(dataDir, id), "rebuild.json");

/** The recovery folders among the names in a data dir. */
export function findFolders(dataDir: string, names: readonly string[]): RecoveryFolder[] {
  return names
    .filter((name) => name.startsWith(prefix))
    .map((name) => name.slice(prefix.length))
    .map((id) => ({ id, isReady: existsSync(join(readyPath(dataDir, id), "member")) }));
}

/** The note beside data that `muster rebuild` has made ready and not installed. An agent's folder has none. */
export async function readRebuildNote({ path, otherNames }: Layout): Promise<RebuildNote | null> {
  const ready = findFolders(path, otherNames).find(
    ({ id, isReady }) => isReady && existsSync(notePath(path, id)),
  );
  return ready ? JSON.parse(await readFile(notePath(path, ready.id), "utf8")) : null;
}
