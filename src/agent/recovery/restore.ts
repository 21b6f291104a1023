import { join } from "node:path";
import {
  originOf,
  type RecoveryFailure,
  type RecoveryOrder,
  sourceOf,
} from "../../cluster/recovery/recovery.ts";
import { raiseIndex } from "../../etcd/data-dir/change/raise-index.ts";
import { readConsistentIndex, readDb, readDbStanding } from "../../etcd/data-dir/db/db.ts";
import type { DataDirReport } from "../../etcd/data-dir/report.ts";
import { findSnapshotTool, restoreSnapshot, revisionBump } from "../../etcd/snapshot-tool.ts";
import { minorOf } from "../../etcd/version.ts";
import { isOlderThanData } from "../../etcd/version-rules.ts";
import { refuseIf } from "../../operations/operation.ts";
import { roomToRestore, whyNoRoom } from "../../operations/recovery/sources.ts";
import { parseReference } from "../../snapshots/reference.ts";
import { withStore } from "../../snapshots/with-store.ts";
import type { Program } from "../act/etcd-process.ts";
import { atFullSpeed } from "../settings/frugality.ts";
import type { NodeSettings } from "../settings/node.ts";
import { freeBytesAt, sizesOf } from "./disk.ts";
import { stage } from "./folders.ts";
import { proveStart } from "./prove.ts";
import { type Replayed, replayIntoCopy } from "./replay.ts";

/** The node on which a new cluster begins. */
export type Founder = Pick<
  NodeSettings,
  "name" | "peerUrls" | "clientUrls" | "dataDir" | "walDir" | "version" | "snapshots"
>;

/** A snapshot that is damaged, or that this node's etcd is too old for. */
export class UnusableSnapshot extends Error {
  readonly why: RecoveryFailure;

  constructor(message: string, why: RecoveryFailure) {
    super(message);
    this.why = why;
  }
}

async function requireRoom(dataDir: string, neededBytes: number): Promise<void> {
  refuseIf(whyNoRoom(await freeBytesAt(dataDir), neededBytes));
}

function fetchSnapshot(
  node: Founder,
  source: string,
  scratchDir: string,
  signal: AbortSignal,
): Promise<string> {
  const { location = node.snapshots?.location, name } = parseReference(source);
  if (location === undefined) throw new Error("its agent has --snapshot-to off");
  return withStore(location, async (store) => {
    const { size } = await store.readPart(name, 0, 1);
    await requireRoom(node.dataDir, roomToRestore(size));
    return atFullSpeed(() => store.fetch(name, join(scratchDir, "snapshot.db"), signal));
  });
}

async function copySurvivor(
  node: Founder,
  dir: DataDirReport | undefined,
  scratchDir: string,
  program: Program,
  signal: AbortSignal,
): Promise<Replayed> {
  if (!dir) throw new Error("etcd is running on its data dir");
  const { dbBytes, walBytes } = await sizesOf(dir);
  await requireRoom(node.dataDir, roomToRestore(dbBytes, walBytes));
  return replayIntoCopy(dir, scratchDir, program, signal);
}

/** The tool checks the hash too, so a snapshot is read a second time only to name the cause of a failure. */
async function explain(
  error: Error,
  path: string,
  snapshot: string,
  version: string | null,
): Promise<Error> {
  const db = await readDb(path).catch((fault: NodeJS.ErrnoException) => fault);
  if (db instanceof Error) {
    const damage = `${snapshot} is damaged: ${db.message.replace(`${path}: `, "it ")}`;
    return db.code === "damaged" ? new UnusableSnapshot(damage, { isDamaged: true }) : error;
  }
  if (!version || !db.clusterVersion || !isOlderThanData(version, db.clusterVersion)) return error;
  const neededVersion = minorOf(db.clusterVersion);
  return new UnusableSnapshot(
    `the data needs etcd ${neededVersion}, and this node has ${minorOf(version)}: ${error.message}`,
    { neededVersion },
  );
}

/** Makes the new cluster's first data dir beside the old one, which it only reads, and sees that it starts. */
export async function restoreFounder(
  { node, dir }: { node: Founder; dir: DataDirReport | undefined },
  recovery: RecoveryOrder,
  program: Program,
  signal: AbortSignal,
): Promise<void> {
  const { id, revisionFloor } = recovery;
  const snapshot = sourceOf(recovery);
  const tool = await findSnapshotTool(program.path, node.version);
  await stage(node, id, async (newDir, scratchDir) => {
    const { dbPath: path, carryV2KeysTo }: Replayed = snapshot
      ? { dbPath: await fetchSnapshot(node, snapshot, scratchDir, signal) }
      : await copySurvivor(node, dir, scratchDir, program, signal);
    const file = { path, hasHash: snapshot !== undefined };
    // A download makes room for the trial, and then only the restored db tells of it.
    let dbPath = path;
    try {
      const bump = Math.max(revisionFloor - (await readDbStanding(path)).revision, revisionBump);
      const { seed } = originOf(recovery);
      await restoreSnapshot(tool, file, { node, dataDir: newDir, seed, bump }, signal);
      await carryV2KeysTo?.(newDir);
      // The floor grows with each recovery, also where the source is older than the last one.
      const index = Math.max(revisionFloor, (await readConsistentIndex(path)) + revisionBump);
      await raiseIndex(newDir, index);
      dbPath = join(newDir, "member/snap/db");
      await proveStart(newDir, scratchDir, program, signal);
    } catch (error) {
      if (!snapshot || signal.aborted) throw error;
      throw await explain(error as Error, dbPath, snapshot, node.version);
    }
  });
}
