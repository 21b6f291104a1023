import { setTimeout as sleep } from "node:timers/promises";
import { EtcdClient, type Status } from "../../etcd/live/client.ts";
import { isDenied } from "../../etcd/live/failure.ts";
import { upkeepTimeout } from "../../operations/execute.ts";
import { formatBytes } from "../../text/bytes.ts";
import type { Facts, SpaceFacts } from "../facts.ts";
import { type NodeSettings, timingOf } from "../settings/node.ts";
import {
  type Growth,
  growthAfter,
  halfwayRevision,
  historyLimit,
  isPressed,
  safePause,
  type Usage,
} from "./history.ts";
import { isCrowded, isWasteful, makesRoom, sizesIn } from "./waste.ts";

/** What a space watch needs of its agent. */
export interface SpaceWatchOptions {
  signal: AbortSignal;
  /** For the log and the timeline. */
  tell(step: string): void;
  /** Has the next turn follow at once. */
  wake(): void;
}

/** In ticks: how long waste must last, so that a writer is not about to fill it again, and the least time between two tries. */
const ticks = { toLast: 3, inAlarm: 1, whenCrowded: 6, usually: 360 };

/** Watches the db of one run of etcd, and compacts for room. That cannot wait for a turn, and needs no service. */
export class SpaceWatch {
  readonly #options: SpaceWatchOptions;
  /** Set while its etcd runs. */
  #node: NodeSettings | undefined;
  #isLoopRunning = false;
  #growth: Growth = { steps: [] };
  #hasAlarm = false;
  /** The revision at which an alarm made it drop all history. */
  #emptiedAt: number | undefined;
  /** It has dropped history since it last defragmented. */
  #mayHideWaste = false;
  #wastefulSince: number | undefined;
  #waitingSince: number | undefined;
  #triedAt = -Infinity;
  #failures: { compaction?: string | undefined; defragment?: string | undefined } = {};

  constructor(options: SpaceWatchOptions) {
    this.#options = options;
  }

  /** For the next decision. */
  get facts(): SpaceFacts | undefined {
    const usage = this.#growth.last;
    if (!usage || !this.#node) return undefined;
    const now = performance.now();
    const { tick } = timingOf(this.#node.deadAfter);
    const isUrgent = this.#hasAlarm && isCrowded(usage);
    const pays = isUrgent
      ? makesRoom(usage, this.#mayHideWaste)
      : now - (this.#wastefulSince ?? now) >= ticks.toLast * tick;
    const rest = isUrgent ? ticks.inAlarm : isCrowded(usage) ? ticks.whenCrowded : ticks.usually;
    const isDue = pays && now - this.#triedAt >= rest * tick;
    return {
      hasAlarm: this.#hasAlarm,
      hasNoHistory: this.#emptiedAt === usage.revision && !pays,
      dueFor: isDue ? now - (this.#waitingSince ?? now) : undefined,
      failure: this.#failures.compaction ?? (pays ? this.#failures.defragment : undefined),
    };
  }

  /** Learns from each turn whether there is an etcd to watch. */
  note(facts: Facts): void {
    this.#node = facts.state === "running" && !facts.missedMark ? facts.node : undefined;
    if (!this.#node) {
      // The next etcd may run on other data.
      this.#growth = { steps: [] };
      this.#emptiedAt = this.#wastefulSince = undefined;
    }
    const isWaiting = facts.space?.dueFor !== undefined && !facts.view?.leaseHolder;
    this.#waitingSince = isWaiting ? (this.#waitingSince ?? performance.now()) : undefined;
    if (!this.#node || this.#isLoopRunning) return;
    this.#isLoopRunning = true;
    void this.#runLoop().finally(() => {
      this.#isLoopRunning = false;
    });
  }

  /** Notes a try at defragmenting, and why it failed. */
  noteDefragment(failure?: string): void {
    this.#triedAt = performance.now();
    this.#failures.defragment = failure;
    if (failure !== undefined) return;
    this.#mayHideWaste = false;
    this.#wastefulSince = undefined;
  }

  async #runLoop(): Promise<void> {
    const { signal } = this.#options;
    const pause = (time: number): Promise<void> =>
      sleep(time, undefined, { signal }).catch(() => {});
    while (this.#node && !signal.aborted) {
      const { clientUrls, access, deadAfter, dbQuota } = this.#node;
      const { tick, busyTick } = timingOf(deadAfter);
      await EtcdClient.use(
        clientUrls[0] ?? "",
        { ...access, timeout: upkeepTimeout },
        async (client) => {
          while (this.#node && !signal.aborted) {
            const usage = await this.#look(client, await client.status(), dbQuota);
            await pause(this.#hasAlarm ? busyTick : Math.min(safePause(usage), tick));
          }
        },
        // The turns report failures. An etcd that is starting is soon written to, and each login costs it a hash.
      ).catch((error) => pause(isDenied(error) ? tick : busyTick / 4));
    }
  }

  async #look(client: EtcdClient, status: Status, givenQuota: number): Promise<Usage> {
    const { revision, alarms } = status;
    const at = performance.now();
    const usage = { at, revision, ...sizesIn(status, givenQuota) };
    const wasPressed = isPressed(this.#growth, usage);
    const hadAlarm = this.#hasAlarm;
    const hasAlarm = alarms.some(({ kind }) => kind === "NOSPACE");
    this.#growth = growthAfter(this.#growth, usage);
    this.#wastefulSince =
      isWasteful(usage) && !wasPressed ? (this.#wastefulSince ?? at) : undefined;
    const mayCompact =
      status.leaderId && !status.isLearner && !alarms.some(({ kind }) => kind === "CORRUPT");
    if (mayCompact && hasAlarm) await this.#dropHistory(client, usage);
    else if (mayCompact && wasPressed && !this.#node?.compactsItself)
      await this.#trimHistory(client, usage);
    this.#hasAlarm = hasAlarm;
    if (hasAlarm && !hadAlarm) this.#options.wake();
    return usage;
  }

  async #trimHistory(client: EtcdClient, usage: Usage): Promise<void> {
    const revision = halfwayRevision(this.#growth, usage);
    const isNew = await this.#compact(client, revision);
    const steps = this.#growth.steps.filter((step) => step.revision > revision);
    // If another has compacted further already, the next look tries a later step.
    const isSpent = isNew || steps.length === 0;
    this.#growth = isSpent
      ? { steps: [usage], last: usage, floor: usage.inUse }
      : { ...this.#growth, steps };
    if (isNew)
      this.#options.tell(
        `compacted history, to stay below the quota of ${formatBytes(usage.quota)}`,
      );
  }

  /** History stays if defragmenting alone makes room. */
  async #dropHistory(client: EtcdClient, usage: Usage): Promise<void> {
    const { revision, inUse, quota } = usage;
    if (!isCrowded(usage) || inUse < historyLimit(quota) || this.#emptiedAt === revision) return;
    const isNew = await this.#compact(client, revision);
    this.#emptiedAt = revision;
    this.#mayHideWaste = true;
    if (isNew) this.#options.tell("compacted all history, to end the NOSPACE alarm");
  }

  async #compact(client: EtcdClient, revision: number): Promise<boolean> {
    try {
      const isNew = await client.compact(revision);
      this.#failures.compaction = undefined;
      return isNew;
    } catch (error) {
      this.#failures.compaction = `it cannot compact: ${(error as Error).message}`;
      throw error;
    }
  }
}
