import { RateLimiterMemory } from "rate-limiter-flexible";
import { limits } from "../discovery/limits.ts";
import { Refusal } from "../discovery/refusal.ts";

/** Records are kept for a year, so whoever has only a token must not make them without end. */
export class OrderLimit {
  readonly #limiter: RateLimiterMemory | undefined;

  /** It follows the mint's rate, but always lets a script empty the largest token. */
  constructor(mintRate: number) {
    const points = Math.max(mintRate, limits.maxSize);
    this.#limiter = mintRate > 0 ? new RateLimiterMemory({ points, duration: 60 }) : undefined;
  }

  /** Refuses an address that has used up its minute. */
  async admit(source: string): Promise<void> {
    if ((await this.#limiter?.get(source))?.remainingPoints !== 0) return;
    throw new Refusal(
      "rate-limited",
      `this address may give ${this.#limiter?.points} orders a minute without a team's key or the admin's: wait a minute`,
    );
  }

  /** Counts an order that has left a record. */
  async count(source: string): Promise<void> {
    await this.#limiter?.penalty(source);
  }
}
