import { assessQuorum, explainQuorum } from "../../etcd/cluster.ts";
import type { Decision, Facts } from "../facts.ts";

/** The decision when no leader of a cluster was reached. Only a person can order a recovery, or a reset. */
export function withoutQuorum(facts: Facts, clusterId: string | null, situation: string): Decision {
  const { survey, view, failure } = facts;
  // The others will not talk to it, so it cannot tell how they stand.
  if (failure?.isShutOut)
    return { kind: "no-quorum", reason: `${situation}, and ${failure.message}` };
  if (view?.health.isStarting && view.clusterId === clusterId)
    return { kind: "wait", reason: `${situation}, as the cluster is starting` };
  const seen = survey.probes.find(
    (each) => each.clusterId === clusterId && each.members.length > 0,
  );
  const quorum = assessQuorum(
    clusterId ?? "",
    seen?.members ?? view?.roster?.members ?? [],
    survey,
  );
  if (facts.state === "running" || !facts.empty)
    return {
      kind: "no-quorum",
      reason: `${situation}. Nothing is changed. ${explainQuorum(quorum, "muster recover")}`,
    };
  const advice =
    view?.health.problems.find(({ isNothingLeft }) => isNothingLeft)?.message ??
    explainQuorum(quorum, "muster status");
  return {
    kind: "no-quorum",
    reason: `this node has no data and no snapshot, and ${situation}. Nothing is changed. ${advice}`,
  };
}
