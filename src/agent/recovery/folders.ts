import { existsSync } from "node:fs";
import { cp, mkdir, rename, rm } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import type { DataPaths } from "../../etcd/command-line.ts";
import { type AgentRecord, writeRecord } from "../../etcd/data-dir/agent-record.ts";
import { listNames, syncPath } from "../../etcd/data-dir/files.ts";
import { findHolder } from "../../etcd/data-dir/holder.ts";
import { readLayout } from "../../etcd/data-dir/layout.ts";
import { folderPath, readyPath } from "../../etcd/data-dir/recovery-folders.ts";
import { isOrphan, stopOrphan } from "../act/etcd-process.ts";

/** Creates and syncs the folder, which keeps the agent from starting etcd on the old data. */
export async function makeFolder(dataDir: string, id: string): Promise<void> {
  await mkdir(folderPath(dataDir, id), { recursive: true, mode: 0o700 });
  await syncPath(dataDir);
}

/** Removes a folder, which holds only copies. An agent that was killed may have left an etcd running on one. */
export async function removeCopies(path: string): Promise<void> {
  for (const name of (await listNames(path)) ?? []) {
    const layout = await readLayout(join(path, name)).catch(() => null);
    const { pid } = layout ? await findHolder(layout) : { pid: null };
    if (pid !== null && (await isOrphan(pid))) await stopOrphan(pid);
  }
  await rm(path, { recursive: true, force: true, maxRetries: 3 });
}

/** Removes the folder, so that the agent may start etcd again. */
export async function removeFolder(dataDir: string, id: string): Promise<void> {
  const [ready, work] = [readyPath(dataDir, id), join(folderPath(dataDir, id), "work")];
  await removeCopies(work);
  // Half-deleted data must not pass for ready.
  if (existsSync(ready)) await rename(ready, work);
  await rm(folderPath(dataDir, id), { recursive: true, force: true });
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
  const work = join(folderPath(dataDir, id), "work");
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
  await syncPath(folderPath(dataDir, id));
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
