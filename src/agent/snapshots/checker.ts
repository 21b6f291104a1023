import type { Logger } from "pino";
import {
  damagedOf,
  damagedToPrune,
  isWhole,
  restAfterCheck,
  setMark,
  successorsOf,
} from "../../snapshots/damage.ts";
import {
  type LabelledSnapshot,
  ownedBy,
  type SnapshotOwner,
  type StoredSnapshot,
} from "../../snapshots/label.ts";
import { usualKeep } from "../../snapshots/retention.ts";
import type { SnapshotStore } from "../../snapshots/snapshot-store.ts";
import { atFullSpeed } from "../settings/frugality.ts";
import type { SnapshotSettings } from "../settings/node.ts";

/** Finds out whether a store's newest snapshot still matches its hash. */
export class SnapshotChecker {
  readonly #settings: SnapshotSettings;
  readonly #log: Logger;
  readonly #signal: AbortSignal;
  #restsUntil = 0;
  /** The newest of the cluster's damaged snapshots in the store. */
  damaged: LabelledSnapshot | undefined;

  constructor(settings: SnapshotSettings, log: Logger, signal: AbortSignal) {
    this.#settings = settings;
    this.#log = log;
    this.#signal = signal;
  }

  /** Lists a store. Unless it rests, it first reads the owner's snapshots from the newest on, until one is whole. */
  async list(store: SnapshotStore, owner: SnapshotOwner): Promise<StoredSnapshot[]> {
    let all = await store.list();
    for (const snapshot of performance.now() < this.#restsUntil ? [] : ownedBy(owner, all)) {
      if (!(await this.#isDamaged(store, snapshot))) break;
      const { name } = snapshot;
      all = all.map((each) => (each.name === name ? { ...each, isDamaged: true } : each));
      [this.damaged] = damagedOf(owner, all);
      this.#log.warn({ snapshot: name }, "a snapshot is damaged, and no longer counts");
      await setMark(store, name, true, this.#signal);
    }
    [this.damaged] = damagedOf(owner, all);
    return all;
  }

  /** Whether a damaged snapshot has no successor yet, and a member that has come to `index` can take one. */
  needsReplacement(whole: readonly LabelledSnapshot[], index: number): boolean {
    const { damaged } = this;
    return !!damaged && damaged.index <= index && successorsOf(damaged, whole).length === 0;
  }

  /** Removes the damaged snapshots that are of no more use. */
  async prune(store: SnapshotStore, owner: SnapshotOwner): Promise<void> {
    const all = await store.list();
    const damaged = damagedOf(owner, all);
    const useless = damagedToPrune(damaged, ownedBy(owner, all), this.#settings.keep ?? usualKeep);
    for (const { name } of useless) {
      await store.remove(name);
      await setMark(store, name, false, this.#signal);
    }
    this.damaged = damaged.find((each) => !useless.includes(each));
  }

  /** One that cannot be read may be whole, or just pruned, and must not hold the next snapshot up. */
  async #isDamaged(store: SnapshotStore, snapshot: StoredSnapshot): Promise<boolean> {
    const { name, size } = snapshot;
    const rest = restAfterCheck(this.#settings.location, size);
    this.#restsUntil = Math.max(this.#restsUntil, performance.now()) + rest;
    try {
      return !(await atFullSpeed(() => isWhole(store, snapshot, this.#signal)));
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      this.#log.warn({ snapshot: name }, `a snapshot could not be checked: ${message}`);
      return code === "EIO";
    }
  }
}
