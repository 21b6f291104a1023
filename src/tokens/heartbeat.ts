import { deriveMemberId } from "../etcd/ids.ts";
import type { ClusterMember } from "../etcd/member.ts";
import { formatPeers, isSamePeer, parsePeer } from "../etcd/peer.ts";
import { type Agent, type Crew, emptyCrew, isLive } from "./crew.ts";
import type { ClusterReport, Heartbeat } from "./crew-requests.ts";
import { deleteEntry } from "./delete-entry.ts";
import { limits } from "./limits.ts";
import { seedOf } from "./members.ts";
import { adopt } from "./membership.ts";
import type { Moment } from "./policy.ts";
import { putEntry } from "./put-entry.ts";
import { Refusal } from "./refusal.ts";
import { record } from "./timeline.ts";
import { clusterLifeOf, memberEntries, type Outcome, type Token } from "./token.ts";

/** The token after a heartbeat, and why a registration in it was refused. */
export interface Heard {
  token: Token;
  refusal: string | null;
}

// A silent agent stays listed for a while, so that an operator can see that it went.
const forgetAfterSilences = 10;

function noteAgent(crew: Crew, beat: Heartbeat, now: number): Crew {
  const { name, peerUrls, clientUrls, activity, detail, deadAfter } = beat;
  const before = crew.agents.find((agent) => isSamePeer(agent, beat));
  const runningAt = beat.isRunning ? now : (before?.runningAt ?? null);
  const agent: Agent = {
    name,
    peerUrls,
    clientUrls,
    activity,
    detail,
    deadAfter,
    seenAt: now,
    runningAt,
  };
  const isKept = (other: Agent): boolean =>
    crew.agents.length < limits.agents
      ? now - other.seenAt < other.deadAfter * forgetAfterSilences
      : isLive(other, now);
  const others = crew.agents.filter((other) => other !== before && isKept(other));
  if (others.length >= limits.agents)
    throw new Refusal("too-many-entries", `a token has at most ${limits.agents} agents`);
  return { ...crew, agents: [...others, agent].sort((a, b) => (a.name < b.name ? -1 : 1)) };
}

function describeChanges(
  before: readonly ClusterMember[],
  after: readonly ClusterMember[],
): string[] {
  const label = ({ name, peerUrls }: ClusterMember): string => name || peerUrls.join(",");
  const voters = (members: readonly ClusterMember[]): ClusterMember[] =>
    members.filter(({ isLearner }) => !isLearner);
  const missingFrom = (
    list: readonly ClusterMember[],
    others: readonly ClusterMember[],
  ): ClusterMember[] =>
    voters(list).filter(({ id }) => !voters(others).some((other) => other.id === id));
  return [
    ...missingFrom(before, after).map((member) => `${label(member)} is no longer a member`),
    ...missingFrom(after, before).map((member) => `${label(member)} became a member`),
  ];
}

function noteRoster(
  token: Token,
  crew: Crew,
  { members, raftIndex }: ClusterReport,
  staleAfter: number,
  now: number,
): Token {
  const { roster } = crew;
  // A lagging member must not undo a newer report, but a forced new cluster does lower the index.
  if (roster && raftIndex < roster.raftIndex && now - roster.at < staleAfter)
    return { ...token, crew };
  const timeline = describeChanges(roster?.members ?? members, members).reduce(
    (events, message) => record(events, { at: now, kind: "membership", message }),
    token.timeline,
  );
  return { ...token, timeline, crew: { ...crew, roster: { members, raftIndex, at: now } } };
}

/** A machine that died while the token formed would hold its slot, and its name, for good. */
function dropDeadEntries(token: Token, source: string, now: number): Token {
  const isDead = (value: string): boolean =>
    token.crew?.agents.some(
      (agent) => !isLive(agent, now) && isSamePeer(agent, parsePeer(value)),
    ) ?? false;
  return memberEntries(token)
    .filter(({ value }) => isDead(value))
    .reduce(
      (current, { key }) => deleteEntry(current, { key, source }, now).token ?? current,
      token,
    );
}

/** Registers under the id that etcd would derive, in the spelling of whoever came first. */
function register(
  candidate: Token,
  beat: Heartbeat,
  url: string,
  source: string,
  moment: Moment,
): Heard {
  const token = dropDeadEntries(candidate, source, moment.now);
  const value = formatPeers([beat]);
  if (memberEntries(token).some((entry) => entry.value === value)) return { token, refusal: null };
  const seed = seedOf(token.entries) ?? url;
  const key = deriveMemberId(beat.peerUrls, seed);
  const { result, token: next } = putEntry(
    token,
    { key, value, prevExist: false, source, protocol: "v2", spellings: [seed] },
    moment,
  );
  return { token: next ?? token, refusal: result instanceof Refusal ? result.message : null };
}

/** A member of this very life proves that the token filled, even if the database was restored from before that. */
function recall(token: Token, { cluster, life }: Heartbeat, source: string, now: number): Token {
  if (token.founding || token.tombstone || !cluster || life !== token.life) return token;
  return adopt({ ...token, entries: [] }, cluster, true, { source, now }).token ?? token;
}

/** Takes an agent's heartbeat. One from another life or cluster is answered, and counts for nothing. */
export function hear(
  stored: Token,
  beat: Heartbeat,
  source: string,
  moment: Moment,
): Outcome<Heard> {
  const { now } = moment;
  const token = recall(stored, beat, source, now);
  const clusterId = beat.cluster?.clusterId ?? beat.clusterId;
  const isForeign =
    (beat.life !== undefined && beat.life !== clusterLifeOf(token)) ||
    (clusterId !== undefined && clusterId !== token.founding?.clusterId);
  if (token.tombstone || isForeign) return { result: { token, refusal: null } };
  const crew = noteAgent(token.crew ?? emptyCrew, beat, now);
  const used = { ...token, crew, usedAt: now };
  const noted = beat.cluster ? noteRoster(used, crew, beat.cluster, beat.deadAfter, now) : used;
  const heard =
    beat.register !== undefined && !token.founding
      ? register(noted, beat, beat.register, source, moment)
      : { token: noted, refusal: null };
  return { result: heard, token: heard.token };
}
