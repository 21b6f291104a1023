import { join } from "node:path";
import { writeConsistentIndex } from "../db/db.ts";
import { encodeMessage } from "../protobuf.ts";
import { replaceRestoredSnapshot } from "../snap/writer.ts";
import { RaftLog } from "../wal/raft-log.ts";
import { recordTypes } from "../wal/segment.ts";
import { readWal } from "../wal/wal.ts";
import { appendRecords, hardState } from "../wal/writer.ts";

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
  const { term, confState } = await replaceRestoredSnapshot(snapDir, (old) => ({ ...old, index }));
  await appendRecords(end, [
    { type: recordTypes.marker, data: encodeMessage({ 1: index, 2: term, 3: confState }) },
    hardState(term, index),
  ]);
  await writeConsistentIndex(join(snapDir, "db"), index);
}
