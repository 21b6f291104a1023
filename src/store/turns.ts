import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { Refusal } from "../discovery/refusal.ts";
import type { Store } from "./store.ts";

/** From this size on, the work for a token takes milliseconds. */
export const heavyBytes = 128 * 1024;
const mostWaiting = 1024;
const shortestRest = 10;
const longestRest = 250;

interface Job {
  run(): Promise<void>;
  reject(error: unknown): void;
}

/** The reads of one token. The line that has been given the fewest bytes goes next. */
interface Line {
  jobs: Job[];
  bytes: number;
  due: number;
}

/**
 * Heavy tokens are read and written one at a time, in half of the service's time. So other requests
 * pass between them, and however many wait, few are in memory.
 */
export class Turns {
  readonly #weights = new LRUCache<string, number>({ maxSize: 100_000, sizeCalculation: () => 1 });
  /** One follows each read, as whoever waits for a write still holds what it has read. */
  readonly #writes: Job[] = [];
  readonly #lines = new Map<string, Line>();
  #waiting = 0;
  #lastDue = 0;
  #isRunning = false;

  /** A store tells the size of each token that it loads. */
  weigh(id: string, bytes: number): void {
    if (bytes >= heavyBytes) this.#weights.set(id, bytes);
    else this.#weights.delete(id);
  }

  /** Reads so many bytes in their turn. With too many waiting, the longest line loses its last. */
  read<Value>(name: string, bytes: number, work: () => Promise<Value>): Promise<Value> {
    const line = this.#lines.get(name) ?? { jobs: [], bytes, due: this.#lastDue + bytes };
    this.#lines.set(name, line);
    const done = this.#add(line.jobs, work);
    if (++this.#waiting > mostWaiting) {
      const [longest, { jobs }] = this.#lineWithLeast(({ jobs }) => -jobs.length);
      jobs.pop()?.reject(new Refusal("unavailable", "too many requests wait: try again shortly"));
      this.#leave(longest, jobs);
    }
    return done;
  }

  /** A store's `get` and `update`, in turns. A token that proves heavy as it is loaded is let go, and waits. */
  around({ get, update }: Pick<Store, "get" | "update">): Pick<Store, "get" | "update"> {
    const weights = this.#weights;
    const postponed = { result: undefined as never };
    return {
      get: async (id) => {
        if (!weights.has(id)) {
          const records = await get(id);
          if (!weights.has(id)) return records;
        }
        return this.read(id, weights.get(id) ?? heavyBytes, () => get(id));
      },
      update: async (id, rule) => {
        if (!weights.has(id)) {
          const done = await update(id, (records) => (weights.has(id) ? postponed : rule(records)));
          if (done !== postponed) return done;
        }
        return this.#add(this.#writes, () => update(id, rule));
      },
    };
  }

  #add<Value>(jobs: Job[], work: () => Promise<Value>): Promise<Value> {
    return new Promise((resolve, reject) => {
      jobs.push({ run: () => work().then(resolve, reject), reject });
      if (!this.#isRunning) void this.#runAll();
    });
  }

  #lineWithLeast(measure: (line: Line) => number): [string, Line] {
    return [...this.#lines].reduce((a, b) => (measure(b[1]) < measure(a[1]) ? b : a));
  }

  #leave(name: string, jobs: readonly Job[]): void {
    this.#waiting--;
    if (jobs.length === 0) this.#lines.delete(name);
  }

  #nextRead(): Job | undefined {
    if (this.#lines.size === 0) return undefined;
    const [name, line] = this.#lineWithLeast(({ due }) => due);
    this.#lastDue = line.due;
    line.due += line.bytes;
    const job = line.jobs.shift();
    this.#leave(name, line.jobs);
    return job;
  }

  async #runAll(): Promise<void> {
    this.#isRunning = true;
    for (let busy = 0, turn = 0; this.#writes.length + this.#lines.size > 0; turn++) {
      const before = performance.eventLoopUtilization();
      const read = turn % 2 === 1 ? this.#nextRead() : undefined;
      await (read ?? this.#writes.shift() ?? this.#nextRead())?.run();
      // By then the caller has done its own work on the token.
      await nextTurn();
      busy += performance.eventLoopUtilization(before).active;
      if (busy < shortestRest) continue;
      await sleep(Math.min(busy, longestRest));
      busy = 0;
    }
    this.#isRunning = false;
  }
}
