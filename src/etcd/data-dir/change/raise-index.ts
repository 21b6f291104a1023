import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import protobuf from "protobufjs";
import { writeConsistentIndex } from "../db/db.ts";
import { Message } from "../protobuf.ts";
import { isSnapshotName } from "../snap/snapshot.ts";
import { RaftLog } from "../wal/raft-log.ts";
import { recordTypes } from "../wal/segment.ts";
import { readWal } from "../wal/wal.ts";
import { appendRecords, bytesField, hardState, numberField } from "../wal/writer.ts";
import { snapFileOf } from "./restored-snapshot.ts";

/** Replaces the one `.snap` file of a restore by the same at another index. Resolves to its term and its voters. */
async function moveSnapshot(
  snapDir: string,
  index: number,
): Promise<{ term: number; confState: Buffer }> {
  const [name, ...more] = (await readdir(snapDir)).filter(isSnapshotName);
  if (name === undefined || more.length > 0)
    throw new Error(`${snapDir} is not as a restore leaves it`);
  const old = new Message(await readFile(join(snapDir, name))).message(2);
  const [confState, term] = [old.message(2).bytes(1), old.message(2).number(3)];
  const moved = snapFileOf({ term, index }, old.bytes(1), confState);
  await rm(join(snapDir, name));
  await writeFile(join(snapDir, moved.name), moved.bytes, { mode: 0o600 });
  return { term, confState };
}

/**
 * Makes the log of a dir that was just restored, and has never run, go on from a higher index. The
 * dir is then like that of a member that has received a snapshot from its leader.
 *
 * A password login's token holds the index at which it was given, and etcd waits for that index
 * before it looks at the token. In a log that starts over, clients would hang instead of logging in again.
 */
export async function raiseIndex(dataDir: string, index: number): Promise<void> {
  const [snapDir, walDir] = [join(dataDir, "member/snap"), join(dataDir, "member/wal")];
  const end = await readWal(walDir, new RaftLog());
  if (!end) throw new Error(`there is no WAL in ${walDir}`);
  const { term, confState } = await moveSnapshot(snapDir, index);
  const marker = protobuf.Writer.create()
    .uint32(numberField(1))
    .uint64(index)
    .uint32(numberField(2))
    .uint64(term)
    .uint32(bytesField(3))
    .bytes(confState);
  await appendRecords(end, [
    { type: recordTypes.marker, data: marker.finish() },
    hardState(term, index),
  ]);
  await writeConsistentIndex(join(snapDir, "db"), index);
}
