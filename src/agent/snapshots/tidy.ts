import { existsSync } from "node:fs";
import { access, constants } from "node:fs/promises";
import { dirname, join } from "node:path";
import { readDbSize } from "../../etcd/data-dir/db/db.ts";
import { systemCodeOf } from "../../etcd/data-dir/faults.ts";
import { readLayout, snapDirOf } from "../../etcd/data-dir/layout.ts";
import { DirectoryStore } from "../../snapshots/directory-store.ts";
import { allOwnedBy, labelOf, ownedBy, type SnapshotOwner } from "../../snapshots/label.ts";
import { bucketOf } from "../../snapshots/location.ts";
import { expendableOf, leftoversToPrune, snapshotsToPrune } from "../../snapshots/retention.ts";
import type { SnapshotStore } from "../../snapshots/snapshot-store.ts";
import { formatBytes } from "../../text/bytes.ts";
import { sh } from "../../text/shell.ts";
import { type Disk, diskAt, freeBytesAt, sizesOf } from "../recovery/disk.ts";
import type { NodeSettings, SnapshotSettings } from "../settings/node.ts";
import { type EtcdSizes, planRoom, type Room, roomForEtcd, roomForOthers } from "./room.ts";

/** A member that keeps snapshots. */
export interface Keeper {
  node: Pick<NodeSettings, "dataDir" | "walDir" | "dbQuota">;
  settings: SnapshotSettings;
  owner: SnapshotOwner;
  /** Whether a snapshot is in use, and must stay. */
  isSpared(name: string): boolean;
  /** Told of each that goes before its time. */
  onCrowdedOut(name: string): void;
}

/** Subvolumes, datasets and a container's layers are devices of their own, which show in having the same room. */
function isSameDisk(a: Disk, b: Disk): boolean {
  return a.device === b.device || Math.abs(a.free - b.free) < a.free / 100;
}

async function readSizes({ dataDir, walDir, dbQuota }: Keeper["node"]): Promise<EtcdSizes> {
  const layout = await readLayout(dataDir, walDir);
  const { walBytes } = await sizesOf(layout);
  return { dbBytes: await readDbSize(join(snapDirOf(layout), "db")), walBytes, dbQuota };
}

/** Nothing for a disk that a person has chosen, and that etcd does not use. */
async function readRoom(
  node: Keeper["node"],
  settings: Pick<SnapshotSettings, "location" | "isDefault">,
  sizes: EtcdSizes,
): Promise<(Room & { purpose: string }) | undefined> {
  const disk = await diskAt(settings.location);
  const etcdDisks = [await diskAt(node.dataDir), await diskAt(node.walDir ?? node.dataDir)];
  const freeBytes = disk.free;
  if (etcdDisks.some((each) => isSameDisk(each, disk)))
    return {
      freeBytes,
      reservedBytes: roomForEtcd(sizes),
      purpose: "etcd, by its --quota-backend-bytes",
    };
  return settings.isDefault
    ? { freeBytes, reservedBytes: roomForOthers(disk.size), purpose: "other programs" }
    : undefined;
}

/** What must stay free on a folder's disk. A node without data may yet get a db of `dbBytes`. */
export async function reservedBytesAt(
  location: string,
  node: Keeper["node"],
  dbBytes: number,
): Promise<number> {
  const sizes = await readSizes(node).catch(() => ({
    dbBytes,
    walBytes: 0,
    dbQuota: node.dbQuota,
  }));
  return (await readRoom(node, { location, isDefault: true }, sizes))?.reservedBytes ?? 0;
}

/** Removes what must go, and resolves to why a new snapshot of this size does not fit. */
async function clearRoom(
  store: SnapshotStore,
  keeper: Keeper,
  sizes: EtcdSizes,
  newBytes: number,
): Promise<string | undefined> {
  const { owner, settings } = keeper;
  const room = await readRoom(keeper.node, settings, sizes);
  if (!room) return undefined;
  const all = await store.list();
  const held = settings.isDefault
    ? all.filter(({ name }) => labelOf(name))
    : allOwnedBy(owner, all);
  const expendable = expendableOf(owner, all, settings.isDefault).filter(
    ({ name }) => !keeper.isSpared(name),
  );
  const { fits, toRemove } = planRoom(room, held, expendable, newBytes);
  for (const { name } of toRemove) {
    await store.remove(name);
    keeper.onCrowdedOut(name);
  }
  return fits
    ? undefined
    : `there is no room for ${formatBytes(newBytes)}, as its disk has ${formatBytes(room.freeBytes)} free and ${formatBytes(room.reservedBytes)} are left to ${room.purpose}. Make room, or give --snapshot-to another place`;
}

/** The unit's user seldom may write beside the data dir, and nobody may in a read-only container. */
async function requireWritable(folder: string): Promise<void> {
  const code = await access(existsSync(folder) ? folder : dirname(folder), constants.W_OK).catch(
    systemCodeOf,
  );
  if (code === "EROFS")
    throw new Error(
      "the agent sees it read-only. Make it writable, or give --snapshot-to another place",
    );
  if (code === "EACCES")
    throw new Error(
      `the agent's user may not write there. On that node, run \`${sh`sudo install -d -m 700 -o ${String(process.getuid?.())} ${folder}`.code}\``,
    );
}

/** Makes room in a folder for one more snapshot, or throws why there can be none. */
export async function prepareToSave(store: SnapshotStore, keeper: Keeper): Promise<void> {
  if (!(store instanceof DirectoryStore)) return;
  const { isDefault, location } = keeper.settings;
  if (isDefault) {
    await requireWritable(location);
    await store.removeAbandonedParts(Date.now());
  }
  const sizes = await readSizes(keeper.node);
  const lack = await clearRoom(store, keeper, sizes, sizes.dbBytes);
  if (lack) throw new Error(lack);
}

/** Gives etcd room back, as its data grows or others fill its disk. Until then it leaves the store alone. */
export async function yieldRoom(keeper: Keeper): Promise<void> {
  const { location } = keeper.settings;
  if (bucketOf(location)) return;
  const sizes = await readSizes(keeper.node);
  if ((await freeBytesAt(keeper.node.dataDir)) < roomForEtcd(sizes))
    await clearRoom(new DirectoryStore(location), keeper, sizes, 0);
}

/** Removes the snapshots that are no longer kept, now that `saved` is stored. */
export async function pruneAfter(
  saved: string,
  store: SnapshotStore,
  keeper: Keeper,
): Promise<void> {
  const { owner, settings } = keeper;
  const all = await store.list();
  const old = snapshotsToPrune(ownedBy(owner, all), saved, settings.keep);
  for (const { name } of [...old, ...(settings.isDefault ? leftoversToPrune(owner, all) : [])])
    if (!keeper.isSpared(name)) await store.remove(name);
}
