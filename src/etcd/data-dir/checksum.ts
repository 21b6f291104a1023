import crc32c from "crc-32/crc32c.js";

/** Continues a CRC-32C, unsigned as etcd stores it. */
export function checksum(bytes: Uint8Array, previous: number): number {
  return crc32c.buf(bytes, previous) >>> 0;
}
