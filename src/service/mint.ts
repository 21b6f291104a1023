import { setTimeout as sleep } from "node:timers/promises";
import { RateLimiterMemory } from "rate-limiter-flexible";
import { hashKey, randomKey } from "../discovery/keys.ts";
import { randomId } from "../discovery/paths.ts";
import { Refusal, unauthorized } from "../discovery/refusal.ts";
import { defaultSize } from "../discovery/size.ts";
import { createToken, requireLive, requireToken, type Token } from "../discovery/token.ts";
import { askAgain, type Wish } from "../fleet/ask-again.ts";
import { type Author, auditOf } from "../fleet/audit.ts";
import {
  authorOf,
  type Caller,
  type KeyHolder,
  type Keyring,
  needsFleetKey,
} from "../fleet/keyring.ts";
import { newReadId } from "../fleet/read-url.ts";
import type { Records } from "../fleet/records.ts";
import { strangerAt } from "../fleet/strangers.ts";
import { isSameName, type Tags } from "../fleet/tags.ts";
import { findByName } from "./list.ts";
import type { Registry } from "./registry.ts";

/** A token, with its key if this call made it: the only time that the key is seen. */
export interface Minted extends Records {
  key?: string;
}

/** What a mint is built from. */
export interface MintOptions {
  registry: Registry;
  keyring: Keyring;
  /** Only the admin and the teams may make tokens. */
  isPrivate: boolean;
  /** New tokens a minute for each address, apart for strangers, each team and the admin; 0 is no limit. */
  rate: number;
  /** Lets more urgent work go first. */
  giveWay?: () => Promise<void> | undefined;
}

/** What is asked of a token with a random URL. */
export interface MintRequest extends Wish {
  name?: string | undefined;
  /** The team that the admin makes it for. */
  owner?: string | undefined;
}

type NewToken = Pick<Token, "id" | "minted" | "size" | "pinned"> & { tags: Tags };

const recountAfter = 1000;
const shedDelay = 1000;

const tooManyTokens = (): Refusal =>
  new Refusal("unavailable", "the service holds as many tokens as it may: delete some");

/** The one way to make a token, whatever the route, so that every route has the same limits. */
export class Mint {
  readonly #options: MintOptions;
  readonly #limiter: RateLimiterMemory | undefined;
  readonly #pending = { strangers: 0, fleet: 0 };
  #stored = 0;
  #countedAt = Number.NEGATIVE_INFINITY;

  constructor(options: MintOptions) {
    this.#options = options;
    this.#limiter =
      options.rate > 0 ? new RateLimiterMemory({ points: options.rate, duration: 60 }) : undefined;
  }

