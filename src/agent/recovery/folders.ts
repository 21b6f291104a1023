import { existsSync } from "node:fs";
import { cp, mkdir, rename, rm } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import type { DataPaths } from "../../etcd/command-line.ts";
import { type AgentRecord, writeRecord } from "../../etcd/data-dir/agent-record.ts";
import { listNames, syncPath } from "../../etcd/data-dir/files.ts";
import { findHolder } from "../../etcd/data-dir/holder.ts";
import { readLayout } from "../../etcd/data-dir/layout.ts";
import { isOrphan, stopOrphan } from "../act/etcd-process.ts";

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
const pathOf = (dataDir: string, id: string): string => join(dataDir, prefix + id);
const readyPath = (dataDir: string, id: string): string => join(pathOf(dataDir, id), "ready");

/** The recovery folders among the names in a data dir. */
export function findFolders(dataDir: string, names: readonly string[]): RecoveryFolder[] {
  return names
    .filter((name) => name.startsWith(prefix))
    .map((name) => name.slice(prefix.length))
    .map((id) => ({ id, isReady: existsSync(join(readyPath(dataDir, id), "member")) }));
}

/** Creates and syncs the folder, which keeps the agent from starting etcd on the old data. */
export async function makeFolder(dataDir: string, id: string): Promise<void> {
  await mkdir(pathOf(dataDir, id), { recursive: true, mode: 0o700 });
  await syncPath(dataDir);
}

/** Removes a folder, which holds only copies. An agent that was killed may have left an etcd running on one. */
async function removeCopies(path: string): Promise<void> {
  for (const name of (await listNames(path)) ?? []) {
    const layout = await readLayout(join(path, name)).catch(() => null);
    const { pid } = layout ? await findHolder(layout) : { pid: null };
    if (pid !== null && (await isOrphan(pid))) await stopOrphan(pid);
  }
  await rm(path, { recursive: true, force: true, maxRetries: 3 });
}

/** Removes the folder, so that the agent may start etcd again. */
export async function removeFolder(dataDir: string, id: string): Promise<void> {
  await removeCopies(join(pathOf(dataDir, id), "work"));
  await rm(pathOf(dataDir, id), { recursive: true, force: true });
  await syncPath(dataDir);
}

async function syncTree(path: string): Promise<void> {
  const names = await listNames(path).catch(() => null);
  for (const name of names ?? []) await syncTree(join(path, name));
  await syncPath(path);
}

/** Has `make` fill a new data dir, beside an empty folder for its copies, and then marks that as ready in one step. */
export async function stage(
  { dataDir, walDir }: DataPaths,
  id: string,
  make: (newDir: string, scratchDir: string) => Promise<void>,
): Promise<void> {
  const work = join(pathOf(dataDir, id), "work");
  await removeCopies(work);
  // With names of their own, since a killed agent's programs may still be writing to theirs.
  const newDir = join(work, `new-${process.pid}`);
  const scratchDir = join(work, `copy-${process.pid}`);
  await mkdir(scratchDir, { recursive: true, mode: 0o700 });
  await make(newDir, scratchDir);
  const walPlace = walDir ? relative(dataDir, walDir) : "member/wal";
  await rename(
    join(newDir, "member/wal"),
    join(newDir, walPlace.startsWith("member/") ? walPlace : "wal"),
  );
  await syncTree(newDir);
  await rename(newDir, readyPath(dataDir, id));
  await syncPath(pathOf(dataDir, id));
  await removeCopies(work);
}

/** Puts the new data in an emptied data dir. `member` comes last and in one step, so until then this can be done again. */
export async function install(
  { dataDir, walDir }: DataPaths,
  id: string,
  record?: AgentRecord,
): Promise<void> {
  const ready = readyPath(dataDir, id);
  if (record) await writeRecord(ready, record);
  if (walDir && existsSync(join(ready, "wal"))) {
    await mkdir(walDir, { recursive: true, mode: 0o700 });
    await cp(join(ready, "wal"), walDir, { recursive: true });
    await syncTree(walDir);
    await syncPath(dirname(walDir));
  }
  await rename(join(ready, "member"), join(dataDir, "member"));
  await syncPath(dataDir);
}
