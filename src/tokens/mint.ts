import { setTimeout as sleep } from "node:timers/promises";
import { RateLimiterMemory } from "rate-limiter-flexible";
import { hashKey, keyMatches, randomKey } from "./keys.ts";
import { firstLifeId } from "./life-id.ts";
import { randomName } from "./names.ts";
import { Refusal } from "./refusal.ts";
import type { Registry } from "./registry.ts";
import { createToken, requireLive, type Token } from "./token.ts";

/** Who asks. */
export interface Caller {
  source: string;
  key?: string | undefined;
}

/** A token, with its key if this call made it: the only time that the key is seen. */
export interface Minted {
  token: Token;
  key?: string;
}

/** What a mint is built from. */
export interface MintOptions {
  registry: Registry;
  adminKeyHash: string;
  /** Only the admin may make tokens. */
  isPrivate: boolean;
  /** New tokens a minute for each address; 0 is no limit. */
  rate: number;
  /** Lets more urgent work go first. */
  giveWay?: () => Promise<void> | undefined;
}

type NewToken = Pick<Token, "name" | "minted" | "size"> & { key: string };

const recountAfter = 1000;
const shedDelay = 1000;

/** The one way to make a token, whatever the route, so that every route has the same limits. */
export class Mint {
  readonly #options: MintOptions;
  readonly #limiter: RateLimiterMemory | undefined;
  #pending = 0;
  #stored = 0;
  #countedAt = Number.NEGATIVE_INFINITY;

  constructor(options: MintOptions) {
    this.#options = options;
    this.#limiter =
      options.rate > 0 ? new RateLimiterMemory({ points: options.rate, duration: 60 }) : undefined;
  }

  /** Makes a token with a random name. */
  async create(size: number, caller: Caller): Promise<Required<Minted>> {
    const key = randomKey();
    return {
      token: (await this.#make({ name: randomName(), minted: true, size, key }, caller)).token,
      key,
    };
  }

  /** Makes a token with the caller's name. Every node may write the same size again. */
  async writeSize(name: string, size: number, caller: Caller): Promise<Minted> {
    const { registry } = this.#options;
    const existing = await registry.store.get(name);
    const minted = existing
      ? { token: existing }
      : await this.#make({ name, minted: false, size, key: randomKey() }, caller);
    if (requireLive(minted.token).size !== size) {
      throw new Refusal(
        "conflict",
        `this token's size is ${minted.token.size}, and writing ${size} could split the cluster: use \`muster token resize\`, or another name`,
      );
    }
    registry.noteRead(minted.token);
    return minted;
  }

  /** Minting is the one load that can wait, so only so much of it may stand in a node's way. */
  async #make(wanted: NewToken, caller: Caller): Promise<Minted> {
    if (this.#pending >= this.#options.registry.capacity.pendingMints) {
      // Held back, or clients that retry at once would keep the event loop just as busy.
      await sleep(shedDelay);
      throw new Refusal(
        "unavailable",
        "the service is busy, and serves booting nodes first: try again shortly",
      );
    }
    this.#pending++;
    try {
      await this.#admit(caller);
      await this.#options.giveWay?.();
      return await this.#insert(wanted, caller);
    } finally {
      this.#pending--;
    }
  }

  #insert({ name, minted, size, key }: NewToken, caller: Caller): Promise<Minted> {
    const life = minted ? {} : { lifeId: firstLifeId(randomName()) };
    return this.#options.registry.apply<Minted>(name, (existing, { now }) => {
      if (existing) return { result: { token: existing } };
      const token: Token = {
        ...createToken({ name, minted, size, keyHash: hashKey(key) }, now),
        ...life,
        timeline: [{ at: now, kind: "created", message: `size ${size}`, source: caller.source }],
      };
      return { result: { token, key }, token };
    });
  }

  async #admit({ source, key }: Caller): Promise<void> {
    const { registry, adminKeyHash, isPrivate, rate } = this.#options;
    if (isPrivate && !keyMatches(key, adminKeyHash)) {
      throw new Refusal(
        "unauthorized",
        "this service is private: making a token needs `Authorization: Bearer ADMIN_KEY`",
      );
    }
    await this.#limiter?.consume(source).catch(() => {
      throw new Refusal(
        "rate-limited",
        `this address may make ${rate} tokens a minute: wait a minute`,
      );
    });
    const { now } = registry.moment();
    if (now - this.#countedAt >= recountAfter) {
      this.#countedAt = now;
      const counts = await registry.store.countByState();
      this.#stored = Object.values(counts).reduce((sum, count) => sum + count, 0);
    }
    if (this.#stored >= registry.capacity.storedTokens) {
      throw new Refusal("unavailable", "the service holds as many tokens as it may: delete some");
    }
    this.#stored++;
  }
}
