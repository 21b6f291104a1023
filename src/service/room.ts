import { Refusal } from "../discovery/refusal.ts";
import type { Records } from "../fleet/records.ts";
import { eventsShare, fullnessOf, isCrowded, refuseGrowth } from "../fleet/room.ts";
import type { SourceUsage } from "../fleet/stranger-store.ts";
import { eventBytes, strangerBytes } from "../fleet/strangers.ts";
import type { Store, Update } from "../store/store.ts";

// A count scans the tokens, so it gets a fiftieth of the time at most.
const recountRestFactor = 50;
// Trimming starts with a scan of the audit log, so it goes further than it must.
const trimmedShare = 0.9;

/** Keeps what strangers store within a limit. It counts once, and then follows this process's writes. */
export class Room {
  /** In bytes; 0 is no limit. */
  readonly limit: number;
  readonly #store: Store;
  #bySource = new Map<string, SourceUsage>();
  #all = { tokens: 0, bytes: 0 };
  #eventBytes = 0;
  #recountAt = 0;
  /** The changes that a count in progress may have missed. Those that it has not count twice until the next. */
  #meanwhile: SourceUsage[] | undefined;

  constructor(store: Store, limit: number) {
    this.#store = store;
    this.limit = limit;
  }

  get #usage(): { limit: number; all: number } {
    const limit = (1 - eventsShare) * (this.limit || Number.POSITIVE_INFINITY);
    return { limit, all: this.#all.bytes };
  }

  get tokens(): number {
    return Math.max(0, this.#all.tokens);
  }

  /** Of tokens and audit events together. */
  get bytes(): number {
    return Math.max(0, this.#all.bytes + this.#eventBytes);
  }

  get fullness(): number {
    return fullnessOf(this.#usage);
  }

  get isCrowded(): boolean {
    return isCrowded(this.#usage);
  }

  /** The addresses that take the most. */
  largestSources(count: number): SourceUsage[] {
    return [...this.#bySource.values()].sort((a, b) => b.bytes - a.bytes).slice(0, count);
  }

  /** Charges a write before it is stored, so that writes side by side cannot all take the same room. Returns how to undo that. */
  charge(
    before: Records | undefined,
    update: Update<unknown>,
    mayRefuse: boolean,
  ): (() => void) | undefined {
    const { records, successor, audit = [], result } = update;
    const source = (before ?? records)?.tags.stranger?.source;
    if (source === undefined || records === undefined) return undefined;
    const [was, is, born] = [
      strangerBytes(before),
      strangerBytes(records),
      strangerBytes(successor),
    ];
    const bytes = is + born - was;
    if (mayRefuse && bytes > 0) {
      const own = this.#bySource.get(source)?.bytes ?? 0;
      const refusal = refuseGrowth(before, bytes, { ...this.#usage, own });
      // A write that only records a refusal answers with that one.
      if (refusal) throw result instanceof Refusal ? result : refusal;
    }
    const tokens = Math.sign(is) + Math.sign(born) - Math.sign(was);
    for (const event of audit) this.#eventBytes += eventBytes(event);
    if (bytes === 0 && tokens === 0) return undefined;
    this.#add({ source, tokens, bytes });
    return () => this.#add({ source, tokens: -tokens, bytes: -bytes });
  }

  #add(change: SourceUsage): void {
    const { source, tokens, bytes } = change;
    const own = this.#bySource.get(source) ?? { source, tokens: 0, bytes: 0 };
    for (const usage of [own, this.#all]) {
      usage.tokens += tokens;
      usage.bytes += bytes;
    }
    if (own.tokens > 0) this.#bySource.set(source, own);
    else this.#bySource.delete(source);
    this.#meanwhile?.push(change);
  }

  /** Counts what is stored. Only other replicas' writes make that needed again. */
  async recount(): Promise<void> {
    if (this.#meanwhile || performance.now() < this.#recountAt) return;
    const { strangers, replicas } = this.#store;
    const start = performance.now();
    const meanwhile: SourceUsage[] = [];
    this.#meanwhile = meanwhile;
    try {
      this.#eventBytes = await strangers.eventBytes();
      meanwhile.length = 0;
      const usage = await strangers.usage();
      [this.#bySource, this.#all, this.#meanwhile] = [
        new Map(),
        { tokens: 0, bytes: 0 },
        undefined,
      ];
      for (const change of [...usage, ...meanwhile]) this.#add(change);
      if (!replicas) this.#recountAt = Number.POSITIVE_INFINITY;
    } finally {
      this.#meanwhile = undefined;
      const now = performance.now();
      this.#recountAt = Math.max(this.#recountAt, now + (now - start) * recountRestFactor);
    }
  }

  /** Drops the oldest of strangers' audit events that are beyond their share. */
  async trimEvents(signal?: AbortSignal): Promise<void> {
    const share = eventsShare * this.limit;
    if (share === 0 || this.#eventBytes <= share) return;
    const { strangers } = this.#store;
    this.#eventBytes = await strangers.eventBytes();
    let after: string | undefined = "";
    while (after !== undefined && this.#eventBytes > trimmedShare * share && !signal?.aborted) {
      const dropped = await strangers.dropEvents(after, this.#eventBytes - trimmedShare * share);
      for (const { bytes } of dropped) this.#eventBytes -= bytes;
      after = dropped.at(-1)?.id;
    }
  }
}
