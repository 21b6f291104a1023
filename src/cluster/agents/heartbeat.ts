import { isUseStale } from "../../discovery/expiry.ts";
import { livesOf, relateLife } from "../../discovery/life-id.ts";
import { limits } from "../../discovery/limits.ts";
import { urlOf } from "../../discovery/paths.ts";
import type { Moment } from "../../discovery/policy.ts";
import type { Outcome, Token } from "../../discovery/token.ts";
import { noCluster } from "../cluster.ts";
import { withoutOldInquiries } from "../recovery/inquiries.ts";
import { recoverFounding } from "../recovery/learn-founding.ts";
import { learnLineage } from "../recovery/learn-lineage.ts";
import { noteAgent, noteStray } from "./note-agent.ts";
import { allowRepeat } from "./quiet.ts";
import { type Arrival, type HeartbeatResult, registerAgent } from "./register.ts";
import type { Heartbeat } from "./requests.ts";
import { noteRoster } from "./roster.ts";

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
  const crew = noteAgent(token, token.crew ?? noCluster, beat, now);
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
