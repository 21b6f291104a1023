import { inspect } from "node:util";
import type { Logger } from "pino";
import { type Decision, upkeepObstacleOf } from "../facts.ts";

const warningKinds: readonly Decision["kind"][] = [
  "refuse",
  "archive",
  "no-quorum",
  "cut-off",
  "suspect",
  "crash-loop",
  "stop",
  "recover",
  "readdress",
];
const faultPause = 60_000;

/** Logs decisions and failures when they change, and not at every turn. */
export class DecisionLog {
  last: Decision = { kind: "wait", reason: "starting" };
  readonly #log: Logger;
  #lastFailure = "";
  #lastFault = { message: "", at: -Infinity };

  constructor(log: Logger) {
    this.#log = log;
  }

  announce(decision: Decision): void {
    const { kind, reason } = decision;
    if (kind !== this.last.kind || reason !== this.last.reason) {
      const isWarning = warningKinds.includes(kind) || "isUnfit" in decision;
      this.#log[isWarning ? "warn" : "info"]({ decision: kind }, reason);
      this.#lastFailure = "";
    }
    const [obstacle, before] = [decision, this.last].map(upkeepObstacleOf);
    if (obstacle && obstacle !== before) this.#log.info({ upkeep: true }, obstacle);
    this.last = decision;
  }

  /** The last decision could not be carried out. */
  noteFailure({ message }: Error): void {
    if (message !== this.#lastFailure)
      this.#log.info(
        { decision: this.last.kind },
        `not done yet, and will be tried again: ${message}`,
      );
    this.#lastFailure = message;
  }

  /** An exception that nothing expected. One that repeats is logged once a minute. Returns its text. */
  noteFault(thrown: unknown): string {
    const { message, stack } = thrown instanceof Error ? thrown : new Error(inspect(thrown));
    const at = performance.now();
    if (message !== this.#lastFault.message || at - this.#lastFault.at > faultPause) {
      this.#log.error({ stack }, `the agent met an error, and leaves etcd as it is: ${message}`);
      this.#lastFault = { message, at };
    }
    return message;
  }
}
