import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { SnapshotStatus } from "../../cluster/agents/agent.ts";
import { type Label, labelOf, ownedBy, type StoredSnapshot } from "../../snapshots/label.ts";
import { readProgress, saveSnapshot } from "../../snapshots/save.ts";
import {
  isDue,
  newestWithin,
  nextPeriod,
  type Period,
  periodStart,
} from "../../snapshots/schedule.ts";
import { longestStall, type SnapshotStore } from "../../snapshots/snapshot-store.ts";
import type { Facts } from "../facts.ts";
import { short } from "../report/short.ts";
import { atFullSpeed } from "../settings/frugality.ts";
import type { SnapshotSettings } from "../settings/node.ts";
import { SnapshotChecker } from "./checker.ts";
import { type EligibleVoter, eligibleVoterOf, snapshotsInUse } from "./duty.ts";
import { withOwnStore } from "./own-store.ts";
import { savePartingSnapshot } from "./parting.ts";
import { type Keeper, prepareToSave, pruneAfter, yieldRoom } from "./tidy.ts";

/** The newest snapshot that a node knows of. */
interface KnownSnapshot extends Label {
  name: string;
  /** By the monotonic clock, if this node took it. */
  takenAt?: number;
}

const longestRetryPause = 30_000;
const roomInterval = 30_000;
// After a failure each voter waits only this share of its delay, so their order stays.
const retryDelayShare = 1 / 20;

/** Takes a node's snapshots beside the agent's turns, which never wait for it. */
export class SnapshotTaker {
  /** etcd is sending it a snapshot. */
  isStreaming = false;
  readonly #settings: SnapshotSettings;
  readonly #log: Logger;
  readonly #signal: AbortSignal;
  readonly #checker: SnapshotChecker;
  #voter: EligibleVoter | undefined;
  /** As it last was in this run of its etcd, which may since have lost the quorum. */
  #formerVoter: EligibleVoter | undefined;
  /** The cluster that the status is about. */
  #clusterId: string | null = null;
  #last: KnownSnapshot | undefined;
  #hasLooked = false;
  #failure: string | undefined;
  /** The snapshots that a person is about to go back to. */
  #spared: (string | undefined)[] = [];
  #isLoopRunning = false;
  #isYielding = false;
  #queue: Promise<unknown> = Promise.resolve();
  #busySince: number | undefined;

  constructor(settings: SnapshotSettings, log: Logger, signal: AbortSignal) {
    this.#settings = settings;
    this.#log = log;
    this.#signal = signal;
    this.#checker = new SnapshotChecker(settings, log, signal);
  }

