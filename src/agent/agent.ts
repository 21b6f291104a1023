import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { tokenNameOf } from "../api/token-url.ts";
import { randomKey } from "../discovery/keys.ts";
import { bootstrapSettings, toFlags } from "../etcd/command-line.ts";
import { writeRecord } from "../etcd/data-dir/agent-record.ts";
import { planWipe, wipe } from "../etcd/data-dir/change/move-aside.ts";
import { act } from "./act/act.ts";
import type { LocalNode, Program } from "./act/etcd-process.ts";
import { Supervisor } from "./act/supervisor.ts";
import { isAtRest, isIdle, isUrgentNews } from "./decide/idle.ts";
import { MountWait } from "./decide/mount-wait.ts";
import { nextRecord } from "./decide/next-record.ts";
import type { Decision, Facts, Memory } from "./facts.ts";
import { FillWatch } from "./observe/fill-watch.ts";
import { MemberWatch } from "./observe/member-watch.ts";
import { RunningObserver } from "./observe/running.ts";
import { StoppedObserver } from "./observe/stopped.ts";
import { isAwaited, probingFor } from "./recovery/leader-signs.ts";
import { RecoverySteps } from "./recovery/steps.ts";
import { Answerer } from "./report/answerer.ts";
import { DecisionLog } from "./report/decision-log.ts";
import { type HealingTrouble, lastingCause, troubleAfter } from "./report/healing-trouble.ts";
import { sharing, whyKeepAway, whyNoRead } from "./report/readiness.ts";
import { Reporter } from "./report/reporter.ts";
import { type NodeSettings, type Timing, timingOf } from "./settings/node.ts";
import { anyPeerAddressFlag } from "./settings/secret-settings.ts";
import { SnapshotTaker } from "./snapshots/taker.ts";
import { removeWorkDir } from "./upkeep/defragment.ts";
import { historyFlags } from "./upkeep/history.ts";
import { SpaceWatch } from "./upkeep/space-watch.ts";

/** What an agent is built from. */
export interface AgentOptions {
  /** Called at every turn, since certificates are renewed and etcd is upgraded in place. */
  readNode(): NodeSettings;
  /** The peer URLs that the node would choose now, if its host has been given another address. */
  findNewUrls?(): Promise<string[] | undefined>;
  /** For a node with a secret. It is called at every turn. */
  renewCertificates?: (() => Promise<void>) | undefined;
  program: Program;
  log: Logger;
  /** Aborted, with a signal's name as its reason, to stop the agent and its etcd. */
  signal: AbortSignal;
  onTurn?: ((decision: Decision, facts: Facts) => void) | undefined;
}

/** The pause before the next turn, or why there is none. */
type AfterTurn = number | "end" | "read-again";

// Each step of a recovery waits for another node's, while the cluster is down.
const recoveryTick = 250;
// However many ask whether the node is ready, etcd is read about twice a second.
const readLifetime = 500;

/** Looks after one node: observes, decides and acts, turn after turn. Only a decision or a signal stops its etcd. */
export class Agent {
  /** The running etcd's member id, once it is known. */
  memberId: string | null = null;
  /** The secret that the node has used, or is to use when its settings are read again. */
  secretId: string | undefined;
  readonly #options: AgentOptions;
  readonly #timing: Timing;
  readonly #instruments = { reporter: new Reporter(), watch: new MemberWatch() };
  readonly #whileStopped: StoppedObserver;
  readonly #mounts = new MountWait();
  readonly #decisions: DecisionLog;
  readonly #supervisor: Supervisor;
  readonly #snapshots: SnapshotTaker | undefined;
  readonly #space: SpaceWatch;
  readonly #fill: FillWatch;
  readonly #answerer: Answerer;
  readonly #recovery: RecoverySteps;
  /** Aborted when the agent ends, for the work that runs beside its turns. */
  readonly #ending = new AbortController();
  #pauseEnd = new AbortController();
  readonly #memory: Pick<Memory, "completeLife" | "failedKind"> = {};
  #trouble: HealingTrouble | undefined;
  #facts: Facts | undefined;
  readonly #whyNoRead = sharing(readLifetime, whyNoRead);

  constructor(options: AgentOptions) {
    const { log, program } = options;
    const node = options.readNode();
    this.#options = options;
    this.secretId = node.secretId;
    this.#timing = timingOf(node.deadAfter);
    this.#whileStopped = new StoppedObserver(node, this.#instruments);
    this.#decisions = new DecisionLog(log);
    this.#supervisor = new Supervisor(program, this.#timing);
    const { signal } = this.#ending;
    const snapshots = node.snapshots && new SnapshotTaker(node.snapshots, log, signal);
    this.#snapshots = snapshots;
    this.#answerer = new Answerer({ etcdPath: program.path, snapshots, log, signal });
    const wake = (): void => this.#pauseEnd.abort();
    this.#recovery = new RecoverySteps(program, wake);
    this.#fill = new FillWatch(wake);
    this.#space = new SpaceWatch({ signal, wake, tell: (step) => this.#tell(step) });
  }

