import { assessQuorum, explainQuorum } from "../../etcd/cluster.ts";
import type { Decision, Facts } from "../facts.ts";

/** The decision when no leader of a cluster was reached. Only a person can order a recovery. */
export function withoutQuorum(
  { survey, view }: Facts,
  clusterId: string | null,
  situation: string,
): Decision {
  const seen = survey.probes.find(
    (each) => each.clusterId === clusterId && each.members.length > 0,
  );
  const quorum = assessQuorum(
    clusterId ?? "",
    seen?.members ?? view?.roster?.members ?? [],
    survey,
  );
  return {
    kind: "no-quorum",
    reason: `${situation}. Nothing is changed. ${explainQuorum(quorum, "muster recover")}`,
  };
}
