import protobuf from "protobufjs/minimal.js";
import { limits } from "./limits.ts";

const varint = 0;
const lengthDelimited = 2;
const noBytes = Buffer.alloc(0);

/** A protobuf message without a schema. A missing field is zero or empty; a wrong type throws. */
export class Message {
  private readonly fields: { field: number; value: bigint | Buffer }[] = [];

  constructor(bytes: Buffer) {
    const reader = protobuf.Reader.create(bytes);
    while (reader.pos < reader.len) {
      if (this.fields.length === limits.fieldsPerMessage) throw new Error("too many fields");
      const tag = reader.uint32();
      this.fields.push({ field: tag >>> 3, value: readValue(reader, bytes, tag & 7) });
    }
    if (reader.pos > reader.len) throw new Error("a field is cut short");
  }

  /** The numbers of the fields that are present. */
  numbers(): number[] {
    return this.fields.map(({ field }) => field);
  }

  has(field: number): boolean {
    return this.last(field) !== undefined;
  }

  bigint(field: number): bigint {
    const value = this.last(field) ?? 0n;
    if (typeof value !== "bigint") throw new Error(`field ${field} is not a number`);
    return value;
  }

  number(field: number): number {
    return safeNumber(this.bigint(field));
  }

  /** An id, as etcd prints it. */
  id(field: number): string {
    return this.bigint(field).toString(16);
  }

  bytes(field: number): Buffer {
    return asBytes(this.last(field) ?? noBytes);
  }

  text(field: number): string {
    return this.bytes(field).toString();
  }

  texts(wanted: number): string[] {
    return this.fields
      .filter(({ field }) => field === wanted)
      .map(({ value }) => asBytes(value).toString());
  }

  message(field: number): Message {
    return new Message(this.bytes(field));
  }

  private last(wanted: number): bigint | Buffer | undefined {
    return this.fields.findLast(({ field }) => field === wanted)?.value;
  }
}

/** The value of a field. A list is a repeated field. */
type Value = number | bigint | string | Uint8Array | readonly bigint[];

/** Writes a message from its fields, by number. */
export function encodeMessage(fields: Record<number, Value>): Uint8Array {
  const writer = protobuf.Writer.create();
  for (const [field, values] of Object.entries(fields)) {
    const tag = Number(field) << 3;
    for (const value of [values].flat()) {
      if (typeof value === "string") writer.uint32(tag | lengthDelimited).string(value);
      else if (value instanceof Uint8Array) writer.uint32(tag | lengthDelimited).bytes(value);
      else {
        const [low, high] = [Number(BigInt(value) & 0xffffffffn), Number(BigInt(value) >> 32n)];
        writer.uint32(tag | varint).uint64({ low, high, unsigned: true });
      }
    }
  }
  return writer.finish();
}

/** The start of a message whose last field may be too large to load. */
export interface Prefix {
  /** The number fields before it. */
  numbers: Map<number, number>;
  /** Where the value of the first length-delimited field lies; empty at the end if none. */
  start: number;
  end: number;
}

/** Reads up to the first length-delimited field, from the first bytes of a message. */
export function readPrefix(bytes: Buffer): Prefix {
  const reader = protobuf.Reader.create(bytes);
  const numbers = new Map<number, number>();
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    const value = reader.uint32();
    if ((tag & 7) === lengthDelimited)
      return { numbers, start: reader.pos, end: reader.pos + value };
    if ((tag & 7) !== varint) throw new Error("a field has an unknown type");
    numbers.set(tag >>> 3, value);
  }
  return { numbers, start: reader.pos, end: reader.pos };
}

/** A term, index or size, none of which comes near 2^53 in sound files. */
export function safeNumber(value: bigint): number {
  if (value > Number.MAX_SAFE_INTEGER) throw new Error(`the number ${value} is out of range`);
  return Number(value);
}

function readValue(reader: protobuf.Reader, bytes: Buffer, wireType: number): bigint | Buffer {
  if (wireType === varint) {
    const { low, high } = reader.uint64();
    return high === 0 ? BigInt(low >>> 0) : (BigInt(high >>> 0) << 32n) | BigInt(low >>> 0);
  }
  if (wireType !== lengthDelimited) throw new Error("a field has an unknown type");
  const length = reader.uint32();
  reader.skip(length);
  return bytes.subarray(reader.pos - length, reader.pos);
}

function asBytes(value: bigint | Buffer): Buffer {
  if (typeof value === "bigint") throw new Error("a number stands where bytes belong");
  return value;
}
