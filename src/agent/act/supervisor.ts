import { readLog } from "../../etcd/log/log.ts";
import type { Crash } from "../facts.ts";
import type { RunningObserver } from "../observe/running.ts";
import { stderr, stdout } from "../report/output.ts";
import type { Timing } from "../settings/node.ts";
import { EtcdProcess, type Program } from "./etcd-process.ts";

// An etcd that serves for so many ticks is no longer crashing.
const ticksToStayUp = 10;

/** Holds the agent's etcd from its start to its end, and counts its crashes. */
export class Supervisor {
  running:
    | { etcd: EtcdProcess; observer: RunningObserver; bootFlags: readonly string[] }
    | undefined;
  /** Known from the second end in a row. */
  crash: Crash | undefined;
  readonly #program: Program;
  readonly #timing: Timing;
  /** How often etcd has ended since it last served for a while. */
  #exits = 0;

  constructor(program: Program, timing: Timing) {
    this.#program = program;
    this.#timing = timing;
  }

  start(bootFlags: readonly string[], observer: RunningObserver): void {
    // On a stalled output, etcd would hang at its first line.
    const isWatched = this.#exits > 0 || stdout.isBehind || stderr.isBehind;
    const flags = [...bootFlags, ...this.#program.flags];
    this.running = {
      etcd: new EtcdProcess({ ...this.#program, flags }, isWatched),
      observer,
      bootFlags,
    };
  }

  async stop(): Promise<void> {
    await this.running?.etcd.stop("SIGTERM");
    this.running = undefined;
  }

  /** Stops etcd for some work. It is started again however that ends, unless the agent is stopped. */
  async whileStopped(work: () => Promise<void>, signal: AbortSignal): Promise<void> {
    const { running } = this;
    await this.stop();
    try {
      await work();
    } finally {
      if (running && !signal.aborted) this.start(running.bootFlags, running.observer);
    }
  }

  noteServing(): void {
    const upFor = performance.now() - (this.running?.etcd.startedAt ?? Infinity);
    if (upFor > ticksToStayUp * this.#timing.tick) this.forgetCrashes();
  }

  forgetCrashes(): void {
    this.crash = undefined;
    this.#exits = 0;
  }

  /** If etcd has ended by itself: how, and the pause before the next start, which grows with each crash. */
  async reap(): Promise<{ ending: string; pause: number } | undefined> {
    const etcd = this.running?.etcd;
    if (!etcd?.hasEnded) return undefined;
    this.running = undefined;
    const earlierExits = this.#exits++;
    const ending = `etcd ended with ${await etcd.ended}`;
    if (earlierExits > 0) {
      const cause = etcd.fatalText ?? ending;
      const { signs } = await readLog([cause]);
      this.crash = { cause, hasLostLog: signs.some(({ code }) => code === "lost-log") };
    }
    const { busyTick, tick } = this.#timing;
    return { ending, pause: Math.min(busyTick * 2 ** earlierExits, 5 * tick) };
  }
}
