import type { Moment } from "../../discovery/policy.ts";
import { record, type TimelineEvent } from "../../discovery/timeline.ts";
import { reviewRepeats, windowAfter } from "../agents/repeats.ts";
import type { TokenAndCluster } from "../cluster.ts";
import { healthOf, nextChange } from "./health.ts";
import { isWorking, type JudgedMember, nameOf } from "./members.ts";
import { outageAfter, outageEvents } from "./outage.ts";

/** The cluster with its health noted for lists and counts, and the token with each new death, outage and return on its timeline. */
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
  const deaths = health.members
    .filter((member) => isDead(member) !== wasDead(member))
    .map((member): TimelineEvent => {
      const node = nameOf(member);
      const message = `${node} is ${isDead(member) ? "dead" : "back"}`;
      const outage = isDead(member) ? "began" : "ended";
      return { at: now, kind: "membership", outage, message, node };
    });
  const outage = outageAfter(cluster.review?.outage, health);
  const events = [...deaths, ...outageEvents(cluster.review?.outage, outage, now)];
  const timeline = events.reduce(record, token.timeline);
  const deadIds = health.members.filter(isDead).map(({ id }) => id);
  const hasNews =
    token !== before?.token || changed.cluster !== before.cluster || timeline !== token.timeline;
  return {
    token: timeline === token.timeline ? token : { ...token, timeline },
    cluster: {
      ...cluster,
      review: {
        status: health.status,
        dueAt: nextChange(health, cluster, moment),
        deadIds,
        outage,
      },
      unchanged: windowAfter({ token, cluster }, health, hasNews, moment),
    },
  };
}
