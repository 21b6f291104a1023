import { setTimeout as sleep } from "node:timers/promises";
import { type Key, type KeyEvent, keyOf, rangeOf } from "../keys.ts";
import type { Connection } from "./connection.ts";

/** A prefix, and the revisions of it that are wanted. */
export interface ReplayRange {
  prefix: Key;
  first: number;
  last: number;
}

interface WatchAnswer {
  canceled: boolean;
  cancelReason: string;
  compactRevision: string;
  events: { type: number; kv: { key: Buffer; modRevision: string; version: string } }[];
}

// etcd serves watchers that are behind every 100 ms, with up to so many revisions each.
const fullBatch = 1000;
const quietTime = 500;

function eventOf({ type, kv }: WatchAnswer["events"][number]): KeyEvent {
  const kind = type === 1 ? "deleted" : kv.version === "1" ? "created" : "changed";
  return { key: keyOf(kv.key), revision: Number(kv.modRevision), kind };
}

/**
 * Reads past events by a watch, which has no end of its own: etcd's progress reports may overtake
 * events on older patches. It ends at a later event, a batch that is not full, or in silence once
 * the events add up to `growth` more keys. Nothing if `signal` comes first.
 */
export async function replay(
  connection: Connection,
  { prefix, first, last }: ReplayRange,
  growth: number,
  signal: AbortSignal,
): Promise<KeyEvent[] | undefined> {
  const done = new AbortController();
  const ended = AbortSignal.any([signal, done.signal]);
  // It asks for no fragments, as the time that etcd takes to cut them grows with the square of the events.
  const watch = (startRevision: number): AsyncGenerator<WatchAnswer> =>
    connection.stream("Watch", "Watch", ended, {
      createRequest: { ...rangeOf(prefix), startRevision },
    });
  // A new watch waits for the lock that etcd holds while it reads the history.
  const silence = async (stop: AbortSignal): Promise<undefined> => {
    await sleep(quietTime, undefined, { signal: stop });
    const probe = watch(0);
    await probe.next().finally(() => probe.return(undefined));
    return sleep(quietTime, undefined, { signal: stop });
  };
  const answers = watch(first);
  const events: KeyEvent[] = [];
  let missing = growth;
  try {
    for (;;) {
      const heard = new AbortController();
      const waits = [answers.next(), ...(missing === 0 ? [silence(heard.signal)] : [])];
      const next = await Promise.race(waits).finally(() => heard.abort());
      if (!next) return events;
      if (next.done) throw new Error("the watch timed out");
      const { canceled, cancelReason, compactRevision } = next.value;
      if (compactRevision !== "0") throw new Error("that revision has been compacted");
      if (canceled) throw new Error(cancelReason);
      const batch = new Set<number>();
      for (const event of next.value.events.map(eventOf)) {
        if (event.revision > last) return events;
        events.push(event);
        batch.add(event.revision);
        missing -= { created: 1, changed: 0, deleted: -1 }[event.kind];
      }
      if (batch.size === 0) continue;
      if (batch.has(last) || (batch.size < fullBatch && missing === 0)) return events;
    }
  } catch (error) {
    if (signal.aborted) return undefined;
    throw new Error((error as Error).message, { cause: error });
  } finally {
    done.abort();
  }
}
