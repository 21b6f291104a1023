import { fieldOf, type LogEntry } from "./entry.ts";
import { shorten } from "./excerpt.ts";
import type { LogSign } from "./report.ts";

/** Where the agent of `muster run` stands, by its log. */
export interface AgentState {
  /** Empty until it has decided anything. */
  decision: string;
  reason: string;
  /** Why its last try at this decision failed. */
  failure?: string;
  /** Its words on the last crash. */
  crash?: string | undefined;
  /** The error with which the agent itself ended. */
  lastWords?: string | undefined;
}

const retry = "not done yet, and will be tried again: ";
const idle = ["supervise", "stand-by", "wait"];
// What an agent decides between two crashes.
const restarting = ["start", "join", "found", "wait", "no-quorum", "cut-off"];

const codeOfDecision = new Map<string, LogSign["code"]>([
  ["refuse", "agent-refused"],
  ["no-quorum", "agent-no-quorum"],
  ["cut-off", "agent-no-quorum"],
  ["stop", "agent-old-copy"],
  ["suspect", "agent-old-copy"],
]);

/** The state after a line, if that is the agent's. */
export function nextAgentState(
  state: AgentState | undefined,
  entry: LogEntry,
): AgentState | undefined {
  const before = state ?? { decision: "", reason: "" };
  const decision = fieldOf(entry, "decision");
  if (!decision) {
    const words = /^muster: (.+)/.exec(entry.text)?.[1];
    return words ? { ...before, lastWords: shorten(words) } : undefined;
  }
  const reason = shorten(entry.text);
  if (reason.startsWith(retry))
    // While it is idle only its own note can fail, and it does not log when that works again.
    return idle.includes(decision)
      ? before
      : { ...before, decision: shorten(decision, 40), failure: reason.slice(retry.length) };
  const earlierCrash = restarting.includes(decision) ? before.crash : undefined;
  return {
    decision: shorten(decision, 40),
    reason,
    crash: decision === "crash-loop" ? reason : earlierCrash,
    // Its output and its errors are two streams, so a refusal can come after the last words.
    lastWords: decision === "refuse" ? before.lastWords : undefined,
  };
}

/** Whether the agent has dealt with whatever etcd logged before: a peer, or its own data dir. */
export function hasDealtWithPast({ decision, failure }: AgentState): boolean {
  return !failure && ["replace", "remove", "archive", "add-learner"].includes(decision);
}

function codeOf({ decision, reason, failure, crash, lastWords }: AgentState): LogSign["code"] {
  if (lastWords && decision !== "refuse") return "agent-failed";
  if (failure) return "agent-change-failing";
  if (decision === "stand-by" && reason.startsWith("this node cannot join")) return "agent-unfit";
  if (decision === "wait" && /^etcd \S+ must not start on /.test(reason)) return "agent-unfit";
  return codeOfDecision.get(decision) ?? (crash ? "agent-crash-loop" : "agent-status");
}

/** The agent's last decision, as a sign. */
export function agentSign(state: AgentState): LogSign {
  const { decision, reason, failure, crash, lastWords } = state;
  const code = codeOf(state);
  const why =
    code === "agent-failed"
      ? lastWords
      : (failure ?? (code === "agent-crash-loop" ? crash : reason));
  return {
    code,
    count: 1,
    line: lastWords ?? (code === "agent-crash-loop" ? why : reason || why) ?? "",
    isCurrent: true,
    clusterIds: [],
    details: { decision, reason: why ?? "" },
  };
}
