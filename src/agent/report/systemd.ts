import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Logger } from "pino";
import { printable } from "../../text/printable.ts";
import type { Action, Decision, Facts } from "../facts.ts";

/** Whether the node is all that it is meant to be for now: a voter that serves, or a fit standby. */
function isReady(decision: Decision, facts: Facts): boolean {
  if (facts.state === "stopped") return decision.kind === "stand-by" && !decision.isUnfit;
  const self = facts.cluster?.members.find(({ id }) => id === facts.memberId);
  return facts.isServing && self?.isLearner === false && decision.kind !== "stop";
}

/** How the unit's status text begins, such as `supervise` or `wait for volume`. */
export function statusCodeOf(action: Action): string {
  return action.kind === "wait" && action.awaits ? `wait for ${action.awaits}` : action.kind;
}

const repeatPause = { least: 250, most: 60_000 };

/**
 * Tells systemd each new decision, for a unit of `Type=notify`. Node cannot write to its socket, so
 * its own tool does. Before version 246, systemd drops the notice if that tool has already exited,
 * and nobody is told. So the notice is repeated, ever more seldom.
 */
export function systemdNotifier(log: Logger): (decision: Decision, facts: Facts) => void {
  let notice = { flags: [] as string[], since: 0 };
  /** Unset while the tool runs. */
  let timer: NodeJS.Timeout | undefined;
  let lastFailure = "";
  const send = async (): Promise<void> => {
    const sent = notice;
    clearTimeout(timer);
    timer = undefined;
    try {
      await promisify(execFile)("systemd-notify", sent.flags, { timeout: 30_000 });
      lastFailure = "";
    } catch (error) {
      const { message } = error as Error;
      if (message !== lastFailure) log.warn(`systemd was not told how the node stands: ${message}`);
      lastFailure = message;
    }
    const { least, most } = repeatPause;
    const pause = Math.min(least + (performance.now() - sent.since) / 8, most);
    timer = setTimeout(send, notice === sent ? pause : 0).unref();
  };
  return (decision, facts) => {
    const status = printable(`--status=${statusCodeOf(decision)}: ${decision.reason}`).slice(
      0,
      500,
    );
    const flags = isReady(decision, facts) ? ["--ready", status] : [status];
    if (flags.join() === notice.flags.join()) return;
    const isFirst = notice.flags.length === 0;
    notice = { flags, since: performance.now() };
    if (isFirst || timer) void send();
  };
}
