import { existsSync } from "node:fs";
import { type RecoveryOrder, recoveredClusterId } from "../../cluster/recovery/recovery.ts";
import { planWipe, wipe } from "../../etcd/data-dir/change/move-aside.ts";
import { inspectDataDir } from "../../etcd/data-dir/inspect.ts";
import { readLayout } from "../../etcd/data-dir/layout.ts";
import { requireSourceDir } from "../../operations/recipes/restore.ts";
import type { Program } from "../act/etcd-process.ts";
import { findFolders, install, makeFolder, removeFolder } from "./folders.ts";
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
  const { hasMember, wal } = await inspectDataDir(request.node.dataDir, request.node.walDir);
  return { clusterId, isRebuilt: hasMember && wal?.clusterId === clusterId };
}

/** Makes the new data beside the old. A failure leaves the dir as it was. */
async function prepare(request: Rebuild, program: Program): Promise<void> {
  const { id, node, backupDir } = request;
  const dir = requireSourceDir(
    await (backupDir ? inspectDataDir(backupDir) : inspectDataDir(node.dataDir, node.walDir)),
  );
  if (dir.holder.isHeld) throw new Error(`etcd is running on ${dir.path}: stop it first`);
  // What an earlier run has left may be older than the source.
  if (existsSync(node.dataDir)) await removeFolder(node.dataDir, id);
  await makeFolder(node.dataDir, id);
  try {
    await planWipe(node.dataDir, node.walDir, Date.now());
    await restoreFounder({ node, dir }, orderOf(request), program, new AbortController().signal);
  } catch (error) {
    await removeFolder(node.dataDir, id);
    throw error;
  }
}

/** Makes a stopped node a new cluster of one, and resolves to where its old data is. Cut short, it can be run again. */
export async function rebuild(request: Rebuild, program: Program): Promise<string[]> {
  const { id, node } = request;
  const { hasMember, otherNames } = await readLayout(node.dataDir, node.walDir);
  const isReady = findFolders(node.dataDir, otherNames).some(
    (folder) => folder.id === id && folder.isReady,
  );
  // With the old data moved aside and the new data ready, only the last step is left.
  if (hasMember || !isReady) await prepare(request, program);
  const plan = await planWipe(node.dataDir, node.walDir, Date.now());
  await wipe(plan);
  await install(node, id);
  await removeFolder(node.dataDir, id);
  return plan.moves.map(({ to }) => to);
}
