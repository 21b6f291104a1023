import { clockTolerance } from "../discovery/policy.ts";
import type { SharedClock } from "../store/store.ts";

/** How much faster or slower the time runs while it approaches the clock. */
const slewRate = 0.05;
/** A time that no replica has shared for longer is that of replicas which have stopped. */
const longestSharingGap = 3000;
const slowestReading = 1000;

/**
 * The time that every rule goes by. It is set once, by the machine's clock or with replicas by the
 * database's, and then runs on the monotonic clock. So a step shortens or stretches no lease, drain,
 * silence or lifetime, and the time only drifts towards it.
 */
export class ServiceClock {
  /** When it was set. The span back to any earlier time may hold a step. */
  setAt = Date.now();
  readonly #replicas: SharedClock | undefined;
  #time = this.setAt;
  #tick = performance.now();
  /** The database's clock, less the monotonic one. */
  #databaseOffset: number | undefined;

  constructor(replicas: SharedClock | undefined) {
    this.#replicas = replicas;
  }

  now(): number {
    const tick = performance.now();
    const elapsed = tick - this.#tick;
    const error = this.#readClock() - (this.#time + elapsed);
    this.#time += elapsed + Math.sign(error) * Math.min(Math.abs(error), slewRate * elapsed);
    this.#tick = tick;
    return Math.floor(this.#time);
  }

  /** How far the clock is ahead of this time. */
  lag(): number {
    return this.#readClock() - this.now();
  }

  /** Reads the database's clock, and keeps to the time of the replicas that run, which may still be drifting towards it. */
  async synchronize(): Promise<void> {
    if (!this.#replicas) return;
    const isFirst = this.#databaseOffset === undefined;
    const askedAt = performance.now();
    const { databaseTime, shared } = await this.#replicas.readClock();
    const tick = performance.now();
    if (!isFirst && tick - askedAt > slowestReading) return;
    const own = isFirst ? databaseTime : this.now();
    const agreed =
      shared && Math.abs(databaseTime - shared.databaseTime) < longestSharingGap
        ? shared.time + databaseTime - shared.databaseTime
        : own;
    this.#databaseOffset = databaseTime - tick;
    if (isFirst || Math.abs(agreed - own) > clockTolerance) {
      this.setAt = this.#time = agreed;
      this.#tick = tick;
    }
    await this.#replicas.shareTime({ time: this.now(), databaseTime });
  }

  #readClock(): number {
    return this.#databaseOffset === undefined
      ? Date.now()
      : this.#databaseOffset + performance.now();
  }
}
