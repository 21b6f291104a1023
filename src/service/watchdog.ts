import { setTimeout as sleep } from "node:timers/promises";
import { leadOf } from "../cluster/set-back.ts";
import type { Records } from "../fleet/records.ts";
import { inBatches } from "./in-batches.ts";
import { clustersWithAgents } from "./list.ts";
import type { Registry } from "./registry.ts";

// A fleet that falls late at once must not starve the heartbeats that would bring it back.
const reviewRestFactor = 4;
const longestWait = 1000;

/** Keeps stored health true when no heartbeat comes, which is when it matters most. */
export class Watchdog {
  readonly #registry: Registry;
  readonly #signal: AbortSignal;
  #reviewing: Promise<void> | undefined;
  #hasFailed = false;

  constructor(registry: Registry, signal: AbortSignal) {
    this.#registry = registry;
    this.#signal = signal;
  }

  /** Reviews the clusters that are due. Callers share one pass. */
  reviewDue(): Promise<void> {
    const { now } = this.#registry.moment();
    this.#reviewing ??= inBatches(
      (limit) => this.#registry.store.findDueReviews(now, limit),
      (id) => this.#review(id),
      { restFactor: reviewRestFactor, signal: this.#signal },
    )
      .then(
        () => {
          this.#hasFailed = false;
        },
        (error: unknown) => {
          this.#hasFailed = true;
          throw error;
        },
      )
      .finally(() => {
        this.#reviewing = undefined;
      });
    return this.#reviewing;
  }

  /** For a reader of stored health, who is answered in time also during a long pass or a failing one. Resolves to whether reviews can be stored. */
  async awaitReviews(): Promise<boolean> {
    const pass = this.reviewDue().catch(() => {});
    await Promise.race([pass, sleep(longestWait, undefined, { ref: false })]);
    return !this.#hasFailed;
  }

  /** Writes the clusters that were stored under a later clock. One whose agents have all stopped would stay healthy until then. */
  async setAllBack(): Promise<void> {
    const registry = this.#registry;
    const idsAhead = (page: Records[]): string[] =>
      page.flatMap(({ token, cluster }) =>
        leadOf(cluster, registry.moment().now) > 0 ? token.id : [],
      );
    const { now } = registry.moment();
    for await (const ids of clustersWithAgents(registry.store, now, undefined, idsAhead, "all")) {
      for (const id of ids) if (!this.#signal.aborted) await this.#review(id);
      if (this.#signal.aborted) return;
    }
  }

  #review(id: string): Promise<unknown> {
    return this.#registry.apply(id, () => ({ isReviewDue: true }));
  }
}
