import { checksum } from "../checksum.ts";
import { Fault, faultAt } from "../faults.ts";
import type { FileWindow } from "../files.ts";
import { limits } from "../limits.ts";
import { readPrefix } from "../protobuf.ts";

/** The types of WAL records. */
export const recordTypes = { metadata: 1, entry: 2, hardState: 3, seed: 4, marker: 5 };

/** A record with a good checksum. Its data is valid only until the next one is read. */
export interface WalRecord {
  type: number;
  data: Buffer;
}

/** Where reading a segment stopped. */
export interface SegmentEnd {
  /** The running checksum, which the next segment continues. */
  crc: number | null;
  /** It ends in a record that was only partly written. */
  isTorn: boolean;
  /** Where the next record would begin. */
  offset: number;
}

interface Frame extends WalRecord {
  crc: number;
  next: number;
}

const lengthBytes = 8;
/** Enough for a record's type, checksum and data length. */
const prefixBytes = 16;
const sectorBytes = 512;
const zeros = Buffer.alloc(limits.windowBytes);

/** Passes each record of a segment to `take`. `seed` is null for the oldest segment. */
export async function readSegment(
  file: FileWindow,
  seed: number | null,
  take: (record: WalRecord) => void,
): Promise<SegmentEnd> {
  let crc = seed;
  let offset = 0;
  try {
    for (;;) {
      const frame = await readFrame(file, offset, crc).catch(() => null);
      if (!frame) return { crc, offset, isTorn: await endsTorn(file, offset, crc) };
      if ((frame.type === recordTypes.seed) !== (offset === 0))
        throw new Error("a checksum seed is missing or out of place");
      if (offset > 0) take(frame);
      ({ crc, next: offset } = frame);
    }
  } catch (error) {
    throw faultAt(`offset ${offset}`, error);
  }
}

/** etcd 2 writes a plain length; later versions put the length of the padding in its top byte. */
function frameSize(head: Buffer): { length: number; padding: number } {
  const top = head.readUInt8(7);
  if (top !== 0 && (top & 0xf8) !== 0x80) throw new Error("a record has a bad length");
  return { length: head.readUIntLE(0, 6) + head.readUInt8(6) * 2 ** 48, padding: top & 7 };
}

/** Checks the frame's length against the record's own before anything is allocated. */
function recordPrefix(head: Buffer, length: number): ReturnType<typeof readPrefix> {
  const prefix = readPrefix(head.subarray(lengthBytes, lengthBytes + length));
  if (prefix.end !== length) throw new Error("a record has a bad length");
  return prefix;
}

async function readFrame(file: FileWindow, offset: number, crc: number | null): Promise<Frame> {
  const head = await file.read(offset, lengthBytes + prefixBytes);
  const { length, padding } = frameSize(head);
  if (length === 0) throw new Error("the log goes on after a stretch of zeros");
  const { numbers, start } = recordPrefix(head, length);
  if (length > limits.recordBytes)
    throw new Fault("unknown-layout", `a record of ${length} bytes is too large to read`);
  const record = await file.read(offset + lengthBytes, length + padding);
  if (record.length < length + padding) throw new Error("a record is cut short");
  const data = record.subarray(start, length);
  const stored = numbers.get(2) ?? 0;
  if (stored !== checksum(data, crc ?? stored)) throw new Error("a record fails its checksum");
  const next = offset + lengthBytes + length + padding;
  return { type: numbers.get(1) ?? 0, data, crc: stored, next };
}

/**
 * Judges what follows the last good record, and throws if it is damage. etcd stops at the first
 * zeros, but records behind them would be data, so the whole rest is looked at.
 */
async function endsTorn(file: FileWindow, offset: number, crc: number | null): Promise<boolean> {
  file.forget();
  const written = await endOfWritten(file, offset);
  if (written === offset) return false;
  file.forget();
  try {
    // If it reads now, a running etcd has just appended it, and the log so far is sound.
    await readFrame(file, offset, crc);
    return false;
  } catch (error) {
    if (await isPartlyWritten(file, offset, written)) return true;
    throw error;
  }
}

/** A write stops at the end of the file or at a sector, and nothing comes after it. */
async function isPartlyWritten(
  file: FileWindow,
  offset: number,
  written: number,
): Promise<boolean> {
  const stop = Math.min(Math.ceil(written / sectorBytes) * sectorBytes, await file.size());
  if (stop < offset + lengthBytes) return true;
  const head = await file.read(offset, lengthBytes + prefixBytes);
  const { length, padding } = frameSize(head);
  if (length === 0 || stop >= offset + lengthBytes + length + padding) return false;
  return stop < offset + lengthBytes + prefixBytes || recordPrefix(head, length).end === length;
}

/** The offset after the last byte that is not zero, or `start` if there is none. */
async function endOfWritten(file: FileWindow, start: number): Promise<number> {
  const size = await file.size();
  if (size - start > limits.segmentTailBytes)
    throw new Fault("unknown-layout", "the rest of the file is far too long for a segment");
  let offset = start;
  let end = start;
  for await (const chunk of file.chunks(start, size)) {
    if (!chunk.equals(zeros.subarray(0, chunk.length)))
      end = offset + chunk.findLastIndex((byte) => byte !== 0) + 1;
    offset += limits.windowBytes;
  }
  return end;
}
