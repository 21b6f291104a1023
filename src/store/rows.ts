import { byName, lateAfter, type StoredAgent } from "../cluster/agents/agent.ts";
import { agentAfter, type Pulse, withPulses } from "../cluster/agents/pulse.ts";
import { type Cluster, noCluster } from "../cluster/cluster.ts";
import { waitingSince } from "../cluster/waiting.ts";
import { shortHash } from "../discovery/keys.ts";
import { stateOf, type Token } from "../discovery/token.ts";
import type { Peer } from "../etcd/peer.ts";
import type { AuditEvent } from "../fleet/audit-event.ts";
import { indexKeysOf } from "../fleet/index-keys.ts";
import { eventJson, tagsJson, tokenJson } from "../fleet/json.ts";
import type { Records } from "../fleet/records.ts";
import { eventBytes, isMonitored, strangerBytes } from "../fleet/strangers.ts";
import { foldName, type Tags } from "../fleet/tags.ts";
import type { Update } from "./store.ts";
import {
  agentsTable,
  auditTable,
  clustersTable,
  indexKeysTable,
  pulsesTable,
  type Table,
  tokensTable,
} from "./tables.ts";

/** A row, by its table's fields. */
export type Row = Record<string, string | number | null>;

/** What a write does to one table. A row that goes needs only its key. */
export interface TableChange {
  table: Table;
  written: Row[];
  gone: Row[];
}

/** What a token's records are read from. Each is JSON. */
export interface Documents {
  document: string;
  tags: string;
  cluster: string | null;
  /** For each agent, its document and its last pulse. */
  agents: string | null;
}

/** An agent's columns, by which a store takes its pulses and tells when they stop. */
export type AgentColumns = Omit<Pulse, "fingerprint"> & {
  node: string;
  /** Of the heartbeat that may be repeated. */
  fingerprint: string | null;
  lateAfter: number;
  deadAfter: number;
  missedAt: number | null;
};

const folded = (name: string | undefined): string | null =>
  name === undefined ? null : foldName(name);

function tokenRow(records: Records): Row {
  const { token, tags } = records;
  const { id, revision, usedAt, changedAt } = token;
  return {
    ...{ id, state: stateOf(token), pinned: Number(token.pinned), revision, usedAt, changedAt },
    waitingSince: waitingSince(records),
    ...{ owner: folded(tags.owner), name: folded(tags.name), readId: tags.readId ?? null },
    stranger: tags.stranger?.source ?? null,
    strangerBytes: strangerBytes(records),
    monitored: Number(isMonitored(tags)),
    tags: tagsJson(tags),
    document: tokenJson(token),
  };
}

function clusterRow({ token, tags, cluster: { agents, ...cluster } }: Records): Row {
  const { review, unchanged } = cluster;
  return {
    token: token.id,
    health: (stateOf(token) === "complete" && review?.status) || null,
    monitored: Number(isMonitored(tags)),
    // One that was never reviewed is due at once.
    reviewAt: review ? review.dueAt : 0,
    stamp: unchanged?.stamp ?? "",
    pulsesUntil: unchanged?.until ?? 0,
    document: JSON.stringify(cluster),
  };
}

/** A name and URLs may be too long for an index. */
function nodeKeyOf({ name, peerUrls }: Peer): string {
  return shortHash(JSON.stringify([name, peerUrls.toSorted()]));
}

/** An agent's row, less its token and document. */
export function agentColumns(agent: StoredAgent): AgentColumns {
  const { repeat, seenAt, deadAfter, vitals } = agent;
  return {
    node: nodeKeyOf(agent),
    fingerprint: repeat?.fingerprint ?? null,
    lateAfter: lateAfter(agent),
    deadAfter,
    missedAt: repeat?.missedAt ?? null,
    at: seenAt,
    markIndex: repeat?.mark?.index ?? 0,
    raftIndex: repeat?.raftIndex ?? 0,
    dbSize: vitals?.dbSize ?? 0,
  };
}