  /**
   * Runs until it is stopped, or until a decision is final, and resolves to the last decision. It
   * resolves to nothing if the node's settings must be read again, as its volume was mounted, or its address or its secret has changed.
   */
  async run(): Promise<Decision | undefined> {
    const { signal } = this.#options;
    const stopEtcd = (): void => void this.#supervisor.running?.etcd.stop(signal.reason);
    // Under systemd or in a container, an agent that ends takes its etcd along.
    const logFault = (thrown: unknown): void => void this.#decisions.noteFault(thrown);
    process.on("uncaughtException", logFault).on("unhandledRejection", logFault);
    // At once, since a turn may be waiting on a time-out.
    signal.addEventListener("abort", stopEtcd);
    let next: AfterTurn = 0;
    while (!signal.aborted && typeof next === "number") {
      next = await this.#turn().catch((thrown: unknown) => this.#noteFailedTurn(thrown));
      if (typeof next === "number" && next > 0) await this.#pause(next);
    }
    const { last } = this.#decisions;
    // Its etcd may take a while to end.
    const kind = this.#supervisor.running ? "wait" : "stop";
    const stopped: Decision = { kind, reason: `it was stopped by ${signal.reason}` };
    this.#ignoringFailure(() => this.#tellEnded(signal.aborted ? stopped : last, true));
    this.#ending.abort();
    this.#instruments.watch.stop();
    await this.#recovery.stop().catch(logFault);
    await this.#supervisor.running?.etcd.ended;
    if (signal.aborted) await this.#snapshots?.takeParting();
    signal.removeEventListener("abort", stopEtcd);
    process.off("uncaughtException", logFault).off("unhandledRejection", logFault);
    return next === "read-again" ? undefined : last;
  }

  /** Why clients should not be sent to this node now. A turn may be 10 s old, so etcd is asked too. */
  async whyNotReady(): Promise<string | undefined> {
    const known = this.#whyKeepAway();
    if (known || !this.#facts) return known;
    const cause = await this.#whyNoRead(this.#facts.node);
    return this.#whyKeepAway() ?? cause;
  }

  #whyKeepAway(): string | undefined {
    if (!this.#facts) return "the agent is starting";
    return whyKeepAway({
      facts: this.#facts,
      decision: this.#decisions.last,
      etcd: this.#supervisor.running?.etcd.state ?? "ended",
      isDefragmenting: this.#instruments.reporter.isInLongStep,
    });
  }

  async #turn(): Promise<AfterTurn> {
    const { reporter, watch } = this.#instruments;
    const exit = await this.#supervisor.reap();
    if (exit) {
      this.#reportExit(exit.ending);
      return exit.pause;
    }
    const newUrls = await this.#options.findNewUrls?.();
    if (newUrls)
      return this.#startOver({ kind: "stop", reason: `this host's address is now ${newUrls}` });
    await this.#options.renewCertificates?.().catch((thrown) => this.#decisions.noteFault(thrown));
    const facts = await this.#observe(false);
    if (this.#options.signal.aborted || this.#supervisor.running?.etcd.hasEnded) return 0;
    if (this.#mounts.hasAppeared(facts))
      return this.#startOver({ kind: "wait", reason: "data has appeared in the data dir" });
    const decision = await this.#mounts.decide(facts);
    this.#facts = facts;
    const isUrgent = isUrgentNews(decision, this.#decisions.last);
    this.#decisions.announce(decision);
    this.#ignoringFailure(() => this.#options.onTurn?.(decision, facts));
    await this.#keepRecord(decision, facts);
    this.#ignoringFailure(() => this.#snapshots?.note(facts));
    this.#ignoringFailure(() => this.#space.note(facts));
    this.#ignoringFailure(() => this.#answerer.takeUp(facts, watch.members));
    if (decision.kind === "refuse" || decision.kind === "left") return "end";
    reporter.isAtRest = isAtRest(decision, facts);
    if (await this.#tryToAct(decision, facts)) {
      if (decision.kind !== "secure") return 0;
      this.secretId = decision.secretId;
      return this.#startOver(decision);
    }
    const { tick, busyTick } = this.#timing;
    if (isUrgent) return 0;
    if (isIdle(decision, facts)) return tick;
    if (decision.kind === "wait" && decision.awaits === "founders") this.#fill.keepOpen(facts);
    return isAwaited(decision, facts.view) ? Math.min(busyTick, recoveryTick) : busyTick;
  }

  async #startOver(decision: Decision): Promise<AfterTurn> {
    const reason = `${decision.reason}, so the node's settings are read again`;
    this.#decisions.announce({ ...decision, reason });
    await this.#supervisor.stop();
    return "read-again";
  }

  /** Logs a failure of side work, which must not keep the turn from acting. */
  #ignoringFailure(work: () => void): void {
    try {
      work();
    } catch (thrown) {
      this.#decisions.noteFault(thrown);
    }
  }

  /** An agent that cannot decide heals nothing, which its heartbeats then tell. Returns the pause. */
  #noteFailedTurn(thrown: unknown): number {
    const cause = `the agent's turns fail: ${this.#decisions.noteFault(thrown)}`;
    this.#trouble = { since: this.#trouble?.since ?? performance.now(), cause };
    this.#instruments.reporter.isAtRest = false;
    return this.#timing.busyTick;
  }

