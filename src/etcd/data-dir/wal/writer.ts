import { appendFile, truncate } from "node:fs/promises";
import protobuf from "protobufjs";
import { checksum } from "../checksum.ts";
import { recordTypes } from "./segment.ts";
import type { WalEnd } from "./wal.ts";

/** The tag of a protobuf field that holds a number. */
export const numberField = (field: number): number => field << 3;
/** The tag of one that holds bytes or a message. */
export const bytesField = (field: number): number => (field << 3) | 2;

/** A record that is yet to be written. */
export interface NewRecord {
  type: number;
  data: Uint8Array;
}

/** A hard state without a vote. */
export function hardState(term: number, commit: number): NewRecord {
  const state = protobuf.Writer.create()
    .uint32(numberField(1))
    .uint64(term)
    .uint32(numberField(3))
    .uint64(commit);
  return { type: recordTypes.hardState, data: state.finish() };
}

/** Frames records as etcd 3 does it. Each checksum carries on from the one before. */
function frame([first, ...rest]: readonly NewRecord[], previousCrc: number): Buffer {
  if (!first) return Buffer.alloc(0);
  const crc = checksum(first.data, previousCrc);
  const record = protobuf.Writer.create()
    .uint32(numberField(1))
    .uint32(first.type)
    .uint32(numberField(2))
    .uint32(crc)
    .uint32(bytesField(3))
    .bytes(first.data)
    .finish();
  const padding = (8 - (record.length % 8)) % 8;
  const head = Buffer.alloc(8);
  head.writeUInt32LE(record.length);
  if (padding > 0) head.writeUInt8(0x80 | padding, 7);
  return Buffer.concat([head, record, Buffer.alloc(padding), frame(rest, crc)]);
}

/** Writes records after the last one of a WAL that no etcd has open. */
export async function appendRecords(end: WalEnd, records: readonly NewRecord[]): Promise<void> {
  await truncate(end.path, end.offset);
  await appendFile(end.path, frame(records, end.crc ?? 0));
}
