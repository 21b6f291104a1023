import { createHash } from "node:crypto";
import type { Fingerprint } from "../report.ts";
import type { Publication, RaftEntry } from "./entries.ts";

const firstEntries = 64;
const stepsBack = 16;
const clockPeriod = 2 ** 40;

/**
 * An entry's hash, by which two logs with the same ids can be told apart. Null for an empty entry,
 * which is alike in all logs, and for one of term 1, which each founder writes for itself.
 */
export function fingerprintOf({ term, index, data }: RaftEntry): Fingerprint | null {
  if (term <= 1 || data.length === 0) return null;
  return { term, index, hash: createHash("sha256").update(data).digest("hex").slice(0, 16) };
}

/**
 * Keeps the first entries, and for each power of two its last few multiples. So two logs share
 * samples even when one is far behind, and the count grows only with the logarithm of the index.
 */
export function sample(fingerprints: Fingerprint[], lastIndex: number): Fingerprint[] {
  return fingerprints.filter(({ index }) => {
    const step = 2 ** Math.ceil(Math.log2((lastIndex - index + 1) / stepsBack));
    return index <= firstEntries || index % step === 0;
  });
}

/**
 * When the process that published started. A request id is 16 bits of the member id, 40 bits of
 * that time and a counter; of the times that fit, the one nearest to `now` is meant.
 */
export function startTimeOf({ id, requestId }: Publication, now: number): number | null {
  if (requestId >> 48n !== BigInt.asUintN(16, BigInt(`0x${id}`))) return null;
  const time = Number(BigInt.asUintN(40, requestId >> 8n));
  return time + Math.round((now - time) / clockPeriod) * clockPeriod;
}
