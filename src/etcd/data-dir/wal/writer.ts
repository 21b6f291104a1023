import { appendFile, truncate } from "node:fs/promises";
import { checksum } from "../checksum.ts";
import { encodeMessage } from "../protobuf.ts";
import { recordTypes } from "./segment.ts";
import type { WalEnd } from "./wal.ts";

/** A record that is yet to be written. */
export interface NewRecord {
  type: number;
  data: Uint8Array;
}

/** A hard state without a vote. */
export function hardState(term: number, commit: number): NewRecord {
  return { type: recordTypes.hardState, data: encodeMessage({ 1: term, 3: commit }) };
}

/** Frames records as etcd 3 does it. Each checksum carries on from the one before. */
function frame([first, ...rest]: readonly NewRecord[], previousCrc: number): Buffer {
  if (!first) return Buffer.alloc(0);
  const crc = checksum(first.data, previousCrc);
  const record = encodeMessage({ 1: first.type, 2: crc, 3: first.data });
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
