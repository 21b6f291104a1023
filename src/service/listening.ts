import type { Stall } from "../discovery/policy.ts";
import { mergeStalls, pastStalls } from "../discovery/stalls.ts";
import type { Replicas } from "../store/store.ts";

/** How often the service confirms that it takes heartbeats. */
export const confirmInterval = 1000;
const longestGap = 3 * confirmInterval;
const tickInterval = 100;
/** The process reads its sockets between two ticks. What they are further apart than this is a stall. */
const longestTick = 2 * tickInterval;

/** Knows when the service has taken heartbeats, so that its own outage or stall is never a member's silence. */
export class Listening {
  readonly #replicas: Replicas | undefined;
  readonly #now: () => number;
  #since: number | undefined;
  #stalls: Stall[] = [];
  /** This replica's own, until the others have them. */
  #unshared: Stall[] = [];
  #tickAt = Number.POSITIVE_INFINITY;
  #confirmedAt = Number.POSITIVE_INFINITY;
  #hasFailed = false;

  constructor(replicas: Replicas | undefined, now: () => number) {
    this.#replicas = replicas;
    this.#now = now;
  }

  since(now: number): number {
    return this.#since ?? now;
  }

  /** They include one that has yet to end, as a request may be served before the next tick. */
  stalls(now: number): readonly Stall[] {
    const open = this.#openStall(now);
    return open ? mergeStalls([...this.#stalls, open], now) : this.#stalls;
  }

  /** Looks out for stalls from now on. */
  watch(signal: AbortSignal): void {
    const tick = (): void => {
      this.#tickAt = this.#noteStall();
    };
    const timer = setInterval(tick, tickInterval);
    signal.addEventListener("abort", () => clearInterval(timer));
    tick();
  }

  /** Replicas share the answer, so they agree on health, and one that restarts changes nothing. */
  async confirm(): Promise<void> {
    const replicas = this.#replicas;
    if (!replicas) {
      this.#since ??= this.#now();
      return;
    }
    // A replica that starts takes a fresh confirmation to mean that every stall before it is shared.
    this.#noteStall();
    if (this.#unshared.length > 0) await this.#share(replicas);
    // Only a replica that starts cannot tell a stall from a time in which none ran.
    const isFirst = this.#since === undefined;
    this.#since = await replicas.confirmListening(this.#now(), longestGap, isFirst);
    this.#confirmedAt = this.#noteStall();
    this.#hasFailed = false;
    await this.#share(replicas);
  }

  /** A write has failed, so heartbeats may have too. SQLite may also have lost pulses, so there all silences start again. */
  noteOutage(): void {
    if (this.#replicas) this.#hasFailed = true;
    else this.#since = undefined;
  }

  async #share(replicas: Replicas): Promise<void> {
    const own = this.#unshared;
    // Another replica's time may be a little ahead.
    const horizon = this.#now() + longestGap;
    const shared = await replicas.shareStalls((known) => mergeStalls([...known, ...own], horizon));
    if (this.#unshared === own) this.#unshared = [];
    this.#stalls = mergeStalls([...shared, ...this.#unshared], this.#now() + longestGap);
  }

  #openStall(now: number): Stall | undefined {
    const isFrozen = now - this.#tickAt > longestTick;
    const frozen: Stall[] = isFrozen ? [[this.#tickAt + longestTick, now]] : [];
    const confirmedAt = this.#confirmedAt;
    const mayBeCutOff = now - confirmedAt > longestGap && Number.isFinite(this.#tickAt);
    // The database has not answered for long, although this process ran.
    const isCutOff =
      mayBeCutOff &&
      now - pastStalls(confirmedAt, { now, stalls: [...this.#stalls, ...frozen] }) > longestGap;
    this.#hasFailed ||= isCutOff;
    return this.#hasFailed && confirmedAt < now ? [confirmedAt, now] : frozen[0];
  }

  /** Stores the stall that lasts until now, if one does, and returns that time. */
  #noteStall(): number {
    const now = this.#now();
    const open = this.#openStall(now);
    if (!open) return now;
    this.#stalls = mergeStalls([...this.#stalls, open], now);
    if (this.#replicas) this.#unshared = mergeStalls([...this.#unshared, open], now);
    return now;
  }
}
