import { provenAgents, seemsLive } from "../cluster/agents/agent.ts";
import { activeDrain } from "../cluster/agents/drain.ts";
import { secretInForce } from "../cluster/agents/secret.ts";
import { leftNodes, type TokenAndCluster } from "../cluster/cluster.ts";
import { healthOf } from "../cluster/health/health.ts";
import type { HealthClock } from "../cluster/health/members.ts";
import { openInquiries } from "../cluster/recovery/inquiries.ts";
import { signLineage } from "../cluster/recovery/sign-lineage.ts";
import { isStuck, whoWaits } from "../cluster/waiting.ts";
import { noSightings, type Sightings } from "../discovery/entries/presence.ts";
import { expiresAfter, expiresAt } from "../discovery/expiry.ts";
import { livesOf } from "../discovery/lives.ts";
import { membersOf, seedOf } from "../discovery/members.ts";
import { urlOf } from "../discovery/paths.ts";
import type { Moment } from "../discovery/policy.ts";
import { silentSince } from "../discovery/stalls.ts";
import {
  type Entry,
  foundersInGrace,
  listedEntries,
  type Member,
  memberEntries,
  stateOf,
  type Token,
} from "../discovery/token.ts";
import type { LiveCluster } from "../etcd/live/clusters.ts";
import { sameUrls } from "../etcd/peer.ts";
import { readUrlOf } from "../fleet/read-url.ts";
import type { Records } from "../fleet/records.ts";
import { isMonitored } from "../fleet/strangers.ts";
import { iso, isoOrNull } from "../text/time.ts";
import { viewHealth, viewNodeFacts } from "./show-health.ts";
import type { EventView, MemberView, TokenView } from "./token-view.ts";

function viewMember({ at, ...member }: Member): MemberView {
  return { ...member, registeredAt: iso(at) };
}

function viewEntries(entries: readonly Entry[]): MemberView[] {
  return membersOf(entries).map((member, index) => ({
    ...viewMember(member),
    key: entries[index]?.key,
  }));
}

function viewMembers(records: Records, sightings: Sightings, now: number): MemberView[] {
  const { isWaiting } = whoWaits(records, sightings, now);
  return viewEntries(memberEntries(records.token)).map((member) => {
    const answer = isWaiting.get(member.key ?? "");
    return answer === undefined ? member : { ...member, isWaiting: answer };
  });
}

/** The fields that move on with every heartbeat. */
function viewLiveness(
  records: TokenAndCluster,
  clock: HealthClock,
): Pick<TokenView, "health" | "roster" | "agents" | "marks"> {
  const { now } = clock;
  const { agents, roster, marks } = records.cluster;
  const health = healthOf(records, clock);
  const ofDead = new Set(
    health.members.flatMap((member) => (member.state === "dead" ? member.agents : [])),
  );
  const proven = provenAgents(agents, clock);
  return {
    health: viewHealth(health),
    roster: roster ? { members: roster.members, reportedAt: iso(roster.at) } : null,
    agents: agents.map((agent) => {
      const { name, peerUrls, clientUrls, activity, detail, memberId, canJoin, crash } = agent;
      const { runningAt, servingAt, seenAt, secretId, newestSecretId } = agent;
      // Agents replace members by these, and the service may have missed or lost heartbeats.
      const silenceAfter = (time: number): number =>
        now - (ofDead.has(agent) ? time : silentSince(time, clock));
      return {
        name,
        peerUrls,
        clientUrls,
        metricsUrl: agent.metricsUrl,
        zone: agent.zone,
        ...viewNodeFacts(agent),
        etcdVersion: (memberId && agent.vitals?.version) ?? agent.etcdVersion,
        activity,
        detail,
        memberId,
        ...(proven.has(agent) && { isProven: true }),
        canJoin,
        crash,
        secretId,
        newestSecretId,
        seenAt: iso(seenAt),
        isLive: seemsLive(agent, clock),
        downFor: runningAt === null ? null : silenceAfter(runningAt),
        notServingFor: servingAt === undefined ? null : silenceAfter(servingAt),
      };
    }),
    marks: marks.map(({ memberId, owner, term, index }) => ({ memberId, owner, term, index })),
  };
}

