import type { Key } from "../../etcd/keys.ts";
import { describeFailure, isTooLarge } from "../../etcd/live/failure.ts";
import type { KeyClient } from "../../etcd/live/key-client.ts";
import { type Difference, fingerprintOf, standingOf } from "./changes.ts";
import type { Spool } from "./spool.ts";

/** What came of the writes. */
export interface Outcome {
  /** How many keys are as they were now. */
  done: number;
  /** Another client wrote or deleted them after the look. */
  changed: Key[];
  /** Their lease ended after the look. */
  leaseGone: Key[];
  /** With its condition, the write is more than etcd takes in one request. */
  tooLarge: Key[];
  /** Why the rest was not written. */
  failure?: string;
}

/** The most that one transaction holds. */
export interface Bounds {
  keys: number;
  bytes: number;
}

// etcd's default for operations, and a third of that for a request.
const usualBounds: Bounds = { keys: 128, bytes: 512 * 1024 };

const bytesIn = ({ key, size }: Difference): number => 2 * key.length + size;

/** The writes from `start` on that fit the bounds, and at least one. */
export function nextBatch(
  writes: readonly Difference[],
  start: number,
  { keys, bytes }: Bounds,
): Difference[] {
  const batch = writes.slice(start, start + keys);
  let sum = 0;
  const over = batch.findIndex((each) => {
    sum += bytesIn(each);
    return sum > bytes;
  });
  return over === -1 ? batch : batch.slice(0, Math.max(over, 1));
}

/** Writes each key only while it is as the look found it. A key that cannot be written stops no other. */
export async function apply(
  client: Pick<KeyClient, "read" | "write">,
  writes: readonly Difference[],
  values: Pick<Spool, "read">,
  onProgress: (count: number) => void,
): Promise<Outcome> {
  const outcome: Outcome = { done: 0, changed: [], leaseGone: [], tooLarge: [] };
  const bounds = { ...usualBounds };

  const send = (batch: readonly Difference[]): Promise<boolean> =>
    client.write(
      batch.map(({ key, past, present, offset, size }) => ({
        key,
        modRevision: present?.modRevision ?? 0,
        value: past && values.read(offset, size),
        lease: past?.lease,
      })),
    );

  // A transaction that timed out may have been made, so a key that is as wanted counts as done.
  async function keepDue(batch: readonly Difference[]): Promise<Difference[]> {
    const states = await Promise.all(
      batch.map(({ key }) => client.read(key).then((state) => state && fingerprintOf(state))),
    );
    return batch.filter((each, place) => {
      const standing = standingOf(each, states[place]);
      if (standing === "done") outcome.done++;
      if (standing === "changed") outcome.changed.push(each.key);
      return standing === "due";
    });
  }

  async function write(batch: readonly Difference[]): Promise<void> {
    const [first] = batch;
    if (!first) return;
    const result = await send(batch).catch((error: Error) => error);
    if (result === false) return write(await keepDue(batch));
    if (result === true) {
      outcome.done += batch.length;
      return;
    }
    const isLeaseGone = /lease not found/.test(result.message);
    if (!isLeaseGone && !isTooLarge(result)) throw result;
    if (batch.length === 1) {
      outcome[isLeaseGone ? "leaseGone" : "tooLarge"].push(first.key);
      return;
    }
    const half = Math.ceil(batch.length / 2);
    if (/too many operations/.test(result.message)) bounds.keys = half;
    else if (!isLeaseGone) bounds.bytes /= 2;
    await write(batch.slice(0, half));
    await write(batch.slice(half));
  }

  try {
    for (let start = 0; start < writes.length; ) {
      const batch = nextBatch(writes, start, bounds);
      await write(batch);
      start += batch.length;
      onProgress(start);
    }
  } catch (error) {
    outcome.failure = describeFailure(error);
  }
  return outcome;
}
