import {
  callRoll,
  hasStopped,
  type Presence,
  type Sightings,
  withoutSeen,
} from "../discovery/entries/presence.ts";
import {
  type Absence,
  type ClusterFacts,
  type Entry,
  memberEntries,
  stateOf,
} from "../discovery/token.ts";
import { hasStarted } from "../etcd/member.ts";
import { indexPeers, parsePeer } from "../etcd/peer.ts";
import { hasSignedOff, isHeard, isLive, type StoredAgent } from "./agents/agent.ts";
import { type Cluster, factsOf, type TokenAndCluster } from "./cluster.ts";

// Who waits on a token, once the agents' word is added to what discovery sees.

/** How long a token may wait for its next node. */
export const stuckAfter = 5 * 60_000;

/** Finds the agent that stands behind an entry. */
export function agentFinder({ agents }: Cluster): (entry: Entry) => StoredAgent | undefined {
  const findAgent = indexPeers(agents);
  return ({ value }) => (agents.length > 0 ? findAgent(parsePeer(value)) : undefined);
}

/**
 * What starting over must know of a cluster. Agents that only gather to found one run nothing yet.
 * Any other on a token that is not full may know of a cluster that a restored service has forgotten.
 */
export function factsForRestart({ token, cluster }: TokenAndCluster, now: number): ClusterFacts {
  if (token.founding) return factsOf(cluster, now);
  const registered = new Set([...token.entries, ...token.past].map(agentFinder(cluster)));
  const agents = cluster.agents.filter(
    (agent) =>
      agent.runningAt !== null || !(registered.has(agent) || agent.activity === "register"),
  );
  return { ...factsOf(cluster, now), isLive: factsOf({ ...cluster, agents }, now).isLive };
}

/** Adds to the sightings of watches the nodes that wait by their heartbeats. */
export function withAgents(sightings: Sightings, cluster: Cluster, now: number): Sightings {
  const { since } = sightings;
  const agentOf = agentFinder(cluster);
  const reportedPresence = (entry: Entry): Presence | undefined => {
    const agent = agentOf(entry);
    if (!agent) return undefined;
    if (isHeard(agent, now) && !hasSignedOff(agent)) return "waiting";
    // A plain etcd may have taken over from an agent that has ended.
    if (agent.seenAt < entry.at || sightings.visitFrom(entry.source)?.revision === entry.revision)
      return undefined;
    // While the service was down, it heard nobody.
    if (since > agent.seenAt && since <= now && now - since < agent.deadAfter) return "unseen";
    return isLive(agent, now) ? "stopped" : "gone";
  };
  return { ...sightings, reportedPresence };
}

/** The founders that had stopped waiting when the token filled, and of which nothing has been heard since. */
function missingFounders({ token: { founding, entries }, cluster }: TokenAndCluster): Absence[] {
  if (!founding?.absences) return [];
  const agentOf = agentFinder(cluster);
  const founders = new Map(founding.entries.map((entry) => [entry.key, entry]));
  const revisions = new Set(entries.map(({ revision }) => revision));
  const unstarted = cluster.roster?.members.filter((member) => !hasStarted(member));
  const awaitedIds = unstarted && new Set(unstarted.map(({ id }) => id));
  return withoutSeen(founding.absences, (key) => {
    const founder = founders.get(key);
    // Whoever rewrote or deleted its entry has seen to it.
    if (!founder || !revisions.has(founder.revision)) return true;
    return awaitedIds?.has(key) === false || (agentOf(founder)?.seenAt ?? 0) > founding.at;
  });
}

/** Who waits, as reports show it. */
export interface Waiting {
  /** By key: null where it cannot be known, and nothing where the question does not arise. */
  isWaiting: Map<string, boolean | null>;
  absences: Absence[];
}

/** Every node of a forming token, and of a complete one the founders that are still missing. */
export function whoWaits(records: TokenAndCluster, sightings: Sightings, now: number): Waiting {
  const { token, cluster } = records;
  if (stateOf(token) === "forming") {
    const { presences, absences } = callRoll(token, withAgents(sightings, cluster, now), now);
    const answers = memberEntries(token).map(({ key }): [string, boolean | null] => {
      const presence = presences.get(key);
      return [key, hasStopped(presence) ? false : presence === "waiting" || null];
    });
    return { isWaiting: new Map(answers), absences };
  }
  const absences = token.tombstone ? [] : missingFounders(records);
  const answers = absences.flatMap(({ keys, missing }) =>
    keys.map((key): [string, false | null] => [key, missing < keys.length ? null : false]),
  );
  return { isWaiting: new Map(answers), absences };
}

/** Since when a token has waited for a node: as it forms, for those of the life that was just ended, or for a founder that had stopped when it filled. */
export function waitingSince(records: TokenAndCluster): number | null {
  const { token } = records;
  const state = stateOf(token);
  if (state === "complete")
    return token.founding && missingFounders(records).length > 0 ? token.founding.at : null;
  const awaitsReturn =
    state === "unused" && token.ancestors.some(({ members }) => members.length > 0);
  return state === "forming" || awaitsReturn ? token.changedAt : null;
}

/** Whether it has waited for too long. */
export function isStuck(records: TokenAndCluster, now: number): boolean {
  return now - (waitingSince(records) ?? now) > stuckAfter;
}