/** Shows a token. It holds neither the key nor the successor. */
export function viewToken(
  records: Records,
  baseUrl: string,
  moment: Moment,
  sightings: Sightings = noSightings,
): TokenView {
  const { now, policy } = moment;
  const { token, cluster, tags } = records;
  const { lease } = cluster;
  const drain = activeDrain(cluster, now);
  const { lineage, ...lives } = livesOf(token);
  return {
    token: token.id,
    url: urlOf(token, baseUrl),
    name: tags.name ?? null,
    labels: tags.labels,
    owner: tags.owner ?? null,
    isMonitored: isMonitored(tags),
    state: stateOf(token),
    isStuck: isStuck(records, now),
    ...viewLiveness(records, moment),
    readUrl: readUrlOf(tags, baseUrl),
    size: token.size,
    targetSize: token.targetSize ?? token.size,
    ...lives,
    lifeId: token.lifeId,
    pinned: token.pinned,
    secretId: secretInForce(records, now),
    clusterId: token.founding?.clusterId ?? null,
    createdAt: iso(token.createdAt),
    changedAt: iso(token.changedAt),
    completedAt: isoOrNull(token.founding?.at),
    endedAt: isoOrNull(token.tombstone?.at),
    expiresAt: isoOrNull(expiresAt(token, tags.name !== undefined, policy)),
    expiresAfter: expiresAfter(token, policy) ?? null,
    members: viewMembers(records, sightings, now),
    founders: viewEntries(token.founding?.entries ?? []),
    overflow: viewEntries(listedEntries(token).filter((entry) => entry.overflow)),
    seed: seedOf(token.founding?.entries ?? token.entries) ?? null,
    limitsHistory: cluster.limitsHistory,
    forkedLifeIds: cluster.forkedLifeIds,
    inGrace: foundersInGrace(token, moment) !== undefined,
    left: leftNodes(cluster, now).map((peer) => ({
      ...peer,
      at: iso(peer.at),
      until: isoOrNull(peer.until),
    })),
    drain: drain ? { name: drain.name, until: iso(drain.until) } : null,
    inquiries: openInquiries(cluster, now).map(({ answers, ...inquiry }) => inquiry),
    recovery: cluster.recovery ?? null,
    signedLineage: signLineage(records),
    leaseHolder: lease && lease.until > now ? lease.holder : null,
    lineage: token.ancestors.map(({ completedAt, endedAt, members, overflow, ...ancestor }) => ({
      ...ancestor,
      completedAt: isoOrNull(completedAt),
      endedAt: iso(endedAt),
      members: members.map(viewMember),
      overflow: overflow.map(viewMember),
    })),
  };
}

/** Shows a token's timeline, oldest first. */
export function viewTimeline(token: Token): EventView[] {
  return token.timeline.map(
    ({ at, kind, message, source, node, key, code, count, peerUrls, entryKey, outage }) => ({
      at: iso(at),
      kind,
      message,
      source: source ?? null,
      node: node ?? null,
      key: key ?? null,
      code: code ?? null,
      ...(peerUrls && { peerUrls }),
      ...(entryKey !== undefined && { entryKey }),
      ...(outage && { outage }),
      count: count ?? 1,
    }),
  );
}

/** Whether a token shows exactly this cluster: in the agents' roster, or else in its own list. */
export function showsCluster(view: TokenView, { clusterId, members }: LiveCluster): boolean {
  const entries = (list: readonly { id: string | null; peerUrls: string[] }[]): string[] =>
    list.map(({ id, peerUrls }) => `${id} ${peerUrls.toSorted()}`);
  return (
    view.clusterId === clusterId &&
    sameUrls(entries(view.roster?.members ?? view.members), entries(members))
  );
}
