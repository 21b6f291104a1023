import { realpath } from "node:fs/promises";
import { join } from "node:path";
import { findAsides } from "../../etcd/data-dir/change/aside.ts";
import { readDbContents } from "../../etcd/data-dir/db/db.ts";
import { inspectDataDir } from "../../etcd/data-dir/inspect.ts";

/** A separate WAL is moved elsewhere, and a db does not say which of its members it is. */
async function readIds(aside: string): Promise<string[]> {
  const { wal } = await inspectDataDir(aside);
  if (wal) return [wal.memberId];
  const db = await readDbContents(join(aside, "member/snap/db")).catch(() => undefined);
  return db?.listed.members.map(({ id }) => id) ?? [];
}

/** Tells whose data was moved aside from a data dir. It reads each wipe's folder once. */
export class WipedMembers {
  readonly #ids = new Map<string, string[]>();

  async includes(dataDir: string, memberId: string): Promise<boolean> {
    const path = await realpath(dataDir).catch(() => dataDir);
    for (const aside of await findAsides(path))
      if (!this.#ids.has(aside)) this.#ids.set(aside, await readIds(aside));
    return [...this.#ids.values()].flat().includes(memberId);
  }
}
