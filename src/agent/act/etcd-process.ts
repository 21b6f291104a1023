import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { type Bootstrap, parseFlags, variableOf, withoutFlags } from "../../etcd/command-line.ts";
import { LastWords } from "../../etcd/last-words.ts";
import { LineSplitter } from "../../etcd/log/lines.ts";
import { stderr, stdout } from "../report/output.ts";

/** How to run etcd. */
export interface Program {
  path: string;
  /** The flags of every start. */
  flags: readonly string[];
  env: Record<string, string | undefined>;
  cwd?: string;
}

/** The node that this process runs etcd for. */
export interface LocalNode {
  start(how: Bootstrap): void;
  stop(): Promise<void>;
  /** Stops etcd for some work on its data, and then starts it as before. */
  whileStopped(work: () => Promise<void>): Promise<void>;
  isRunning(): boolean;
  moveAside(): Promise<void>;
}

const seedFlag = "initial-cluster-token";
const marker = "MUSTER_AGENT_PID";
// A stopping leader first hands over, which can take several election time-outs.
const stopTimeout = 30_000;
const outputPatience = 2000;

/** One run of etcd. It stays in the agent's process group, and writes to the agent's output. */
export class EtcdProcess {
  readonly #child: ChildProcess;
  readonly startedAt: number = performance.now();
  /** Resolves to how it ended. */
  readonly ended: Promise<string>;
  readonly #exit = new AbortController();

  readonly #lastWords = new LastWords();

  /**
   * With `watch`, etcd's output passes through the agent, so etcd ends if the agent does. That is only for a
   * restart after a crash, or a stalled reader. A function as `watch` gets the lines, which are then not shown.
   */
  constructor({ path, flags, env, cwd }: Program, watch: boolean | ((line: string) => void)) {
    // The seed is the token's URL, and any user can read a command line.
    const seed = parseFlags(flags).get(seedFlag);
    this.#child = spawn(path, withoutFlags(flags, [seedFlag]), {
      cwd,
      env: { ...env, ...(seed && { [variableOf(seedFlag)]: seed }), [marker]: String(process.pid) },
      stdio: watch ? ["ignore", "pipe", "pipe"] : ["ignore", "inherit", "inherit"],
    });
    stdout.unblock();
    stderr.unblock();
    this.#child.stdout?.on("data", (chunk: Buffer) => watch === true && stdout.offer(chunk));
    const lines = new LineSplitter();
    this.#child.stderr
      ?.on("data", (chunk: Buffer) => {
        if (watch === true) stderr.offer(chunk);
        for (const line of lines.push(chunk)) {
          this.#lastWords.take(line);
          if (typeof watch === "function") watch(line);
        }
      })
      .on("end", () => this.#lastWords.take(lines.end()));
    this.ended = once(this.#child, "close")
      .then(
        ([code, signal]) => signal ?? `exit code ${code}`,
        (error: Error) => error.message,
      )
      .finally(() => this.#exit.abort());
  }

  /** Aborted when it has ended. */
  get exit(): AbortSignal {
    return this.#exit.signal;
  }

  /** Why it ended, in its own words, if its output was watched. */
  get fatalText(): string | undefined {
    return this.#lastWords.textAfter(this.#child.signalCode ? "signal" : "exit");
  }

  get hasEnded(): boolean {
    return this.exit.aborted;
  }

  get state(): "running" | "stopping" | "ended" {
    if (this.hasEnded) return "ended";
    return this.#child.killed ? "stopping" : "running";
  }

  /** Passes a signal on, and waits for the end. */
  async stop(signal: NodeJS.Signals): Promise<void> {
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), stopTimeout);
    const check = setInterval(() => this.#killIfStuckOnOutput(), outputPatience);
    this.#child.kill(signal);
    await this.ended;
    clearTimeout(timer);
    clearInterval(check);
  }

  /** etcd logs a line before it stops. If the agent's own line does not get through, neither does that. */
  #killIfStuckOnOutput(): void {
    if (this.#child.stderr) return;
    if (stderr.isBehind) this.#child.kill("SIGKILL");
    else stderr.offer("muster: waiting for etcd to stop\n");
  }
}

/** Whether an agent started this process and is no longer its parent. */
export async function isOrphan(pid: number): Promise<boolean> {
  const [environment = "", status = ""] = await Promise.all(
    ["environ", "status"].map((file) => readFile(`/proc/${pid}/${file}`, "utf8").catch(() => "")),
  );
  const agentPid = new RegExp(`(?:^|\0)${marker}=(\\d+)`).exec(environment)?.[1];
  return agentPid !== undefined && agentPid !== /^PPid:\s*(\d+)/m.exec(status)?.[1];
}

/** Stops an orphan, so that etcd can be started again under supervision. */
export async function stopOrphan(pid: number): Promise<void> {
  process.kill(pid, "SIGTERM");
  for (let waited = 0; await isOrphan(pid); waited += 100) {
    if (waited === stopTimeout) process.kill(pid, "SIGKILL");
    await sleep(100);
  }
}
