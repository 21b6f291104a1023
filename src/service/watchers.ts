import { Refusal } from "../discovery/refusal.ts";
import type { Token } from "../discovery/token.ts";

/** Someone who waits on a token. */
export interface Watcher {
  /** Gets each new state of the token, or `undefined` once it is deleted. */
  onChange(token: Token | undefined): void;
  /** The service is stopping. */
  onStop(): void;
}

/** How long the waking of one token's watchers may hold up other requests. */
const longestSlice = 5;

/** A token's newest state, and who has yet to be handed it. */
interface Waking {
  token: Token | undefined;
  owed: Set<Watcher>;
}

/** The open watches of this process, by token. */
export class Watchers {
  readonly #byToken = new Map<string, Set<Watcher>>();
  readonly #revisions = new Map<string, number>();
  readonly #waking = new Map<string, Waking>();
  readonly #capacity: number;
  #total = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get total(): number {
    return this.#total;
  }

  /** The tokens that someone waits on. */
  ids(): string[] {
    return [...this.#byToken.keys()];
  }

  count(id: string): number {
    return this.#byToken.get(id)?.size ?? 0;
  }

  /** The newest revision that all of a token's watchers have been handed, or are about to be. */
  revisionOf(id: string): number | undefined {
    return this.#revisions.get(id);
  }

  add(id: string, watcher: Watcher): void {
    if (this.#total >= this.#capacity) {
      throw new Refusal("unavailable", "too many watches are open: try again shortly");
    }
    this.#byToken.set(id, (this.#byToken.get(id) ?? new Set<Watcher>()).add(watcher));
    this.#total++;
  }

  remove(id: string, watcher: Watcher): void {
    const watchers = this.#byToken.get(id);
    if (!watchers?.delete(watcher)) return;
    this.#total--;
    if (watchers.size > 0) return;
    this.#byToken.delete(id);
    this.#revisions.delete(id);
  }

  notify(id: string, token: Token | undefined): void {
    if (token && this.#byToken.has(id)) this.#revisions.set(id, token.revision);
    const watchers = this.#byToken.get(id);
    if (!watchers) return;
    const waking = this.#waking.get(id);
    if (waking) {
      waking.token = token;
      for (const watcher of watchers) waking.owed.add(watcher);
    } else this.#wake(id, { token, owed: new Set(watchers) });
  }

  /** Wakes a crowd in slices, between which requests run. */
  #wake(id: string, waking: Waking): void {
    const deadline = performance.now() + longestSlice;
    for (const watcher of waking.owed) {
      if (performance.now() > deadline) {
        this.#waking.set(id, waking);
        setImmediate(() => this.#wake(id, waking));
        return;
      }
      waking.owed.delete(watcher);
      if (this.#byToken.get(id)?.has(watcher)) watcher.onChange(waking.token);
    }
    this.#waking.delete(id);
  }

  stopAll(): void {
    for (const watchers of this.#byToken.values()) {
      for (const watcher of watchers) watcher.onStop();
    }
  }
}