/** What pulses move on is in the columns alone, so the document has 0 there. */
function agentRow(token: string, agent: StoredAgent): Row {
  const steady = agentAfter(agent, { at: 0, markIndex: 0, raftIndex: 0, dbSize: 0 });
  return { token, ...agentColumns(agent), document: JSON.stringify(steady) };
}

function agentChanges(token: string, before: StoredAgent[], after: StoredAgent[]): TableChange[] {
  const [earlier, later] = [new Set(before), new Set(after)];
  const written = after
    .filter((agent) => !earlier.has(agent))
    .map((agent) => agentRow(token, agent));
  const rewritten = new Set(written.map(({ node }) => node));
  const gone = before
    .filter((agent) => !later.has(agent))
    .map(nodeKeyOf)
    .filter((node) => !rewritten.has(node));
  // Each table takes its own fields of these rows.
  const rows = { written, gone: gone.map((node) => ({ token, node })) };
  return [agentsTable, pulsesTable].map((table) => ({ table, ...rows }));
}

function keyChanges(
  token: string,
  before: Records | undefined,
  after: Records | undefined,
): TableChange {
  const [earlier, later] = [
    new Set(before && indexKeysOf(before)),
    new Set(after && indexKeysOf(after)),
  ];
  const owner = folded(after?.tags.owner);
  const isSameOwner = owner === folded(before?.tags.owner);
  return {
    table: indexKeysTable,
    written: [...later]
      .filter((key) => !(isSameOwner && earlier.has(key)))
      .map((key) => ({ key, token, owner })),
    gone: [...earlier].filter((key) => !later.has(key)).map((key) => ({ key, token })),
  };
}

/** The rows that differ between two states of a token's records, with the token's own first. Its cluster and agents go with it. */
export function changesBetween(before: Records | undefined, after: Records | null): TableChange[] {
  const id = (after ?? before)?.token.id ?? "";
  const keys = keyChanges(id, before, after ?? undefined);
  if (!after) return [{ table: tokensTable, written: [], gone: [{ id }] }, keys];
  const isSameToken =
    after.token === before?.token &&
    after.tags === before.tags &&
    waitingSince(after) === waitingSince(before) &&
    strangerBytes(after) === strangerBytes(before);
  const earlier = before?.cluster ?? noCluster;
  return [
    { table: tokensTable, written: isSameToken ? [] : [tokenRow(after)], gone: [] },
    keys,
    {
      table: clustersTable,
      written: after.cluster === earlier ? [] : [clusterRow(after)],
      gone: [],
    },
    ...agentChanges(id, earlier.agents, after.cluster.agents),
  ];
}

/** The rows of new audit events. */
export function auditChange(events: readonly AuditEvent[]): TableChange {
  const written = events.map((event) => ({
    ...{ id: event.id, token: event.token ?? null },
    ...{ name: folded(event.name), owner: foldName(event.owner ?? "admin") },
    strangerBytes: eventBytes(event),
    document: eventJson(event),
  }));
  return { table: auditTable, written, gone: [] };
}

/** All that an update writes. */
export function changesOf(
  before: Records | undefined,
  { records, successor, audit = [] }: Update<unknown>,
): TableChange[] {
  if (records === undefined) return [];
  return [
    ...changesBetween(before, records),
    ...(successor ? changesBetween(undefined, successor) : []),
    auditChange(audit),
  ];
}

/** The records in a token's rows. */
export function toRecords({ document, tags, cluster, agents }: Documents): Records {
  const own = { token: JSON.parse(document) as Token, tags: JSON.parse(tags) as Tags };
  if (cluster === null) return { ...own, cluster: noCluster };
  const rows = JSON.parse(agents ?? "[]") as (Pulse & { document: string })[];
  const steady: Cluster = {
    ...(JSON.parse(cluster) as Cluster),
    agents: rows.map((row) => JSON.parse(row.document) as StoredAgent).sort(byName),
  };
  return { ...own, cluster: withPulses(steady, rows) };
}
