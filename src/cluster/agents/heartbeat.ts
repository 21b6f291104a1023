import { isUseStale } from "../../discovery/expiry.ts";
import { relateLife } from "../../discovery/life-id.ts";
import { limits } from "../../discovery/limits.ts";
import { livesOf } from "../../discovery/lives.ts";
import type { Moment } from "../../discovery/policy.ts";
import { record } from "../../discovery/timeline.ts";
import type { Token } from "../../discovery/token.ts";
import type { TokenAndCluster } from "../cluster.ts";
import { withoutOldInquiries } from "../recovery/inquiries.ts";
import { learnFounding } from "../recovery/learn-founding.ts";
import { learnLineage } from "../recovery/learn-lineage.ts";
import { noteAgent, noteStray } from "./note-agent.ts";
import { type Arrival, type HeartbeatOutcome, registerAgent } from "./register.ts";
import { allowRepeat } from "./repeats.ts";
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

function noteSteps(token: Token, { steps, name }: Heartbeat, at: number): Token {
  if (!steps || !token.founding) return token;
  const timeline = steps.reduce(
    (events, step) =>
      record(events, { at, kind: "upkeep", message: `${name} ${step}`, node: name }),
    token.timeline,
  );
  return { ...token, timeline };
}

function isForeign(token: Token, beat: Heartbeat): boolean {
  const { life, lifeId } = beat;
  const clusterId = beat.cluster?.clusterId ?? beat.clusterId;
  return (
    (life !== undefined && relateLife({ life, lifeId }, livesOf(token)) !== "current") ||
    (clusterId !== undefined && clusterId !== token.founding?.clusterId)
  );
}

/** Takes an agent's heartbeat. One from another life or cluster is answered, and counts only towards its health. */
export function applyHeartbeat(
  stored: TokenAndCluster,
  beat: Heartbeat,
  arrival: Arrival,
  moment: Moment,
  freshKey: string,
): HeartbeatOutcome {
  const { now } = moment;
  const requester = { source: arrival.source, now };
  const learnt = learnFounding(learnLineage(stored, beat, requester), beat, requester);
  const token = noteAdoptedLife(learnt.token, beat);
  if (token.tombstone || isForeign(token, beat))
    return { token: stored.token, cluster: noteStray(stored, beat, now), result: null };
  const heard = {
    token: noteSteps(isUseStale(token, moment) ? { ...token, usedAt: now } : token, beat, now),
    cluster: {
      ...noteAgent({ token, cluster: withoutOldInquiries(learnt.cluster, now) }, beat, now),
      lineageKey: learnt.cluster.lineageKey ?? freshKey,
    },
  };
  const reported = beat.cluster ? noteRoster(heard, beat.cluster, beat, now) : heard;
  return beat.register !== undefined && !token.founding
    ? registerAgent(reported, beat, beat.register, arrival, moment)
    : { token: reported.token, cluster: allowRepeat(reported, beat), result: null };
}
