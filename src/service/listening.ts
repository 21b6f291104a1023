import type { Replicas } from "../store/store.ts";

/** How often the service confirms that it takes heartbeats. */
export const confirmInterval = 1000;
const longestGap = 3 * confirmInterval;

/** Knows since when the service has taken heartbeats, so that its own outage is never a member's silence. */
export class Listening {
  readonly #replicas: Replicas | undefined;
  #since = 0;
  #confirmedAt = Number.NEGATIVE_INFINITY;

  constructor(replicas: Replicas | undefined) {
    this.#replicas = replicas;
  }

  since(now: number): number {
    return performance.now() - this.#confirmedAt > longestGap ? now : this.#since;
  }

  /** Replicas share the answer, so they agree on health, and one that restarts changes nothing. */
  async confirm(now: number): Promise<void> {
    this.#since = (await this.#replicas?.confirmListening(now, longestGap)) ?? this.since(now);
    this.#confirmedAt = performance.now();
  }

  /** A write has failed, so heartbeats may have too. */
  noteOutage(): void {
    this.#confirmedAt = Number.NEGATIVE_INFINITY;
  }
}
