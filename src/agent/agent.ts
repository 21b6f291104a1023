import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { TokenClient } from "../api/token-client.ts";
import { tokenNameOf } from "../api/token-url.ts";
import { type Bootstrap, bootstrapSettings, toFlags } from "../etcd/command-line.ts";
import { writeRecord } from "../etcd/data-dir/agent-record.ts";
import type { DataDirReport } from "../etcd/data-dir/report.ts";
import { execute, type LocalNode } from "../operations/execute.ts";
import type { NodeOperation } from "../operations/operation.ts";
import { makeChange } from "./changes.ts";
import { decide } from "./decide.ts";
import { EtcdProcess, type Program, stopOrphan } from "./etcd-process.ts";
import { type Decision, type Facts, isChange } from "./facts.ts";
import { nextRecord } from "./next-record.ts";
import { type NodeSettings, type Timing, timingOf } from "./node.ts";
import { Observer } from "./observer.ts";

/** What an agent is built from. */
export interface AgentOptions {
  node: NodeSettings;
  program: Program;
  log: Logger;
  /** Aborted, with a signal's name as its reason, to stop the agent and its etcd. */
  signal: AbortSignal;
}

const idleKinds: readonly Decision["kind"][] = ["supervise", "stand-by"];

/** What the agent would do now. It changes nothing, and sends no heartbeat. */
export async function preview(node: NodeSettings): Promise<Decision> {
  return decide(
    await new Observer(
      node,
      new TokenClient(node.url, node.access, node.access.timeout),
    ).observeStopped(null),
  );
}

/** Looks after one node: observes, decides and acts, turn after turn. */
export class Agent {
  readonly #options: AgentOptions;
  readonly #timing: Timing;
  readonly #link: TokenClient;
  readonly #observer: Observer;
  #etcd: EtcdProcess | undefined;
  /** The dir as it was when etcd started. */
  #dir: DataDirReport | null = null;
  #last: Decision = { kind: "wait", reason: "starting" };
  #lastFailure = "";
  #refusal: string | null = null;
  #completeLife: number | undefined;
  #quickExits = 0;

  constructor(options: AgentOptions) {
    const { node } = options;
    this.#options = options;
    this.#timing = timingOf(node.deadAfter);
    this.#link = new TokenClient(node.url, node.access, node.access.timeout);
    this.#observer = new Observer(node, this.#link);
  }

  /** Runs until it is stopped, or until a decision is final. Resolves to the last decision. */
  async run(): Promise<Decision> {
    const { signal } = this.#options;
    const stopEtcd = (): Promise<void> | undefined =>
      this.#etcd?.stop(signal.aborted ? signal.reason : "SIGTERM");
    // At once, since a turn may be waiting on a time-out.
    signal.addEventListener("abort", stopEtcd);
    try {
      while (!signal.aborted) {
        await this.#reap();
        const facts = await this.#observe(false);
        if (signal.aborted || this.#etcd?.hasEnded) continue;
        if (facts.view?.state === "complete") this.#completeLife = facts.view.life;
        const decision = this.#announce(
          decide({ ...facts, refusal: this.#refusal, completeLife: this.#completeLife }),
        );
        if (decision.kind === "refuse" || decision.kind === "left") break;
        const isDone = await this.#act(decision, facts).catch((error: Error) =>
          this.#noteFailure(decision, error),
        );
        if (!isDone)
          await this.#pause(
            idleKinds.includes(decision.kind) ? this.#timing.tick : this.#timing.busyTick,
          );
      }
      return this.#last;
    } finally {
      await (signal.aborted ? this.#etcd?.ended : stopEtcd());
    }
  }

  #observe(isThorough: boolean): Promise<Facts> {
    return this.#etcd
      ? this.#observer.observeRunning(this.#last, this.#dir, isThorough)
      : this.#observer.observeStopped(this.#last);
  }

  #announce(decision: Decision): Decision {
    const { kind, reason } = decision;
    if (kind !== this.#last.kind || reason !== this.#last.reason) {
      this.#options.log[["refuse", "archive", "no-quorum"].includes(kind) ? "warn" : "info"](
        { decision: kind },
        reason,
      );
      this.#lastFailure = "";
    }
    this.#last = decision;
    return decision;
  }

  #noteFailure({ kind }: Decision, { message }: Error): false {
    if (message !== this.#lastFailure)
      this.#options.log.info(
        { decision: kind },
        `not done yet, and will be tried again: ${message}`,
      );
    this.#lastFailure = message;
    return false;
  }

  /** Resolves to whether the next turn should follow at once. */
  async #act(decision: Decision, facts: Facts): Promise<boolean> {
    const { node, signal } = this.#options;
    const record = nextRecord(decision, facts, tokenNameOf(node.url));
    // A full disk is etcd's to report, and no reason not to start it.
    if (record)
      await writeRecord(node.dataDir, record).catch((error: Error) =>
        this.#noteFailure(decision, error),
      );
    if (isChange(decision)) {
      await makeChange(decision, facts, {
        link: this.#link,
        observe: () => this.#observe(true),
        signal,
      });
      return false;
    }
    const perform = (operation: NodeOperation): Promise<void> =>
      execute([operation], node.access, this.#localNode(facts.dir));
    const start = (how: Bootstrap): Promise<boolean> =>
      perform({ kind: "start", node, how }).then(() => false);
    switch (decision.kind) {
      case "register": {
        const { view, refusal } = await this.#observer.register(this.#last);
        this.#refusal = refusal;
        return view !== null && !view.endedAt && refusal === null;
      }
      case "found":
        return start({ kind: "found", founders: decision.founders, seed: decision.seed });
      case "join":
        return start({ kind: "join", members: decision.members });
      case "start":
        return start({ kind: "join", members: [] });
      case "stop-orphan":
        await stopOrphan(decision.pid);
        return true;
      case "archive":
        await perform({ kind: "moveAside", node });
        return true;
      default:
        return false;
    }
  }

  #localNode(dir: DataDirReport | null): LocalNode {
    const { node, program, signal, log } = this.#options;
    return {
      dataDir: node.dataDir,
      walDir: node.walDir,
      start: (how) => {
        if (signal.aborted) return;
        this.#dir = dir?.wal ? dir : null;
        this.#etcd = new EtcdProcess(program, toFlags(bootstrapSettings(node, how)), Date.now());
      },
      stop: async () => this.#etcd?.stop("SIGTERM"),
      onMovedAside: ({ moves, undo }) => log.warn({ moves, undo }, "moved the stale data aside"),
    };
  }

  /** After an exit, waits the longer the more often etcd has failed to stay up. */
  async #reap(): Promise<void> {
    const etcd = this.#etcd;
    if (!etcd?.hasEnded) return;
    this.#etcd = undefined;
    const { busyTick, tick } = this.#timing;
    this.#quickExits = Date.now() - etcd.startedAt > 10 * tick ? 0 : this.#quickExits + 1;
    this.#announce({ kind: "wait", reason: `etcd ended with ${await etcd.ended}` });
    await this.#pause(Math.min(busyTick * 2 ** this.#quickExits, 5 * tick));
  }

  /** Ends early when etcd ends or the agent is stopped. */
  async #pause(time: number): Promise<void> {
    const signals = [this.#options.signal, ...(this.#etcd ? [this.#etcd.exit] : [])];
    const early = new AbortController();
    for (const each of signals)
      each.addEventListener("abort", () => early.abort(), { signal: early.signal });
    if (!signals.some(({ aborted }) => aborted))
      await sleep(time, undefined, { signal: early.signal }).catch(() => {});
    early.abort();
  }
}
