import type { TimelineEvent } from "../../discovery/timeline.ts";
import { isQuorum, votersOf } from "../../etcd/cluster.ts";
import { isHeard } from "../agents/agent.ts";
import type { Review } from "../cluster.ts";
import type { Health } from "./health.ts";
import { isDefragmenting } from "./members.ts";

/**
 * The outage that a cluster is in. Only a voter that serves ends one, so the doubt after the
 * service's own restart neither begins nor ends any. Silence alone proves no loss of quorum.
 */
export function outageAfter(
  before: Review["outage"],
  { votersUp, problems, members, judgedAt }: Health,
): Review["outage"] {
  if (votersUp > 0) return undefined;
  const voters = votersOf(members);
  const isPlanned = voters.some(({ agent }) => isDefragmenting(agent, judgedAt));
  if (isPlanned || !problems.some(({ code }) => code === "no-quorum")) return before;
  const unheard = voters.filter(({ agent }) => !agent || !isHeard(agent, judgedAt));
  const isProven =
    voters.some(({ state }) => state === "no-leader") || !isQuorum(unheard.length, members);
  return isProven ? "quorum" : (before ?? "silence");
}

const messages = {
  quorum: {
    began: "the members that are heard have no quorum, and take no writes",
    ended: "the cluster has a quorum, and serves",
  },
  silence: {
    began: "most members are not heard: the cluster is down, or only cut off from the service",
    ended: "members are heard again, and have a quorum",
  },
} as const;

/** The event for a change from one outage to another, or to none. */
export function outageEvents(
  before: Review["outage"],
  after: Review["outage"],
  at: number,
): TimelineEvent[] {
  const kind = after ?? before;
  if (!kind || before === after) return [];
  const outage = after ? "began" : "ended";
  return [{ at, kind, outage, message: messages[kind][outage] }];
}