  /** For the heartbeat. A store that hangs gives no error, so the time tells. */
  get status(): SnapshotStatus {
    const { every, location, isDefault } = this.#settings;
    const isStuck =
      performance.now() - (this.#busySince ?? Infinity) > Math.max(every, longestStall / 6);
    const failure = isStuck
      ? `one snapshot to ${location} takes longer than a period`
      : this.#failure;
    const last = this.#last;
    return {
      last: last && { at: last.at, revision: last.revision },
      hasNone: (this.#hasLooked && !last) || undefined,
      isLocal: isDefault || undefined,
      failure: failure && short(failure),
      damaged: this.#checker.damaged?.name,
      age: last?.takenAt === undefined ? undefined : Math.round(performance.now() - last.takenAt),
    };
  }

  /** Learns from each turn whether this node may take snapshots. */
  note(facts: Facts): void {
    this.#voter = eligibleVoterOf(facts, this.#settings);
    const isSameRun = facts.state === "running" && !facts.missedMark;
    this.#formerVoter = this.#voter ?? (isSameRun ? this.#formerVoter : undefined);
    if (facts.view) this.#spared = snapshotsInUse(facts.view);
    const isOtherCluster = this.#voter && this.#clusterId !== facts.clusterId;
    if (isOtherCluster) {
      this.#clusterId = facts.clusterId;
      this.#failure = this.#checker.damaged = undefined;
    }
    // etcd may come back in another cluster, whose first heartbeat must not claim this one's snapshot.
    if (isOtherCluster || facts.state === "stopped") {
      this.#last = undefined;
      this.#hasLooked = false;
    }
    if (this.#voter) void this.#yieldRoom(this.#voter);
    if (!this.#voter || this.#isLoopRunning) return;
    this.#isLoopRunning = true;
    void this.#runLoop(this.#voter.owner.clusterId).finally(() => {
      this.#isLoopRunning = false;
    });
  }

  /** Takes one whether or not anything has changed. Nothing if the node may take none. */
  takeNow(): Promise<StoredSnapshot> | undefined {
    const voter = this.#voter;
    return voter && this.#useStore(voter, (store) => this.#take(store, voter, true));
  }

  /** Takes its turn now, as a snapshot has turned out to be damaged. */
  lookAgain(): void {
    const { every } = this.#settings;
    const start = periodStart(this.#clusterId ?? "0", every, Date.now());
    this.#takeIfDue({ start, every }, true, () => true).catch(() => {});
  }

  /** For when etcd has been stopped. Only the node's own folder is sure to be quick. */
  async takeParting(): Promise<void> {
    const voter = this.#formerVoter;
    if (!voter || !this.#settings.isDefault) return;
    const snapshot = await this.#useStore(voter, (store) =>
      savePartingSnapshot(store, this.#keeper(voter), voter.term),
    ).catch(({ message }: Error) =>
      this.#log.warn(`the last writes are in no snapshot: ${message}`),
    );
    if (snapshot) this.#log.info({ snapshot }, "saved a snapshot");
  }

  /** What is in use now stays spared, as its question may close before a large snapshot is stored. */
  #keeper({ node, owner }: EligibleVoter): Keeper {
    const spared = this.#spared;
    const isSpared = (name: string): boolean => [...spared, ...this.#spared].includes(name);
    const onCrowdedOut = (snapshot: string): void =>
      this.#log.warn({ snapshot }, "removed a snapshot early, as the disk lacks room");
    return { node, owner, settings: this.#settings, isSpared, onCrowdedOut };
  }

  /** It does not wait for its turn at the store, and leaves any failure to the next snapshot to tell. */
  async #yieldRoom(voter: EligibleVoter): Promise<void> {
    if (this.#isYielding) return;
    this.#isYielding = true;
    await yieldRoom(this.#keeper(voter)).catch(() => {});
    await sleep(Math.min(roomInterval, this.#settings.every), undefined, { ref: false });
    this.#isYielding = false;
  }

  /** Takes a snapshot in each period that needs one, until the node no longer serves that cluster. */
  async #runLoop(clusterId: string): Promise<void> {
    const isEligible = (): boolean =>
      this.#voter?.owner.clusterId === clusterId && !this.#signal.aborted;
    let every: number | undefined;
    for (let failures = 0; isEligible(); ) {
      every = this.#periodAfter(every);
      const now = Date.now();
      const start = periodStart(clusterId, every, now);
      const end = performance.now() + start + every - now;
      const mayTake = (): boolean => isEligible() && performance.now() < end;
      try {
        await this.#takeIfDue({ start, every }, failures > 0, mayTake);
        failures = 0;
      } catch (error) {
        // One failure may be only an election.
        if (++failures > 1) this.#noteFailure(error as Error);
      }
      const retryPause = failures > 0 ? Math.min(1000 * 2 ** failures, longestRetryPause) : every;
      await this.#pause(Math.min(end - performance.now(), retryPause) + 1, isEligible);
    }
  }

  /** An operator's own period or store is taken at its word. */
  #periodAfter(before: number | undefined): number {
    const { every, isDefault } = this.#settings;
    const voter = this.#voter;
    const isUsual = voter && isDefault && voter.node.shared?.snapshotEvery === undefined;
    return isUsual ? nextPeriod(before, voter.revision, every) : every;
  }

  async #takeIfDue(period: Period, isRetry: boolean, mayTake: () => boolean): Promise<void> {
    const voter = this.#voter;
    if (!voter) return;
    // Read first, or a write during the others' turns would fall to the leader.
    const progress = await readProgress(voter);
    // No other voter fills this node's own folder, so its first snapshot need not wait for long.
    const isSoon = isRetry || (this.#settings.isDefault && !this.#hasLooked);
    const delay = (voter.delay * period.every) / this.#settings.every;
    await this.#pause(delay * (isSoon ? retryDelayShare : 1), mayTake);
    const current = this.#voter;
    if (!current || !mayTake()) return;
    await this.#useStore(current, async (store) => {
      const own = ownedBy(current.owner, await this.#checker.list(store, current.owner));
      // An election is no failure of the store's.
      const newest = newestWithin(own, await readProgress(current).catch(() => undefined));
      const last = this.#last;
      const isKnown = last?.index === newest?.index && own.some(({ name }) => name === last?.name);
      const isNew = last !== undefined && newest !== undefined && newest.index > last.index;
      if (!isKnown) this.#last = newest;
      this.#hasLooked = true;
      const isLost = this.#checker.needsReplacement(own, progress.index);
      if (isLost || isDue(newest, isNew, progress, period)) await this.#take(store, current, false);
    });
  }

  async #take(
    store: SnapshotStore,
    voter: EligibleVoter,
    isAsked: boolean,
  ): Promise<StoredSnapshot> {
    const takenAt = performance.now();
    const keeper = this.#keeper(voter);
    await prepareToSave(store, keeper);
    this.isStreaming = true;
    const saved = await atFullSpeed(() =>
      saveSnapshot(voter, store, { isAsked, signal: this.#signal }),
    ).finally(() => {
      this.isStreaming = false;
    });
    const label = labelOf(saved.name);
    this.#last = label && { ...label, name: saved.name, takenAt };
    this.#log.info({ snapshot: saved.name, size: saved.size }, "saved a snapshot");
    await pruneAfter(saved.name, store, keeper);
    await this.#checker.prune(store, voter.owner);
    return saved;
  }

  #useStore<Result>(
    { node: { dataDir } }: EligibleVoter,
    work: (store: SnapshotStore) => Promise<Result>,
  ): Promise<Result> {
    const result = this.#queue.then(async () => {
      this.#busySince = performance.now();
      try {
        const outcome = await withOwnStore(this.#settings.location, dataDir, work);
        this.#failure = undefined;
        return outcome;
      } catch (error) {
        this.#noteFailure(error as Error);
        throw error;
      } finally {
        this.#busySince = undefined;
      }
    });
    this.#queue = result.catch(() => {});
    return result;
  }

  #noteFailure(error: Error): void {
    if (error.message !== this.#failure && !this.#signal.aborted)
      this.#log.warn(`a snapshot failed, and will be tried again: ${error.message}`);
    this.#failure = error.message;
  }

  /** Ends early once the node is no longer eligible, so that a new cluster's first snapshot does not wait for the old one's period. */
  async #pause(time: number, isEligible: () => boolean): Promise<void> {
    const end = performance.now() + time;
    while (performance.now() < end && isEligible())
      await sleep(Math.min(end - performance.now(), 5000), undefined, {
        signal: this.#signal,
      }).catch(() => {});
  }
}
