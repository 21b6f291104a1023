import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { SnapshotStatus } from "../../cluster/agents/agent.ts";
import { votersOf } from "../../etcd/cluster.ts";
import {
  type Label,
  labelOf,
  ownedBy,
  ownerOf,
  type StoredSnapshot,
} from "../../snapshots/label.ts";
import { readProgress, type SnapshotSource, saveSnapshot } from "../../snapshots/save.ts";
import { delayOf, isDue, newestWithin, periodStart, surplusOf } from "../../snapshots/schedule.ts";
import { longestStall, type SnapshotStore } from "../../snapshots/snapshot-store.ts";
import type { Facts } from "../facts.ts";
import { short } from "../report/short.ts";
import { atFullSpeed } from "../settings/frugality.ts";
import type { SnapshotSettings } from "../settings/node.ts";
import { withOwnStore } from "./own-store.ts";

/** A voter that may take its cluster's snapshots. */
interface Post extends SnapshotSource {
  /** How long it leaves to the other voters in each period. */
  delay: number;
  dataDir: string;
}

/** The newest snapshot that a node knows of. */
interface Known extends Label {
  name: string;
  /** By the monotonic clock, if this node took it. */
  takenAt?: number;
}

const longestRetryPause = 30_000;
// After a failure the turns are shorter, and keep their order.
const retryHaste = 1 / 20;

/** None for a member that does not serve, or that may be on an old copy of its data. */
function postOf(facts: Facts, { every }: SnapshotSettings): Post | undefined {
  if (facts.state !== "running" || !facts.isServing || facts.missedMark) return undefined;
  const { cluster, record, memberId, node } = facts;
  const voters = votersOf(cluster?.members ?? []);
  const self = voters.find(({ id }) => id === memberId);
  if (!cluster || !self || record?.clusterId !== cluster.clusterId) return undefined;
  return {
    url: node.clientUrls[0] ?? "",
    access: node.access,
    dataDir: node.dataDir,
    owner: ownerOf(cluster.clusterId, record.life, record.lifeId),
    delay: delayOf(self.id, voters, cluster.leaderId, every),
  };
}

/** Takes a node's snapshots beside the agent's turns, which never wait for it. */
export class SnapshotTaker {
  readonly #settings: SnapshotSettings | undefined;
  readonly #log: Logger;
  readonly #signal: AbortSignal;
  #post: Post | undefined;
  /** The cluster that the status is about. */
  #clusterId: string | null = null;
  #last: Known | undefined;
  #failure: string | undefined;
  #isOnDuty = false;
  #lastWork: Promise<unknown> = Promise.resolve();
  #busySince: number | undefined;

  constructor(settings: SnapshotSettings | undefined, log: Logger, signal: AbortSignal) {
    this.#settings = settings;
    this.#log = log;
    this.#signal = signal;
  }

