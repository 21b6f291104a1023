import { setTimeout as sleep } from "node:timers/promises";
import { leadOf } from "../cluster/rewind.ts";
import { clustersWithAgents } from "./counts.ts";
import { inBatches } from "./in-batches.ts";
import type { Registry } from "./registry.ts";

// A fleet that falls late at once must not starve the heartbeats that would bring it back.
const reviewRestFactor = 4;
const longestWait = 1000;

/** Keeps stored health true when no heartbeat comes, which is when it matters most. */
export class Watchdog {
  readonly #registry: Registry;
  readonly #signal: AbortSignal;
  #reviewing: Promise<void> | undefined;

  constructor(registry: Registry, signal: AbortSignal) {
    this.#registry = registry;
    this.#signal = signal;
  }

  /** Reviews the clusters that are due. Callers share one pass. */
  reviewDue(): Promise<void> {
    const { now } = this.#registry.moment();
    this.#reviewing ??= this.#rewrite(
      (limit) => this.#registry.store.findDueReviews(now, limit),
      reviewRestFactor,
    ).finally(() => {
      this.#reviewing = undefined;
    });
    return this.#reviewing;
  }

  /** For a reader of stored health, who is answered in time also during a long pass or a failing one. */
  awaitReviews(): Promise<void> {
    const pass = this.reviewDue().catch(() => {});
    return Promise.race([pass, sleep(longestWait, undefined, { ref: false })]);
  }

  /** Gives the tokens of format 1 their terms and their health. */
  upgradeOutdated(): Promise<void> {
    return this.#rewrite((limit) => this.#registry.store.findOutdated(limit), 1);
  }

  /** Writes the clusters that were stored under a later clock. One whose agents have all stopped would stay healthy until then. */
  async rewindAll(): Promise<void> {
    const registry = this.#registry;
    for await (const token of clustersWithAgents(
      registry.store,
      registry.moment().now,
      undefined,
    )) {
      if (this.#signal.aborted) return;
      if (leadOf(token, registry.moment().now) > 0) await this.#write(token.name);
    }
  }

  /** The registry reviews whatever is written. */
  #write(name: string): Promise<void> {
    return this.#registry.apply(name, (token) => ({ result: undefined, ...(token && { token }) }));
  }

  #rewrite(find: (limit: number) => Promise<string[]>, restFactor: number): Promise<void> {
    return inBatches(find, (name) => this.#write(name), { restFactor, signal: this.#signal });
  }
}
