import type { Moment } from "../../discovery/policy.ts";
import { record } from "../../discovery/timeline.ts";
import type { Token } from "../../discovery/token.ts";
import { quietAfter, withValidRepeats } from "../agents/quiet.ts";
import { healthOf, nextChange } from "./health.ts";
import { isWorking, type JudgedMember, nameOf } from "./members.ts";

/** The token with its health noted for lists and counts, and with each new death and return on its timeline. */
export function review(changed: Token, before: Token | undefined, clock: Moment): Token {
  if (!changed.crew) return changed;
  const agents = withValidRepeats(changed.crew.agents, changed, before, clock.now);
  const crew = { ...changed.crew, agents };
  const token = { ...changed, crew };
  const health = healthOf(token, clock);
  const wasDead = ({ id }: JudgedMember): boolean => crew.review?.deadIds.includes(id) ?? false;
  const runs = (member: JudgedMember): boolean => isWorking(member) || member.state === "no-leader";
  const isDead = (member: JudgedMember): boolean =>
    member.agent !== undefined && (member.state === "dead" || (wasDead(member) && !runs(member)));
  const timeline = health.members
    .filter((member) => isDead(member) !== wasDead(member))
    .reduce((events, member) => {
      const node = nameOf(member);
      const message = `${node} is ${isDead(member) ? "dead" : "back"}`;
      return record(events, { at: clock.now, kind: "membership", message, node });
    }, token.timeline);
  const deadIds = health.members.filter(isDead).map(({ id }) => id);
  const noted = { status: health.status, dueAt: nextChange(health, crew, clock), deadIds };
  const isOnlyReview = changed === before && timeline === token.timeline;
  const quiet = quietAfter(token, crew, health, isOnlyReview, clock);
  return { ...token, timeline, crew: { ...crew, review: noted, quiet } };
}
