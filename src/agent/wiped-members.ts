import { readdir, realpath } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { asideName } from "../etcd/data-dir/aside.ts";
import { readDbContents } from "../etcd/data-dir/db.ts";
import { inspectDataDir } from "../etcd/data-dir/inspect.ts";

async function asidesIn(folder: string, ending: string): Promise<string[]> {
  const names = await readdir(folder).catch(() => []);
  return names
    .filter((name) => name.startsWith(asideName("")) && name.endsWith(ending))
    .map((name) => join(folder, name));
}

/** A separate WAL is moved elsewhere, and a db does not say which of its members it is. */
async function readIds(aside: string): Promise<string[]> {
  const { wal } = await inspectDataDir(aside);
  if (wal) return [wal.memberId];
  const db = await readDbContents(join(aside, "member/snap/db")).catch(() => undefined);
  return db?.roster.members.map(({ id }) => id) ?? [];
}

/** Tells whose data was moved aside from a data dir. It reads each wipe's folder once. */
export class WipedMembers {
  readonly #ids = new Map<string, string[]>();

  async includes(dataDir: string, memberId: string): Promise<boolean> {
    const path = await realpath(dataDir).catch(() => dataDir);
    const beside = await asidesIn(dirname(path), `-${basename(path)}`);
    for (const aside of [...(await asidesIn(path, "")), ...beside])
      if (!this.#ids.has(aside)) this.#ids.set(aside, await readIds(aside));
    return [...this.#ids.values()].flat().includes(memberId);
  }
}
