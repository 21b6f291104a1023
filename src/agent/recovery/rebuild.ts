import { existsSync } from "node:fs";
import writeFileAtomic from "write-file-atomic";
import { type RecoveryOrder, recoveredClusterId } from "../../cluster/recovery/recovery.ts";
import { planWipe, wipe } from "../../etcd/data-dir/change/move-aside.ts";
import { giveToDirOwner } from "../../etcd/data-dir/change/owner.ts";
import { inspectDataDir } from "../../etcd/data-dir/inspect.ts";
import { findFolders, notePath, readyPath } from "../../etcd/data-dir/recovery-folders.ts";
import type { DataDirReport, RebuildNote, WalReport } from "../../etcd/data-dir/report.ts";
import { endOf, isBehind } from "../../etcd/position.ts";
import { whyVersionCannotReplay } from "../../etcd/version-rules.ts";
import { howToFinishRebuild, requireSourceDir } from "../../operations/recipes/restore.ts";
import { sh } from "../../text/shell.ts";
import type { Program } from "../act/etcd-process.ts";
import { install, makeFolder, removeFolder } from "./folders.ts";
import { type Founder, restoreFounder } from "./restore.ts";

/** A recovery of one node that a person runs on it, with no agent and no token. */
export interface Rebuild {
  /** The new cluster's id derives from it. */
  id: string;
  node: Founder;
  /** The source, if that is not the node's own data dir. */
  backupDir: string | undefined;
}

function orderOf({ id, node }: Rebuild): RecoveryOrder {
  return { id, nodes: [node], revisionFloor: 0 };
}

/** The id of the cluster that a rebuild makes, and whether the node's data dir is that cluster's. */
export async function checkRebuild(
  request: Rebuild,
): Promise<{ clusterId: string; isRebuilt: boolean }> {
  const clusterId = recoveredClusterId(orderOf(request));
  const { hasMember, wal, unfinishedRebuild } = await inspectDataDir(
    request.node.dataDir,
    request.node.walDir,
  );
  return { clusterId, isRebuilt: hasMember && wal?.clusterId === clusterId && !unfinishedRebuild };
}

function flagsOf({ id, node: { name, peerUrls, walDir } }: Rebuild): string {
  const flags = ["--name", name, "--peer-url", peerUrls.join(","), "--id", id];
  return sh`${[walDir ? ["--wal-dir", walDir] : [], flags]}`.code;
}

/** Whether a dir is a later state of a source. Ids do not tell, as static flags give a blank member the same. */
function hasRunOn({ path, hasMember, wal }: DataDirReport, source: WalReport): boolean {
  if (!hasMember || wal?.clusterId !== source.clusterId || !isBehind(endOf(source), endOf(wal)))
    return false;
  const matches = source.fingerprints.flatMap(({ index, hash }) =>
    wal.fingerprints.filter((twin) => twin.index === index).map((twin) => twin.hash === hash),
  );
  if (!matches.includes(true) && wal.isWhole) return false;
  if (matches.length > 0 && !matches.includes(false) && !isBehind(endOf(wal), endOf(source)))
    return true;
  throw new Error(
    `${path}/member and the ready data in ${path}/muster-recovery-* may each have writes that the other lacks. Move the one that you do not want out of ${path}, and run this again`,
  );
}

/** Makes the new data beside the old. A failure leaves the old as it was. */
async function prepare(
  request: Rebuild,
  own: DataDirReport,
  program: Program,
  now: number,
): Promise<void> {
  const { id, node, backupDir } = request;
  const dir = requireSourceDir(
    backupDir ? await inspectDataDir(backupDir) : { ...own, unfinishedRebuild: null },
  );
  if (dir.holder.isHeld) throw new Error(`etcd is running on ${dir.path}: stop it first`);
  const obstacle = whyVersionCannotReplay(node.version, dir);
  if (obstacle) throw new Error(`give --etcd the etcd that ran on ${dir.path}: ${obstacle}`);
  for (const folder of findFolders(own.path, own.otherNames))
    await removeFolder(own.path, folder.id);
  await makeFolder(node.dataDir, id);
  try {
    const { moves } = await planWipe(node.dataDir, node.walDir, now);
    const movedTo = moves.map(({ to }) => to);
    const note: RebuildNote = { id, flags: flagsOf(request), source: dir.wal, movedTo };
    await writeFileAtomic(notePath(node.dataDir, id), JSON.stringify(note));
    await restoreFounder({ node, dir }, orderOf(request), program, new AbortController().signal);
  } catch (error) {
    await removeFolder(node.dataDir, id);
    throw error;
  }
}

/** Makes a stopped node a new cluster of one, and resolves to where its old data is. Cut short, it can be run again. */
export async function rebuild(request: Rebuild, program: Program): Promise<string[]> {
  const { id, node } = request;
  const now = Date.now();
  const dir = await inspectDataDir(node.dataDir, node.walDir);
  const note = dir.unfinishedRebuild;
  if (note && note.flags !== flagsOf(request))
    throw new Error(`another rebuild was cut short. ${howToFinishRebuild(dir)}`);
  const ready = findFolders(dir.path, dir.otherNames).find(({ isReady }) => isReady);
  if (ready && ready.id !== id)
    throw new Error(
      `${readyPath(dir.path, ready.id)} holds a recovery's data: let its agent finish`,
    );
  if (!ready || (note && hasRunOn(dir, note.source))) await prepare(request, dir, program, now);
  const plan = await planWipe(node.dataDir, node.walDir, now);
  await wipe(plan);
  await install(node, id);
  await giveToDirOwner(node);
  await removeFolder(node.dataDir, id);
  return [...new Set([...(note?.movedTo ?? []), ...plan.moves.map(({ to }) => to)])].filter(
    existsSync,
  );
}
