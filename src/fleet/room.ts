import { hasHadCluster } from "../discovery/expiry.ts";
import { setPinned } from "../discovery/lifecycle.ts";
import type { Moment } from "../discovery/policy.ts";
import { Refusal } from "../discovery/refusal.ts";
import { silentSince } from "../discovery/stalls.ts";
import type { Changes, Records } from "./records.ts";
import { clusterBytes, isUnderAgents, strangerBytes } from "./strangers.ts";

// The rules of the room that strangers' tokens share.

/** The part of the room that their audit events have. */
export const eventsShare: number = 1 / 4;

/** Only a cluster of about a hundred members is larger. */
const ordinaryBytes = 256 * 1024;
/** More than a heartbeat adds. */
const stepBytes = 4 * 1024;

/** How full the room may be for each kind of growth. What matters least stops first. */
const ceilings = { large: 0.5, new: 0.8, ordinary: 0.9, running: 1 } as const;

/** What strangers' tokens take, and may take. */
export interface Usage {
  limit: number;
  all: number;
  /** Those of one address. */
  own: number;
}

function kindOf(before: Records | undefined, growth: number): keyof typeof ceilings {
  if (!before) return "new";
  const isOrdinary = strangerBytes(before) + growth <= ordinaryBytes;
  if (isUnderAgents(before) && (isOrdinary || growth <= stepBytes)) return "running";
  return isOrdinary ? "ordinary" : "large";
}

/** An address's own bytes count one and a half times, so it is stopped while the others still have room. */
export function refuseGrowth(
  before: Records | undefined,
  growth: number,
  { limit, all, own }: Usage,
): Refusal | undefined {
  const ceiling = ceilings[kindOf(before, growth)] * limit;
  if (growth <= 0 || all + growth + (own + growth) / 2 <= ceiling) return undefined;
  const whose = own > all / 4 ? "from one address" : "on this service";
  const cause = `tokens that were made without a key ${whose} take all the room that they may`;
  const others = "or ask the admin to run `muster token purge` or raise --stranger-room";
  return before
    ? new Refusal(
        "too-many-entries",
        `${cause}, so this one cannot grow. Have it claimed with \`muster token edit URL --owner TEAM\`, ${others}`,
      )
    : new Refusal("rate-limited", `${cause}. Use a team's key, delete some of yours, ${others}`);
}

/** How near the room is to refusing new tokens to everyone, from 0 to 1. */
export function fullnessOf({ limit, all }: Omit<Usage, "own">): number {
  return all / (ceilings.new * limit);
}

/** Whether it is so full that some growth is refused to everyone. */
export function isCrowded({ limit, all }: Omit<Usage, "own">): boolean {
  return all > ceilings.large * limit;
}

/** Whether its agents may be running. The service hears none while it is down or its disk is full. */
export function mayHaveLiveAgents({ cluster }: Records, moment: Moment): boolean {
  const wasDown = cluster.review?.status === "down";
  return cluster.agents.some(
    ({ seenAt, deadAfter }) =>
      moment.now - (wasDown ? seenAt : silentSince(seenAt, moment)) < deadAfter,
  );
}

/** What a crowded room does to a stranger's token that has gone unused for `--minage`, whether or not it is pinned. */
export function sweepCrowded(records: Records, moment: Moment): Changes {
  const { token, tags } = records;
  const { now, policy, clockSetAt = 0 } = moment;
  // Before this service's time began, a clock that has stepped may be all that passed.
  const unusedFor = now - Math.max(token.usedAt, clockSetAt);
  if (!tags.stranger || unusedFor < policy.minAge || mayHaveLiveAgents(records, moment)) return {};
  if (!hasHadCluster(token)) return { token: null };
  return token.pinned && strangerBytes(records) > clusterBytes
    ? { token: setPinned(token, false, { source: "", now }, policy) }
    : {};
}
