import { chmod, mkdir, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { NodeSettings } from "../agent/index.ts";
import type { UnitNode } from "../doctor/index.ts";
import { inspectDataDir } from "../etcd/data-dir/inspect.ts";
import { runProgram } from "../program/run-program.ts";
import { disableUnit, moveLeftoverAside } from "./conflicting-units.ts";
import { prepareSnapshotStore } from "./snapshot-store.ts";
import { startUnit } from "./start.ts";
import { tryStoreAsUnit } from "./try-store.ts";
import { foldersToMount, unitName, unitText, variablesPath } from "./unit.ts";
import { belongsToEtcd, chooseUser, giveToUser } from "./user.ts";
import { readStoredVariables, type Variables, variablesText } from "./variables.ts";

/** All that an installation consists of. Paths are absolute. */
export interface Installation {
  node: NodeSettings;
  /** The words that start Muster. */
  muster: string[];
  command: string[];
  /** All of the unit's variables; undefined if none has changed. */
  variables: Variables | undefined;
  /** The programs and the files that the command needs. */
  programs: string[];
  files: string[];
  conflicts: UnitNode[];
  unitDir: string;
}

/** Resolves to whether a file had to change. */
async function ensureFile(path: string, text: string, mode: number): Promise<boolean> {
  if ((await readFile(path, "utf8").catch(() => undefined)) === text) return false;
  await mkdir(dirname(path), { recursive: true });
  await writeFileAtomic(path, text, { mode });
  return true;
}

/** Resolves to etcd's folders, the data dir first. */
async function makeFolders({ dataDir, walDir }: NodeSettings): Promise<string[]> {
  const folders = [dataDir, ...(walDir ? [walDir] : [])];
  for (const folder of folders) {
    await mkdir(dirname(folder), { recursive: true });
    await mkdir(folder, { recursive: true, mode: 0o700 });
  }
  return folders;
}

/** Makes the folders and chooses the user, who must be able to use the store. It stops and moves nothing. */
async function prepare(
  { node, muster, variables: changed, programs, files }: Installation,
  say: (line: string) => void,
): Promise<{ user: string; isShared: boolean }> {
  const { dataDir, walDir, snapshots } = node;
  const { otherNames } = await inspectDataDir(dataDir, walDir);
  await makeFolders(node);
  const walParents = walDir && dirname(walDir) !== dataDir ? [dirname(walDir)] : [];
  const isShared = !otherNames.every(belongsToEtcd);
  const variables = changed ?? (await readStoredVariables());
  const store = await prepareSnapshotStore(node, variables, say);
  const { user, obstacle } = await chooseUser({
    runs: programs,
    reads: [...files, ...store.reads],
    writes: [...walParents, ...(isShared ? [dataDir] : []), ...store.writes],
    enters: [dirname(dataDir), ...store.made.map(dirname)],
  });
  if (obstacle) say(`It runs as root, because ${obstacle}.`);
  else await giveToUser(user, store.made);
  if (snapshots && !snapshots.isDefault)
    await tryStoreAsUnit(muster, snapshots.location, user, variables);
  return { user, isShared };
}

/** Clears the way, writes the unit and starts it. Run again with the same settings, it changes nothing. */
export async function install(
  installation: Installation,
  say: (line: string) => void,
): Promise<void> {
  const { node, command, variables, conflicts, unitDir } = installation;
  const { user, isShared } = await prepare(installation, say);
  for (const conflict of conflicts) {
    await disableUnit(conflict, node);
    say(`Stopped and disabled ${conflict.unit}, whose etcd was empty.`);
  }
  const dir = await inspectDataDir(node.dataDir, node.walDir);
  const isMoved = await moveLeftoverAside(dir);
  if (isMoved) say(`Moved the empty cluster in ${node.dataDir} aside.`);
  // A WAL dir moves aside with its cluster.
  const folders = await makeFolders(node);
  if (user !== "root") {
    const member = dir.hasMember && !isMoved ? [join(node.dataDir, "member")] : [];
    await giveToUser(user, isShared ? [...member, ...folders.slice(1)] : folders);
  }

  const path = join(unitDir, unitName);
  const hasNewVariables =
    variables !== undefined && (await ensureFile(variablesPath, variablesText(variables), 0o600));
  await chmod(variablesPath, 0o600);
  const unit = unitText(command, user, await foldersToMount(node));
  const hasNewUnit = await ensureFile(path, unit, 0o644);
  say(
    `${hasNewUnit ? "Wrote" : "Kept"} ${path}: ${node.name} at ${node.peerUrls.join(",")}, with its data in ${node.dataDir}.`,
  );
  await runProgram("systemctl", ["daemon-reload"]);
  await runProgram("systemctl", ["enable", unitName]);
  const status = await startUnit(hasNewUnit || hasNewVariables ? "restart" : "start");
  say(`${unitName} runs${status && `: ${status}`}.`);
}
