import { Refusal } from "../discovery/refusal.ts";
import type { Token } from "../discovery/token.ts";

/** Someone who waits on a token. */
export interface Watcher {
  /** Gets each new state of the token, or `undefined` once it is deleted. */
  onChange(token: Token | undefined): void;
  /** The service is stopping. */
  onStop(): void;
}

/** The open watches of this process, by token. */
export class Watchers {
  readonly #byName = new Map<string, Set<Watcher>>();
  readonly #revisions = new Map<string, number>();
  readonly #capacity: number;
  #total = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get total(): number {
    return this.#total;
  }

  /** The tokens that someone waits on. */
  names(): string[] {
    return [...this.#byName.keys()];
  }

  count(name: string): number {
    return this.#byName.get(name)?.size ?? 0;
  }

  /** The newest revision that all of a token's watchers have been handed. */
  revisionOf(name: string): number | undefined {
    return this.#revisions.get(name);
  }

  add(name: string, watcher: Watcher): void {
    if (this.#total >= this.#capacity) {
      throw new Refusal("unavailable", "too many watches are open: try again shortly");
    }
    this.#byName.set(name, (this.#byName.get(name) ?? new Set<Watcher>()).add(watcher));
    this.#total++;
  }

  remove(name: string, watcher: Watcher): void {
    const watchers = this.#byName.get(name);
    if (!watchers?.delete(watcher)) return;
    this.#total--;
    if (watchers.size > 0) return;
    this.#byName.delete(name);
    this.#revisions.delete(name);
  }

  notify(name: string, token: Token | undefined): void {
    if (token && this.#byName.has(name)) this.#revisions.set(name, token.revision);
    for (const watcher of this.#byName.get(name) ?? []) watcher.onChange(token);
  }

  stopAll(): void {
    for (const watchers of this.#byName.values()) {
      for (const watcher of watchers) watcher.onStop();
    }
  }
}