  async #observe(isThorough: boolean): Promise<Facts> {
    const { reporter } = this.#instruments;
    const { last } = this.#decisions;
    const { running, crash } = this.#supervisor;
    const node = probingFor(this.#options.readNode(), last, reporter.lastView);
    const memory: Memory = {
      ...this.#memory,
      crash,
      healingFailure: lastingCause(this.#trouble, performance.now()),
      refusal: reporter.refusal,
      snapshots: this.#snapshots?.status,
      isTakingSnapshot: this.#snapshots?.isStreaming,
      space: this.#space.facts,
      restoring: this.#recovery.restoring,
    };
    const facts = running
      ? await running.observer.observe(node, last, memory, isThorough)
      : await this.#whileStopped.observe(node, last, memory);
    if (facts.view?.state === "complete") this.#memory.completeLife = facts.view.life;
    this.memberId = facts.state === "running" ? facts.memberId : null;
    if (facts.state === "running" && facts.isServing) this.#supervisor.noteServing();
    return facts;
  }

  async #keepRecord(decision: Decision, facts: Facts): Promise<void> {
    const { url, dataDir } = facts.node;
    const record = nextRecord(decision, facts, { token: tokenNameOf(url), secret: randomKey() });
    // A full disk is etcd's to report, and no reason not to start it.
    if (record)
      await writeRecord(dataDir, record).catch((error: Error) =>
        this.#decisions.noteFailure(error),
      );
  }

  /** Resolves to whether the next turn should follow at once. A failure is kept for the next decision and heartbeat. */
  async #tryToAct(decision: Decision, facts: Facts): Promise<boolean> {
    const startedAt = performance.now();
    this.#memory.failedKind = undefined;
    const outcome = await act(decision, facts, {
      observe: () => this.#observe(true),
      signal: this.#options.signal,
      local: this.#localNode(facts),
      reporter: this.#instruments.reporter,
      recovery: this.#recovery,
      space: this.#space,
      etcdPath: this.#options.program.path,
      tell: (step) => this.#tell(step),
    }).catch((error: Error) => error);
    const error = outcome instanceof Error ? outcome : undefined;
    this.#trouble = troubleAfter(this.#trouble, decision, error, startedAt);
    if (!error) return outcome === true;
    this.#memory.failedKind = decision.kind;
    this.#decisions.noteFailure(error);
    return false;
  }

  #localNode(facts: Facts): LocalNode {
    const { signal, log } = this.#options;
    const { node } = facts;
    return {
      start: (how) => {
        if (signal.aborted || facts.state === "running") return;
        removeWorkDir(node.dataDir).catch((thrown) => this.#decisions.noteFault(thrown));
        this.#supervisor.start(
          [
            ...toFlags(bootstrapSettings(node, how)),
            ...historyFlags(facts),
            ...(node.heldSecretIds.length > 0 ? [anyPeerAddressFlag(node.version)] : []),
          ],
          new RunningObserver(facts.dir.wal, this.#instruments),
        );
      },
      stop: () => this.#supervisor.stop(),
      whileStopped: (work) => this.#supervisor.whileStopped(work, signal),
      isRunning: () => this.#supervisor.running?.etcd.hasEnded === false,
      moveAside: async () => {
        const plan = await planWipe(node.dataDir, node.walDir, Date.now());
        await wipe(plan);
        this.#supervisor.forgetCrashes();
        log.warn({ moves: plan.moves, undo: plan.undo }, "moved the stale data aside");
      },
    };
  }

  #tell(step: string): void {
    if (this.#instruments.reporter.noteStep(step)) this.#options.log.info({ upkeep: true }, step);
  }

  #reportExit(ending: string): void {
    const { crash } = this.#supervisor;
    this.#decisions.announce({ kind: "wait", reason: ending });
    if (crash)
      this.#decisions.announce({
        kind: "crash-loop",
        reason: `etcd keeps crashing: ${crash.cause}`,
      });
    this.#tellEnded(this.#decisions.last, false);
  }

  #tellEnded(last: Decision, isLastWord: boolean): void {
    const crash = isLastWord ? undefined : this.#supervisor.crash?.cause;
    this.#instruments.reporter.tellEnded(this.#options.readNode(), last, crash, isLastWord);
  }

  /** Ends early when etcd or a restore ends, the token fills, or the agent is stopped. */
  async #pause(time: number): Promise<void> {
    const exit = this.#supervisor.running?.etcd.exit;
    const signals = [this.#options.signal, ...(exit ? [exit] : [])];
    const early = new AbortController();
    this.#pauseEnd = early;
    for (const each of signals)
      each.addEventListener("abort", () => early.abort(), { signal: early.signal });
    if (!signals.some(({ aborted }) => aborted))
      await sleep(time, undefined, { signal: early.signal }).catch(() => {});
    early.abort();
  }
}
