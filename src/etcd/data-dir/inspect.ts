import { stat } from "node:fs/promises";
import { join } from "node:path";
import { readRecord } from "./agent-record.ts";
import {
  clusterVersionOf,
  isProvablyEmpty,
  membershipOf,
  misrecordedMembers,
  type Parts,
  replayStartOf,
} from "./conclusions.ts";
import type { DbContents } from "./db/buckets.ts";
import { readDbContents } from "./db/db.ts";
import { faultAt } from "./faults.ts";
import { listNames } from "./files.ts";
import { findHolder } from "./holder.ts";
import { readLayout, snapDirOf } from "./layout.ts";
import { readProxyPeerUrls } from "./proxy.ts";
import { readRebuildNote } from "./recovery-folders.ts";
import type { DataDirFault, DataDirReport } from "./report.ts";
import { reread } from "./reread.ts";
import { readSnapshots } from "./snap/snap-dir.ts";
import { findStrays } from "./strays.ts";
import { RaftLog } from "./wal/raft-log.ts";
import { readWal } from "./wal/wal.ts";

/**
 * Reads all that a data dir tells, also while etcd runs. It changes nothing and never throws:
 * whatever cannot be read becomes a fault, and the other parts are still reported.
 */
export async function inspectDataDir(dataDir: string, walDir?: string): Promise<DataDirReport> {
  const report = await inspectOnce(dataDir, walDir);
  // A running etcd may have purged a snapshot between the reading of one part and the next.
  const mayHaveMoved =
    report.holder.isHeld !== false && report.faults.some(({ code }) => code === "log-gap");
  return mayHaveMoved ? inspectOnce(dataDir, walDir) : report;
}

async function inspectOnce(dataDir: string, walDir?: string): Promise<DataDirReport> {
  const faults: DataDirFault[] = [];
  async function attempt<Result>(
    place: string,
    read: () => Promise<Result>,
  ): Promise<Result | null> {
    try {
      return await read();
    } catch (error) {
      const { code, message } = faultAt(place, error);
      if (!faults.some((fault) => fault.message === message)) faults.push({ code, message });
      return null;
    }
  }

  // A folder that cannot be listed is there all the same.
  const layout = await readLayout(dataDir, walDir, (folder) =>
    attempt(folder, () => listNames(folder)).then(
      (names) => names ?? (faults.length > 0 ? [] : null),
    ),
  );
  const snapDir = snapDirOf(layout);
  const holder = await findHolder(layout);

  // The db goes first, so that a running etcd cannot make it look ahead of the WAL.
  const db = await attempt(snapDir, () => readDbIn(snapDir));
  let log = new RaftLog();
  const soundLog = await attempt(layout.walDir, () =>
    reread(async () => {
      log = new RaftLog();
      await readWal(layout.walDir, log);
      return log;
    }),
  );
  if (!soundLog) log.hasWrites = true;
  const wal = log.report(Date.now());
  const clusterVersion = db?.report.clusterVersion ?? null;
  const logged = soundLog &&
    wal && { markers: log.snapshots(), restoredAt: wal.restoredAt, clusterVersion };
  const snapshots = await attempt(snapDir, () => reread(() => readSnapshots(snapDir, logged)));

  const parts: Parts = { log, wal, db, snapshots };
  const canReplay = soundLog && (snapshots || wal?.isWhole);
  const membership = canReplay ? await attempt(snapDir, async () => membershipOf(parts)) : null;
  const proxyPeerUrls = await attempt(layout.path, () => readProxyPeerUrls(layout.path));
  const strays = await attempt(layout.path, () => findStrays(layout));
  const strayPaths = [...(strays ?? []), ...(snapshots?.brokenPaths ?? [])];
  const snapshot = snapshots?.usable;
  return {
    ...layout,
    holder,
    wal: wal && { ...wal, isWhole: wal.isWhole && soundLog !== null },
    db: db?.report ?? null,
    snapshot: snapshot
      ? { term: snapshot.term, index: snapshot.index, hasV2Keys: snapshot.hasV2Keys }
      : null,
    membership,
    replayStart: membership && replayStartOf(parts),
    misrecorded:
      (membership && (await attempt(snapDir, async () => misrecordedMembers(parts)))) ?? [],
    oldestFileAt: await findOldestTime([layout.walDir, snapDir]).catch(() => null),
    record: await readRecord(layout.path),
    unfinishedRebuild: await attempt(layout.path, () => readRebuildNote(layout)),
    proxyPeerUrls: proxyPeerUrls ?? [],
    clusterVersion: clusterVersionOf(parts),
    strayPaths,
    mayHoldData: faults.length > 0 || strayPaths.length > 0 || !isProvablyEmpty(parts),
    faults,
  };
}

async function readDbIn(snapDir: string): Promise<DbContents | null> {
  return (await listNames(snapDir))?.includes("db") ? readDbContents(join(snapDir, "db")) : null;
}

/** The db is left out, as a restore may bring an old one. A file system without birth times gives 0. */
async function findOldestTime(folders: readonly string[]): Promise<number | null> {
  const times: number[] = [];
  for (const folder of folders) {
    const oldest = (await listNames(folder))?.find((name) => /\.(wal|snap)$/.test(name));
    const file = oldest === undefined ? undefined : await stat(join(folder, oldest));
    if (file) times.push(file.mtimeMs, file.birthtimeMs || file.mtimeMs);
  }
  return times.length > 0 ? Math.min(...times) : null;
}
