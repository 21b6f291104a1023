import { mkdir, rename, stat } from "node:fs/promises";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { isDbBehind, lacksDb, losesRestoredKeys } from "../db/fit.ts";
import { listNames, syncPath } from "../files.ts";
import { inspectDataDir } from "../inspect.ts";
import { snapDirOf } from "../layout.ts";
import { Message } from "../protobuf.ts";
import type { DataDirReport, ReplayStart, WalReport } from "../report.ts";
import { isSnapshotName, positionInName } from "../snap/snapshot.ts";
import { restoredSnapshot, snapshotName } from "../snap/writer.ts";
import { RaftLog } from "../wal/raft-log.ts";
import { recordTypes, type WalRecord } from "../wal/segment.ts";
import { readWal } from "../wal/wal.ts";
import { appendRecords } from "../wal/writer.ts";

/** What `mend` did to a dir. */
export interface Mended extends Pick<ReplayStart, "index" | "keepsDb"> {
  /** The folder that holds what was in the way. */
  aside: string;
}

/** A log that keeps the record of one snapshot's marker. */
class MarkerSearch extends RaftLog {
  marker: WalRecord | undefined;
  readonly #index: number;

  constructor(index: number) {
    super();
    this.#index = index;
  }

  override take({ type, data }: WalRecord): void {
    super.take({ type, data });
    if (type === recordTypes.marker && new Message(data).number(1) === this.#index)
      this.marker = { type, data: Buffer.from(data) };
  }
}

function requireStart(dir: DataDirReport, mayLoseRestoredKeys: boolean): ReplayStart {
  if (!dir.replayStart)
    throw new Error(
      `the WAL of ${dir.path} can no longer be applied from where its db ends. \`muster doctor\` gives the steps`,
    );
  if (!losesRestoredKeys(dir)) return dir.replayStart;
  const loss = `${dir.path} began as a restore, and neither its WAL nor its db has the keys that it was restored with`;
  if (dir.membership?.members.length !== 1)
    throw new Error(`${loss}, so it would differ from the other members: replace it`);
  if (!mayLoseRestoredKeys)
    throw new Error(`${loss}. See \`muster doctor\`, or give --lose-restored-keys`);
  return dir.replayStart;
}

/** Without it etcd would start from index 1, and send a joiner only the log, which lacks the restored keys. */
async function writeFirstSnapshot(
  folder: string,
  wal: WalReport,
  start: ReplayStart,
): Promise<void> {
  const bytes = Buffer.from(restoredSnapshot(start, wal.founders));
  const { uid, gid, mode } = await stat(join(folder, "db"));
  await writeFileAtomic(join(folder, snapshotName(start)), bytes, { chown: { uid, gid }, mode });
}

/**
 * Makes etcd start from an earlier snapshot, which the db has reached, and apply the WAL from there.
 * Up to 3.6 it starts from the newest `.snap` file, and from 3.7 at the WAL's last marker. Cut short,
 * this leaves a dir that is mended or that needs it still. Resolves to null if there is nothing to do.
 */
export async function mend(
  dataDir: string,
  walDir: string | undefined,
  mayLoseRestoredKeys: boolean,
): Promise<Mended | null> {
  const dir = await inspectDataDir(dataDir, walDir);
  const { path, wal, holder, faults } = dir;
  if (holder.isHeld) throw new Error(`etcd is running on ${path}: stop it first`);
  if (faults[0]) throw new Error(faults[0].message);
  if (!wal) throw new Error(`there is no WAL in ${dir.walDir}. If it is elsewhere, give --wal-dir`);
  if (!isDbBehind(dir) && !lacksDb(dir)) return null;
  const start = requireStart(dir, mayLoseRestoredKeys);
  const { index, keepsDb } = start;
  const search = new MarkerSearch(index);
  const end = await readWal(dir.walDir, search);
  if (!end || !search.marker) throw new Error(`${dir.walDir} does not mark index ${index}`);

  const folder = snapDirOf(dir);
  const names = (await listNames(folder)) ?? [];
  const indexOf = (name: string): number => positionInName(name).index;
  const snapshots = names.filter(isSnapshotName);
  if (index > 0 && index === wal.restoredAt && !snapshots.some((name) => indexOf(name) === index))
    await writeFirstSnapshot(folder, wal, start);
  const aside = join(path, `muster-mended-${new Date().toISOString().replace(/[-:.]/g, "")}`);
  await mkdir(aside, { mode: 0o700 });
  const inTheWay = [
    ...names.filter((name) => name === "db" && !keepsDb),
    ...snapshots.filter((name) => indexOf(name) > index),
  ];
  for (const name of inTheWay) await rename(join(folder, name), join(aside, name));
  if (inTheWay.length > 0) await Promise.all([aside, path, folder].map(syncPath));
  await appendRecords(end, [search.marker]);
  await syncPath(end.path);
  return { index, keepsDb, aside };
}
