import { findExcess } from "../../discovery/bounds.ts";
import { deleteEntry } from "../../discovery/entries/delete.ts";
import { callRoll, type Sightings } from "../../discovery/entries/presence.ts";
import { putEntry } from "../../discovery/entries/put.ts";
import { removalCommand } from "../../discovery/entries/removal-command.ts";
import { seedOf } from "../../discovery/members.ts";
import { urlOf, v3TokenOf } from "../../discovery/paths.ts";
import type { Moment } from "../../discovery/policy.ts";
import { Refusal } from "../../discovery/refusal.ts";
import { memberEntries, type Token } from "../../discovery/token.ts";
import { deriveMemberId } from "../../etcd/ids.ts";
import { formatPeers, isSamePeer, sharesUrl } from "../../etcd/peer.ts";
import type { Cluster, TokenAndCluster } from "../cluster.ts";
import { agentFinder, withAgents } from "../waiting.ts";
import { isHeard, isLive, type StoredAgent, seemsLive } from "./agent.ts";
import type { Heartbeat } from "./requests.ts";
import { whyOtherSecret } from "./secret.ts";
import { betterThan, costsQuorum, crowding } from "./zones.ts";

/** The records after a heartbeat. */
export interface HeartbeatOutcome extends TokenAndCluster {
  /** Why a registration in it was refused. */
  result: string | null;
}

/** Where a heartbeat came from, and who else the service has seen. */
export interface Arrival {
  source: string;
  baseUrl: string;
  sightings: Sightings;
}

/** A machine that died while the token formed would hold its slot, and its name, for good. */
function dropDeadEntries(
  { token, cluster }: TokenAndCluster,
  { source, sightings }: Arrival,
  moment: Moment,
): Token {
  const { now } = moment;
  const agentOf = agentFinder(cluster);
  const isSilent = (agent: StoredAgent | undefined): boolean =>
    agent !== undefined && !seemsLive(agent, moment);
  const { presences } = callRoll(token, withAgents(sightings, cluster, now), now);
  return memberEntries(token)
    .filter((entry) => presences.get(entry.key) === "gone" && isSilent(agentOf(entry)))
    .reduce((current, { key }) => deleteEntry(current, { key, source }, now).token, token);
}

function registeredAgents({ token, cluster }: TokenAndCluster): StoredAgent[] {
  const agentOf = agentFinder(cluster);
  return memberEntries(token).flatMap((entry) => agentOf(entry) ?? []);
}

/** A registered agent that has not been heard since another came with its name or address: most likely itself, restarted. */
function findSuperseded(records: TokenAndCluster, now: number): StoredAgent | undefined {
  const lastArrivals = new Map<string, number>();
  const claimsOf = ({ name, peerUrls }: StoredAgent): string[] => [
    `name ${name}`,
    ...peerUrls.map((url) => `url ${url}`),
  ];
  for (const agent of records.cluster.agents.filter((each) => isHeard(each, now)))
    for (const claim of claimsOf(agent))
      lastArrivals.set(claim, Math.max(lastArrivals.get(claim) ?? 0, agent.firstSeenAt ?? 0));
  return registeredAgents(records).find(
    (old) =>
      isLive(old, now) &&
      claimsOf(old).some((claim) => (lastArrivals.get(claim) ?? 0) > old.seenAt),
  );
}

/** An agent whose entry its own machine has replaced no longer exists, and must not be listed as silent. */
function forgetReplaced(cluster: Cluster, before: Token, after: Token): Cluster {
  const kept = registeredAgents({ token: after, cluster });
  const replaced = registeredAgents({ token: before, cluster }).filter(
    (each) => !kept.includes(each),
  );
  return { ...cluster, agents: cluster.agents.filter((agent) => !replaced.includes(agent)) };
}

// How far apart nodes that are started together may come.
const gatheringTime = 10_000;
// So many are all the choice that is needed. Far more would evict each other's records, and never have waited.
const fullPool = 32;

/** Why a node that has just come leaves a founder's place to those of other zones. */
function whyGiveWay(records: TokenAndCluster, beat: Heartbeat, now: number): string | undefined {
  const { token, cluster } = records;
  const since = cluster.agents.find((agent) => isSamePeer(agent, beat))?.firstSeenAt ?? 0;
  if (beat.zone === undefined || now - since >= gatheringTime) return undefined;
  const registered = registeredAgents(records);
  // An entry with its name or address is its own, from before a restart.
  const founders = registered.filter((old) => old.name !== beat.name && !sharesUrl(old, beat));
  const count = crowding(beat, founders);
  const others = cluster.agents.filter((each) => isHeard(each, now) && !registered.includes(each));
  const isTooMany = count > 0 && costsQuorum(count + 1, token.size);
  return (isTooMany && others.length < fullPool) || betterThan(beat, others, founders).length > 0
    ? `zone ${beat.zone} has ${count} of the ${token.size} founders already, so nodes of other zones go first for ${gatheringTime / 1000}s: nothing needs to be done`
    : undefined;
}

/** Plain nodes that come back by v3 discovery can take no other seed, and an agent takes any. */
function seedForV3Nodes({ id, ancestors }: Token): string | undefined {
  const last = ancestors.find(({ members }) => members.length > 0);
  const awaitsV3 = last?.members.some(({ startedBy }) => startedBy === "v3");
  return awaitsV3 ? v3TokenOf(id) : undefined;
}

/** Registers under the id that etcd would derive, in the spelling of whoever came first. */
export function registerAgent(
  records: TokenAndCluster,
  beat: Heartbeat,
  url: string,
  arrival: Arrival,
  moment: Moment,
): HeartbeatOutcome {
  const { source, baseUrl } = arrival;
  const { cluster } = records;
  const sightings = withAgents(arrival.sightings, cluster, moment.now);
  const token = dropDeadEntries(records, arrival, moment);
  const value = formatPeers([beat]);
  if (memberEntries(token).some((entry) => entry.value === value))
    return { token, cluster, result: null };
  const otherSecret = whyOtherSecret({ token, cluster }, beat);
  if (otherSecret) return { token, cluster, result: otherSecret };
  const seed = seedOf(token.entries) ?? seedForV3Nodes(token) ?? url;
  const { result, token: next } = putEntry(
    token,
    {
      key: deriveMemberId(beat.peerUrls, seed),
      ...{ value, prevExist: false, source, protocol: "v2", spellings: [seed], sightings },
      removal: ({ key }) => removalCommand(urlOf(token, baseUrl), key).code,
    },
    moment,
  );
  // The heartbeat counts all the same.
  const excess = findExcess(next, token);
  if (excess) return { token, cluster, result: excess.message };
  if (result instanceof Refusal) return { token: next, cluster, result: result.message };
  const crowded = whyGiveWay({ token, cluster }, beat, moment.now);
  if (crowded) return { token, cluster, result: crowded };
  // Unlike etcd, an agent asks again, so it can be kept from filling the token around a ghost.
  const ghost = next.founding && findSuperseded({ token: next, cluster }, moment.now);
  const joined = {
    ...forgetReplaced(cluster, token, next),
    secretId: beat.secretId,
    limitsHistory: beat.upkeep && true,
  };
  if (!ghost) return { token: next, cluster: joined, result: null };
  const refusal = `the entry of ${JSON.stringify(ghost.name)} may be left from before a restart, so the token does not fill until that is settled: nothing needs to be done`;
  return { token, cluster, result: refusal };
}
