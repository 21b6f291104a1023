import type { EtcdNode } from "../../etcd/member.ts";
import { type Operation, Unplannable } from "../operation.ts";
import type { PlanToken, Situation } from "./plan.ts";

/** Refuses a token that cannot record the outcome. A cluster that lives on must be the token's own. */
function checkAdoptable({ url, view, setup }: PlanToken, clusterId?: string): void {
  if (!setup)
    throw new Unplannable(
      `${url} is not at a Muster service, so it cannot record a cluster: use a token from \`muster token new\``,
    );
  if (view.state !== "unused" && view.state !== "complete")
    throw new Unplannable(
      `the token is ${view.state}, so it cannot record a cluster: use one from \`muster token new\``,
    );
  if (clusterId && view.clusterId && view.clusterId !== clusterId)
    throw new Unplannable(
      `the token belongs to cluster ${view.clusterId}, and this is ${clusterId}: give this cluster's token, or none`,
    );
}

/** Wraps a plan's operations, so that the token, if there is one, ends up knowing the cluster. */
export function withAdoption(
  { token }: Situation,
  via: readonly EtcdNode[],
  operations: readonly Operation[],
  clusterId?: string,
): Operation[] {
  if (!token) return [...operations];
  checkAdoptable(token, clusterId);
  return [{ kind: "checkKey" }, ...operations, { kind: "adopt", url: token.url, via }];
}
