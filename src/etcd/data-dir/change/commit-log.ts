import protobuf from "protobufjs";
import { endOf, type Position } from "../../position.ts";
import { RaftLog } from "../wal/raft-log.ts";
import { recordTypes } from "../wal/segment.ts";
import { readWal } from "../wal/wal.ts";
import {
  appendRecords,
  bytesField,
  hardState,
  type NewRecord,
  numberField,
} from "../wal/writer.ts";

const memberChangeKind = 1;

/** The entry that makes a learner a voter. etcd ignores it for a member that is one already. */
function promotion(memberId: string, { term, index }: Position): NewRecord {
  const id = BigInt(`0x${memberId}`);
  const change = protobuf.Writer.create()
    .uint32(numberField(3))
    .uint64({ low: Number(id & 0xffffffffn), high: Number(id >> 32n), unsigned: true })
    .uint32(bytesField(4))
    .string(`{"id":${id},"isPromote":true}`);
  const entry = protobuf.Writer.create()
    .uint32(numberField(1))
    .uint32(memberChangeKind)
    .uint32(numberField(2))
    .uint64(term)
    .uint32(numberField(3))
    .uint64(index)
    .uint32(bytesField(4))
    .bytes(change.finish());
  return { type: recordTypes.entry, data: entry.finish() };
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
