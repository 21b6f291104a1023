import { type Heartbeat, noAgents } from "./agents.ts";
import { isUseStale } from "./expiry.ts";
import { withoutOldInquiries } from "./inquiries.ts";
import { learnLineage } from "./learn-lineage.ts";
import { livesOf, relateLife } from "./life-id.ts";
import { limits } from "./limits.ts";
import { urlOf } from "./names.ts";
import { noteAgent, noteStray } from "./note-agent.ts";
import type { Moment } from "./policy.ts";
import { allowRepeat } from "./quiet.ts";
import { recoverFounding } from "./recover-founding.ts";
import { type Arrival, type HeartbeatResult, registerAgent } from "./register-agent.ts";
import { noteRoster } from "./roster.ts";
import type { Outcome, Token } from "./token.ts";

/** Notes which life an adopted cluster is from, so that dirs of any other stay out. */
function noteAdoptedLife(token: Token, { lifeId, isServing, clusterId }: Heartbeat): Token {
  const { founding } = token;
  const known = founding?.adoptedLifeIds ?? [];
  if (!founding?.adopted || !isServing || clusterId !== founding.clusterId) return token;
  if (lifeId === undefined || known.includes(lifeId) || known.length >= limits.ancestors)
    return token;
  return { ...token, founding: { ...founding, adoptedLifeIds: [...known, lifeId] } };
}

/** Takes an agent's heartbeat. One from another life or cluster is answered, and counts only towards its health. */
export function applyHeartbeat(
  stored: Token,
  beat: Heartbeat,
  arrival: Arrival,
  moment: Moment,
  freshKey: string,
): Outcome<HeartbeatResult> {
  const { now } = moment;
  const { source, baseUrl } = arrival;
  const learnt = learnLineage(stored, beat, { source, now });
  const recovered = recoverFounding(learnt, beat, urlOf(stored, baseUrl), { source, now });
  const token = noteAdoptedLife(recovered, beat);
  const { life, lifeId } = beat;
  const clusterId = beat.cluster?.clusterId ?? beat.clusterId;
  const isForeign =
    (life !== undefined && relateLife({ life, lifeId }, livesOf(token)) !== "current") ||
    (clusterId !== undefined && clusterId !== token.founding?.clusterId);
  if (token.tombstone || isForeign) {
    const noted = token.tombstone ? undefined : noteStray(stored, beat, now);
    return { result: { token: noted ?? token, refusal: null }, ...(noted && { token: noted }) };
  }
  const crew = noteAgent(token, token.crew ?? noAgents, beat, now);
  const used = {
    ...withoutOldInquiries(token, now),
    crew,
    lineageKey: token.lineageKey ?? freshKey,
    usedAt: isUseStale(token, moment) ? now : token.usedAt,
  };
  const reported = beat.cluster ? noteRoster(used, crew, beat.cluster, beat, now) : used;
  const result =
    beat.register !== undefined && !token.founding
      ? registerAgent(reported, beat, beat.register, arrival, moment)
      : { token: allowRepeat(reported, beat), refusal: null };
  return { result, token: result.token };
}
