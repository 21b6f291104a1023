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
