import { setImmediate as nextTurn } from "node:timers/promises";

const longestWait = 30;

/**
 * Node accepts one connection in each turn of its event loop, and a turn that commits takes
 * milliseconds. Under steady minting, booting nodes would time out in the accept queue.
 */
export class AcceptQueue {
  #hasArrival = false;
  #draining: Promise<void> | undefined;

  /** A connection was accepted, so more may be queued. */
  note(): void {
    this.#hasArrival = true;
  }

  /** Resolves once connections have stopped arriving, or after a bounded wait. */
  giveWay(): Promise<void> | undefined {
    if (this.#hasArrival) this.#draining ??= this.#drain();
    return this.#draining;
  }

  async #drain(): Promise<void> {
    for (
      const deadline = performance.now() + longestWait;
      this.#hasArrival && performance.now() < deadline;
    ) {
      this.#hasArrival = false;
      // The first only ends this turn; sockets are polled before the second.
      await nextTurn();
      await nextTurn();
    }
    this.#draining = undefined;
  }
}
