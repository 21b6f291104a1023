import { endOf, type Position } from "../../position.ts";
import { encodeMessage } from "../protobuf.ts";
import { entryKinds } from "../wal/entries.ts";
import { RaftLog } from "../wal/raft-log.ts";
import { recordTypes } from "../wal/segment.ts";
import { readWal } from "../wal/wal.ts";
import { appendRecords, hardState, type NewRecord } from "../wal/writer.ts";

/** The entry that makes a learner a voter. etcd ignores it for a member that is one already. */
function promotion(memberId: string, { term, index }: Position): NewRecord {
  const id = BigInt(`0x${memberId}`);
  const change = encodeMessage({ 3: id, 4: `{"id":${id},"isPromote":true}` });
  const entry = encodeMessage({ 1: entryKinds.memberChange, 2: term, 3: index, 4: change });
  return { type: recordTypes.entry, data: entry };
}

/**
 * Marks every entry in a copy of a WAL as committed. A forced start drops what is above the commit
 * index, and the WAL learns of a commit only after the write was acknowledged. It panics on a
 * learner, so that is promoted in one more entry. Resolves to the index of the last entry that counts.
 */
export async function commitWholeLog(walDir: string, isLearner: boolean): Promise<number> {
  const log = new RaftLog();
  const end = await readWal(walDir, log);
  const wal = log.report(Date.now());
  if (!end || !wal) throw new Error(`there is no WAL in ${walDir}`);
  // etcd stops at its own removal. It was sent nothing after that.
  const ownRemoval = log.changes.find(
    (change) =>
      change.index > wal.commit && change.action === "remove" && change.member.id === wal.memberId,
  );
  const commit = ownRemoval ? ownRemoval.index - 1 : wal.lastIndex;
  if (commit <= wal.commit && !isLearner) return commit;
  const { term } = endOf(wal);
  const records = isLearner
    ? [promotion(wal.memberId, { term, index: commit + 1 }), hardState(term, commit + 1)]
    : [hardState(term, commit)];
  await appendRecords(end, records);
  return commit;
}
