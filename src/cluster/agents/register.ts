import { findExcess } from "../../discovery/bounds.ts";
import { deleteEntry } from "../../discovery/entries/delete.ts";
import { agentOf, callRoll, type Sightings } from "../../discovery/entries/presence.ts";
import { putEntry } from "../../discovery/entries/put.ts";
import { removalCommand } from "../../discovery/entries/removal-command.ts";
import { seedOf } from "../../discovery/members.ts";
import { urlOf } from "../../discovery/paths.ts";
import type { Moment } from "../../discovery/policy.ts";
import { Refusal } from "../../discovery/refusal.ts";
import { memberEntries, type Token } from "../../discovery/token.ts";
import { deriveMemberId } from "../../etcd/ids.ts";
import { formatPeers, sharesUrl } from "../../etcd/peer.ts";
import { isHeard, isLive, type StoredAgent } from "./agent.ts";
import type { Heartbeat } from "./requests.ts";

/** The token after a heartbeat, and why a registration in it was refused. */
export interface HeartbeatResult {
  token: Token;
  refusal: string | null;
}

/** Where a heartbeat came from, and who else the service has seen. */
export interface Arrival {
  source: string;
  baseUrl: string;
  sightings: Sightings;
}

/** A machine that died while the token formed would hold its slot, and its name, for good. */
function dropDeadEntries(token: Token, { source, sightings }: Arrival, now: number): Token {
  const { presences } = callRoll(token, sightings, now);
  return memberEntries(token)
    .filter((entry) => agentOf(token, entry) && presences.get(entry.key) === "gone")
    .reduce(
      (current, { key }) => deleteEntry(current, { key, source }, now).token ?? current,
      token,
    );
}

function registeredAgents(token: Token): StoredAgent[] {
  return memberEntries(token).flatMap((entry) => agentOf(token, entry) ?? []);
}

/** A registered agent that has not been heard since another came with its name or address: most likely itself, restarted. */
function findSuperseded(token: Token, now: number): StoredAgent | undefined {
  const { agents = [] } = token.crew ?? {};
  return registeredAgents(token).find(
    (old) =>
      isLive(old, now) &&
      agents.some(
        (other) =>
          isHeard(other, now) &&
          (other.firstSeenAt ?? 0) > old.seenAt &&
          (other.name === old.name || sharesUrl(other, old)),
      ),
  );
}

/** An agent whose entry its own machine has replaced no longer exists, and must not be listed as silent. */
function forgetReplaced(before: Token, after: Token): Token {
  const kept = registeredAgents(after);
  const replaced = registeredAgents(before).filter((agent) => !kept.includes(agent));
  if (!after.crew || replaced.length === 0) return after;
  const agents = after.crew.agents.filter((agent) => !replaced.includes(agent));
  return { ...after, crew: { ...after.crew, agents } };
}

/** Registers under the id that etcd would derive, in the spelling of whoever came first. */
export function registerAgent(
  candidate: Token,
  beat: Heartbeat,
  url: string,
  arrival: Arrival,
  moment: Moment,
): HeartbeatResult {
  const { source, baseUrl, sightings } = arrival;
  const token = dropDeadEntries(candidate, arrival, moment.now);
  const value = formatPeers([beat]);
  if (memberEntries(token).some((entry) => entry.value === value)) return { token, refusal: null };
  const seed = seedOf(token.entries) ?? url;
  const { result, token: put } = putEntry(
    token,
    {
      key: deriveMemberId(beat.peerUrls, seed),
      ...{ value, prevExist: false, source, protocol: "v2", spellings: [seed], sightings },
      removal: ({ key }) => removalCommand(urlOf(token, baseUrl), key).code,
    },
    moment,
  );
  const next = put ?? token;
  // The heartbeat counts all the same.
  const excess = findExcess(next, token);
  if (excess) return { token, refusal: excess.message };
  if (result instanceof Refusal) return { token: next, refusal: result.message };
  // Unlike etcd, an agent asks again, so it can be kept from filling the token around a ghost.
  const ghost = next.founding && findSuperseded(next, moment.now);
  if (!ghost) return { token: forgetReplaced(token, next), refusal: null };
  const refusal = `the entry of ${JSON.stringify(ghost.name)} may be left from before a restart, so the token does not fill until that is settled: nothing needs to be done`;
  return { token, refusal };
}
