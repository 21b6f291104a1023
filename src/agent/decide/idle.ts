import { type Decision, type Facts, governingView } from "../facts.ts";

/** Whether the next turn can wait. An etcd that is not checked yet has not been reported either. */
export function isIdle({ kind }: Decision, facts: Facts): boolean {
  return (
    (kind === "supervise" || kind === "stand-by") &&
    !facts.space?.hasAlarm &&
    (facts.state === "stopped" || facts.isChecked || !governingView(facts, facts.clusterId))
  );
}

/** Whether the next turn can do without fresh times and marks: no member is in doubt, and no dir waits to be judged. */
export function isAtRest(decision: Decision, facts: Facts): boolean {
  return (
    isIdle(decision, facts) &&
    facts.failingFor.size === 0 &&
    facts.space?.dueFor === undefined &&
    (facts.state === "running" ? facts.isChecked : !facts.dir.wal)
  );
}

/**
 * Whether the next heartbeat should go at once, as each tells the decision before it. The others count on a
 * standby only once it has said that it can join, and a cluster that is back must not be told to recover.
 */
export function isUrgentNews({ kind }: Decision, last: Decision): boolean {
  return kind === "stand-by"
    ? last.kind !== "stand-by"
    : kind === "supervise" && last.kind === "no-quorum";
}
