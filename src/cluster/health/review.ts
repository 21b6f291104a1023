import type { Moment } from "../../discovery/policy.ts";
import { record } from "../../discovery/timeline.ts";
import { reviewRepeats, windowAfter } from "../agents/repeats.ts";
import type { TokenAndCluster } from "../cluster.ts";
import { healthOf, nextChange } from "./health.ts";
import { isWorking, type JudgedMember, nameOf } from "./members.ts";

/** The cluster with its health noted for lists and counts, and the token with each new death and return on its timeline. */
export function review(
  changed: TokenAndCluster,
  before: TokenAndCluster | undefined,
  moment: Moment,
): TokenAndCluster {
  const { now } = moment;
  const { token } = changed;
  const cluster = { ...changed.cluster, agents: reviewRepeats(changed, before, now) };
  const health = healthOf({ token, cluster }, moment);
  const deadBefore = new Set(cluster.review?.deadIds);
  const wasDead = ({ id }: JudgedMember): boolean => deadBefore.has(id);
  const runs = (member: JudgedMember): boolean => isWorking(member) || member.state === "no-leader";
  const isDead = (member: JudgedMember): boolean =>
    member.agent !== undefined && (member.state === "dead" || (wasDead(member) && !runs(member)));
  const timeline = health.members
    .filter((member) => isDead(member) !== wasDead(member))
    .reduce((events, member) => {
      const node = nameOf(member);
      const message = `${node} is ${isDead(member) ? "dead" : "back"}`;
      return record(events, { at: now, kind: "membership", message, node });
    }, token.timeline);
  const deadIds = health.members.filter(isDead).map(({ id }) => id);
  const hasNews =
    token !== before?.token || changed.cluster !== before.cluster || timeline !== token.timeline;
  return {
    token: timeline === token.timeline ? token : { ...token, timeline },
    cluster: {
      ...cluster,
      review: { status: health.status, dueAt: nextChange(health, cluster, moment), deadIds },
      unchanged: windowAfter({ token, cluster }, health, hasNews, moment),
    },
  };
}
