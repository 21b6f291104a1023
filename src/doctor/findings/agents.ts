import { type Finding, finding } from "../../api/diagnosis.ts";
import type { TokenView } from "../../api/token-view.ts";
import type { ProblemCode } from "../../cluster/health/problems.ts";
import type { Evidence } from "../evidence.ts";

// The service's own diagnosis keeps to the released codes, so these are made from the token.

const toldByAgents: readonly string[] = [
  "member-crash-looping",
  "standby-cannot-join",
] satisfies ProblemCode[];
const seenByProbes: readonly string[] = [
  "no-quorum",
  "alarm",
  "member-dead",
  "member-silent",
  "member-without-leader",
] satisfies ProblemCode[];

/** What agents report of themselves. */
export function explainAgentReports(view: TokenView | null | undefined): Finding[] {
  return (view?.agents ?? []).flatMap(
    ({ name, isLive, crash, canJoin, activity, detail }): Finding[] => {
      if (isLive && crash)
        return [finding("error", "agent-crash-loop", `etcd keeps crashing on ${name}: ${crash}`)];
      if (isLive && activity === "suspect")
        return [finding("error", "agent-on-old-copy", `${name}: ${detail}`)];
      const isUnfit = isLive && activity === "stand-by" && canJoin === false;
      return isUnfit ? [finding("warning", "agent-cannot-join", `${name}: ${detail}`)] : [];
    },
  );
}

/** The problems that nothing else tells. Where the cluster answers, that is newer than any heartbeat. */
export function explainHealth({ token, survey, dirs }: Evidence): Finding[] {
  const view = token?.isNamed ? token.view : null;
  const isReached = survey?.probes.some(({ clusterId }) => clusterId === view?.clusterId);
  // A script may check the dirs of a cluster that is stopped on purpose.
  const severity = dirs.length > 0 ? "warning" : "error";
  return (view?.health?.problems ?? [])
    .filter(
      ({ code }) => !toldByAgents.includes(code) && !(isReached && seenByProbes.includes(code)),
    )
    .map(({ message }) =>
      finding(severity, "cluster-problem", `${message}. See \`muster status\``),
    );
}
