import { constants, existsSync, readdirSync } from "node:fs";
import { access, readdir, rename, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { systemCodeOf } from "../faults.ts";

// Where a wipe puts old data. Bitnami's entry point takes anything in the data dir for a member's
// data, and may then delete the whole dir. A dir does not always show that it is Bitnami's.

/** What Bitnami's scripts keep beside `member`: the member's id, and the settings with which it joined. */
export const bitnamiFiles: readonly string[] = ["member_id", "new_member_envs"];

/** The name of the folder that a wipe moves data into. */
export function asideName(stamp: string): string {
  return `muster-wiped-${stamp}`;
}

/** A wipe's folder beside a data dir. Its name starts as one inside does, so that no search takes it for a node's. */
export function folderBeside(realPath: string, stamp: string): string {
  return join(dirname(realPath), `${asideName(stamp)}-${basename(realPath)}`);
}

/** The folders that earlier wipes have left in a data dir, and beside it. */
export async function findAsides(realPath: string): Promise<string[]> {
  const asidesIn = async (folder: string, ending: string): Promise<string[]> =>
    (await readdir(folder).catch(() => []))
      .filter((name) => name.startsWith(asideName("")) && name.endsWith(ending))
      .map((name) => join(folder, name));
  const beside = await asidesIn(dirname(realPath), `-${basename(realPath)}`);
  return [...(await asidesIn(realPath, "")), ...beside];
}

/** The names in a folder that Bitnami's entry point takes for data. */
export function namesThatCount(folder: string): string[] {
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.filter((name) => name !== "lost+found" && name !== ".snapshot");
}

/** Whether a data dir, with these names in it, is surely Bitnami's. */
export function isBitnamiDir(path: string, names: readonly string[]): boolean {
  return path.endsWith("/bitnami/etcd/data") || names.some((name) => bitnamiFiles.includes(name));
}

/** Whether what is in a dir can be renamed into its parent: that is writable, and on the same mount. */
export async function canMoveBeside(realPath: string): Promise<boolean> {
  const parent = dirname(realPath);
  try {
    if ((await stat(parent)).dev !== (await stat(realPath)).dev) return false;
    await access(parent, constants.W_OK);
    // A bind mount has its parent's device. Linux refuses to cross one before it looks for the file.
    const missing = `.muster-${crypto.randomUUID()}`;
    await rename(join(realPath, missing), join(parent, missing));
    return false;
  } catch (error) {
    return systemCodeOf(error) === "ENOENT";
  }
}