  /** For the heartbeat. A store that hangs gives no error, so the time tells. */
  get status(): SnapshotStatus | undefined {
    if (!this.#settings) return undefined;
    const { every, location } = this.#settings;
    const isStuck =
      performance.now() - (this.#busySince ?? Infinity) > Math.max(every, longestStall / 6);
    const failure = isStuck
      ? `${location}: one snapshot takes longer than a period`
      : this.#failure;
    const last = this.#last;
    return {
      last: last && { at: last.at, revision: last.revision },
      failure: failure && short(failure),
      age: last?.takenAt === undefined ? undefined : Math.round(performance.now() - last.takenAt),
    };
  }

  /** Learns from each turn whether this node may take snapshots. */
  note(facts: Facts): void {
    if (!this.#settings) return;
    this.#post = postOf(facts, this.#settings);
    if (this.#post && this.#clusterId !== facts.clusterId) {
      this.#clusterId = facts.clusterId;
      this.#last = this.#failure = undefined;
    }
    if (!this.#post || this.#isOnDuty) return;
    this.#isOnDuty = true;
    void this.#serve(this.#settings, this.#post.owner.clusterId).finally(() => {
      this.#isOnDuty = false;
    });
  }

  /** Takes one whether or not anything has changed. */
  takeNow(): Promise<StoredSnapshot> {
    const [settings, post] = [this.#settings, this.#post];
    if (!settings || !post)
      return Promise.reject(new Error("it does not serve, or has no --snapshot-to"));
    return this.#useStore(settings, post, (store) => this.#take(store, post, settings, true));
  }

  /** Period after period, until the node no longer serves that cluster. */
  async #serve(settings: SnapshotSettings, clusterId: string): Promise<void> {
    const { every } = settings;
    const isOnPost = (): boolean =>
      this.#post?.owner.clusterId === clusterId && !this.#signal.aborted;
    for (let failures = 0; isOnPost(); ) {
      const now = Date.now();
      const start = periodStart(clusterId, every, now);
      const end = performance.now() + start + every - now;
      const mayTake = (): boolean => isOnPost() && performance.now() < end;
      try {
        await this.#takeTurn(settings, start, failures > 0, mayTake);
        failures = 0;
      } catch (error) {
        // The first may be only an election.
        if (++failures > 1) this.#noteFailure(error as Error);
      }
      const retryPause = failures > 0 ? Math.min(1000 * 2 ** failures, longestRetryPause) : every;
      await this.#pause(Math.min(end - performance.now(), retryPause) + 1, isOnPost);
    }
  }

  async #takeTurn(
    settings: SnapshotSettings,
    start: number,
    isRetry: boolean,
    mayTake: () => boolean,
  ): Promise<void> {
    const post = this.#post;
    if (!post) return;
    // Read first, or a write during the others' turns would fall to the leader.
    const progress = await readProgress(post);
    await this.#pause(post.delay * (isRetry ? retryHaste : 1), mayTake);
    const current = this.#post;
    if (!current || !mayTake()) return;
    await this.#useStore(settings, current, async (store) => {
      const own = ownedBy(current.owner, await store.list());
      // An election is no failure of the store's.
      const newest = newestWithin(own, await readProgress(current).catch(() => undefined));
      const last = this.#last;
      const isKnown = last?.index === newest?.index && own.some(({ name }) => name === last?.name);
      const isNew = last !== undefined && newest !== undefined && newest.index > last.index;
      if (!isKnown) this.#last = newest;
      if (isDue(newest, isNew, progress, { start, every: settings.every }))
        await this.#take(store, current, settings, false);
    });
  }

  async #take(
    store: SnapshotStore,
    post: Post,
    { keep }: SnapshotSettings,
    isAsked: boolean,
  ): Promise<StoredSnapshot> {
    const takenAt = performance.now();
    const saved = await atFullSpeed(() =>
      saveSnapshot(post, store, { isAsked, signal: this.#signal }),
    );
    const label = labelOf(saved.name);
    this.#last = label && { ...label, name: saved.name, takenAt };
    this.#log.info({ snapshot: saved.name, size: saved.size }, "saved a snapshot");
    for (const { name } of surplusOf(ownedBy(post.owner, await store.list()), saved.name, keep))
      await store.remove(name);
    return saved;
  }

  #useStore<Result>(
    { location }: SnapshotSettings,
    { dataDir }: Post,
    work: (store: SnapshotStore) => Promise<Result>,
  ): Promise<Result> {
    const result = this.#lastWork.then(async () => {
      this.#busySince = performance.now();
      try {
        const outcome = await withOwnStore(location, dataDir, work);
        this.#failure = undefined;
        return outcome;
      } catch (error) {
        this.#noteFailure(error as Error);
        throw error;
      } finally {
        this.#busySince = undefined;
      }
    });
    this.#lastWork = result.catch(() => {});
    return result;
  }

  #noteFailure(error: Error): void {
    if (error.message !== this.#failure && !this.#signal.aborted)
      this.#log.warn(`a snapshot failed, and will be tried again: ${error.message}`);
    this.#failure = error.message;
  }

  /** Ends early once the node has left its post, so that a new cluster's first snapshot does not wait for the old one's period. */
  async #pause(time: number, isOnPost: () => boolean): Promise<void> {
    const end = performance.now() + time;
    while (performance.now() < end && isOnPost())
      await sleep(Math.min(end - performance.now(), 5000), undefined, {
        signal: this.#signal,
      }).catch(() => {});
  }
}