  /** Makes a token with a random URL, or gives the one that has the name that is asked for. */
  async create(request: MintRequest, caller: Caller): Promise<Minted> {
    const { registry, keyring } = this.#options;
    const { name, labels = {}, size = defaultSize, pinned = false } = request;
    const holder = await this.#identify(caller);
    if (!holder && (name || request.owner || pinned))
      throw needsFleetKey("giving a new token a name, an owner or a pin");
    const owner = holder && (await keyring.ownerFor(holder, request.owner));
    const author = authorOf(caller, holder);
    const wanted = {
      id: randomId(),
      minted: true,
      size,
      pinned,
      tags: { name, labels, owner, stranger: holder ? undefined : strangerAt(caller.source) },
    };
    // Each further turn follows another request that made, rotated or deleted the name's token.
    for (;;) {
      const found = name ? await findByName(registry.store, name, owner) : undefined;
      const minted = found
        ? await this.#askAgain(found, request, author)
        : await this.#make(wanted, author).catch((error: unknown) => {
            if (!(error instanceof Refusal && error.code === "name-taken")) throw error;
          });
      if (minted) return minted;
    }
  }

  /** Makes a token at the caller's path. Every node may write the same size again. */
  async writeSize(id: string, size: number, caller: Caller): Promise<Minted> {
    const { registry } = this.#options;
    const make = async (): Promise<Minted> => {
      const holder = await this.#identify(caller);
      const wanted = {
        id,
        minted: false,
        size,
        pinned: false,
        tags: {
          labels: {},
          owner: holder?.team,
          stranger: holder ? undefined : strangerAt(caller.source),
        },
      };
      return this.#make(wanted, authorOf(caller, holder));
    };
    const minted: Minted = (await registry.store.get(id)) ?? (await make());
    if (requireLive(minted.token).size !== size) {
      throw new Refusal(
        "conflict",
        `this token's size is ${minted.token.size}, and writing ${size} could split the cluster: use \`muster token resize\`, or another name`,
      );
    }
    if (minted.token.minted && !minted.token.isSizeWritten) {
      await registry.apply(id, (records) =>
        records ? { token: { ...records.token, isSizeWritten: true } } : {},
      );
    }
    registry.noteRead(minted.token);
    return minted;
  }

  async #identify(caller: Caller): Promise<KeyHolder | undefined> {
    const { keyring, isPrivate } = this.#options;
    if (isPrivate) return keyring.require(caller, "this service is private: making a token");
    const holder = await keyring.identify(caller);
    if (holder || caller.key === undefined) return holder;
    throw unauthorized(
      "key-wrong",
      "the key is neither a team's nor the admin's, so no token was made",
      "the key is neither a team's nor the admin's, so no token was made. Check it, or send none (unset DISC_KEY) for a token without an owner",
    );
  }

  /** Nothing, if the token has lost the name meanwhile. */
  async #askAgain(found: Records, wish: Wish, author: Author): Promise<Minted | undefined> {
    const { result: hasName, records } = await this.#options.registry.apply(
      found.token.id,
      (current, moment) => {
        const { name, owner } = found.tags;
        if (
          !current ||
          !isSameName(name, current.tags.name) ||
          !isSameName(owner, current.tags.owner)
        )
          return { result: false };
        const changes = askAgain(current, wish, author.source, moment);
        const kind = current.token.tombstone ? "reset" : "edited";
        return {
          ...changes,
          result: true,
          audit: auditOf(changes, current, kind, author, moment.now),
        };
      },
    );
    return hasName ? records : undefined;
  }

  /** Minting is the one load that can wait, so only so much of it may stand in a node's way. */
  async #make(wanted: NewToken, author: Author): Promise<Minted> {
    const kind = wanted.tags.stranger ? "strangers" : "fleet";
    if (this.#pending[kind] >= this.#options.registry.capacity.pendingMints) {
      // Held back, or clients that retry at once would keep the event loop just as busy.
      await sleep(shedDelay);
      throw new Refusal(
        "unavailable",
        "the service is busy, and serves booting nodes first: try again shortly",
      );
    }
    this.#pending[kind]++;
    try {
      await this.#admit(author);
      await this.#options.giveWay?.();
      return await this.#insert(wanted, author);
    } finally {
      this.#pending[kind]--;
    }
  }

  async #insert({ id, minted, size, pinned, tags }: NewToken, author: Author): Promise<Minted> {
    const [key, random] = [randomKey(), randomId()];
    const { result: isNew, records } = await this.#options.registry.apply(
      id,
      (existing, { now }) => {
        if (existing) return { result: false };
        const token: Token = {
          ...createToken({ id, minted, size, keyHash: hashKey(key) }, now, random),
          pinned,
          timeline: [{ at: now, kind: "created", message: `size ${size}`, source: author.source }],
        };
        const made = { token, tags: { readId: newReadId(now), ...tags } };
        return { result: true, audit: auditOf(made, undefined, "created", author, now), ...made };
      },
    );
    return isNew ? { key, ...requireToken(records) } : requireToken(records);
  }

  async #admit({ actor, source }: Author): Promise<void> {
    const { rate, registry } = this.#options;
    await this.#limiter?.consume(`${actor} ${source}`).catch(() => {
      throw new Refusal(
        "rate-limited",
        `this address may make ${rate} tokens a minute: wait a minute`,
      );
    });
    if (actor !== "anonymous") return this.reserveRoom();
    if (registry.room.tokens >= registry.capacity.storedTokens) throw tooManyTokens();
  }

  /** Counts a new token against the cap on the admin's and the teams' stored ones. An import has no other limit. */
  async reserveRoom(): Promise<void> {
    const { registry } = this.#options;
    const { now } = registry.moment();
    if (now - this.#countedAt >= recountAfter) {
      this.#countedAt = now;
      const counts = await registry.store.countByState();
      this.#stored = Object.values(counts).reduce(
        (sum, count) => sum + count,
        -registry.room.tokens,
      );
    }
    if (this.#stored >= registry.capacity.storedTokens) throw tooManyTokens();
    this.#stored++;
  }
}
