import { hash } from "node:crypto";
import type { Repeat, StoredAgent } from "../cluster/agents/agent.ts";
import { isHeard } from "../cluster/agents/agent.ts";
import { withForkedLife, withoutMarks } from "../cluster/agents/marks.ts";
import { type Pulse, withPulses } from "../cluster/agents/pulse.ts";
import { type Cluster, noCluster, type UnchangedWindow } from "../cluster/cluster.ts";
import { logLabel } from "../discovery/paths.ts";
import type { TimelineEvent } from "../discovery/timeline.ts";
import type { Ancestor, Token } from "../discovery/token.ts";
import type { Records } from "../fleet/records.ts";
import { strangerAt } from "../fleet/strangers.ts";
import type { Stranger, Tags } from "../fleet/tags.ts";

// Formats 1 and 2 kept a token, its tags and its cluster in one document, and format 2 newer copies of
// the agents' state beside it. The migration to format 3 sets those rows aside, and this reads them.

/** The format whose migration leaves old rows to be copied. */
export const formatOfRecords = 3;

/** A row of the view that the migration makes. Each is JSON. */
export interface OldRow {
  document: string;
  crew: string | null;
  pulses: string | null;
}

type OldAgent = Omit<StoredAgent, "isServing" | "repeat"> & {
  isServing?: boolean;
  repeat?: Omit<Repeat, "mark"> & { mark?: { owner: string; term: number }; hasCluster: boolean };
};

type OldCrew = Pick<Cluster, "left"> &
  Partial<Pick<Cluster, "roster" | "lease" | "marks" | "drain" | "strays" | "review">> & {
    agents: OldAgent[];
    quiet?: UnchangedWindow;
  };

type OldDocument = Omit<Token, "id" | "lifeId" | "ancestors"> &
  Partial<Pick<Cluster, "inquiries" | "recovery" | "hadAgents" | "lineageKey">> &
  Partial<Omit<Tags, "name">> & {
    name: string;
    alias?: string;
    lifeId?: string;
    ancestors: (Omit<Ancestor, "token"> & { name: string })[];
    crew?: OldCrew;
  };

const digest = (length: number, ...parts: unknown[]): string =>
  hash("sha256", parts.join(" ")).slice(0, length);

function readAgent(
  { isServing, repeat: old, ...agent }: OldAgent,
  reviewedAt: number,
): StoredAgent {
  const repeat = old && {
    ...{ fingerprint: old.fingerprint, isRunning: old.isRunning, hasVitals: old.hasVitals },
    mark: old.mark && { ...old.mark, index: 0 },
    raftIndex: old.hasCluster ? 0 : undefined,
    missedAt: isHeard(agent, reviewedAt) ? undefined : agent.seenAt,
  };
  // Format 1 stored only the decision.
  return { ...agent, isServing: isServing ?? agent.activity === "supervise", repeat };
}

function readCluster({ quiet, agents: old, ...crew }: OldCrew, pulses: Pulse[]): Cluster {
  const agents = old.map((agent) => readAgent(agent, quiet?.from ?? 0));
  const cluster = withPulses({ ...noCluster, ...crew, agents, unchanged: quiet }, pulses);
  // A rollback cleared the marks and left the repeats, which in this format would bring them back.
  const isRolledBack = ({ repeat }: StoredAgent): boolean =>
    !!repeat?.mark && !cluster.marks.some(({ owner }) => owner === repeat.mark?.owner);
  return cluster.agents.some(isRolledBack)
    ? { ...withoutMarks(cluster), marks: cluster.marks }
    : cluster;
}

/** Format 2 stored a founder's absence as a warning, which the diagnosis would take for a registration's. */
function readEvent(event: TimelineEvent): TimelineEvent {
  const isAbsence =
    event.kind === "warning" && event.message.includes("had stopped waiting when the token filled");
  return isAbsence ? { ...event, kind: "absent" } : event;
}

/** Format 2 told only the timeline that a cluster may have gone back to older data. */
function hasAcceptedRollback({ founding, timeline }: Token): boolean {
  return timeline.some(
    ({ at, message }) =>
      founding && at >= founding.at && message.startsWith("a rollback was accepted"),
  );
}

/** The query of the audit events by which the admin or a team made, edited or pinned a token, or its own key pinned it. */
export function selectKeyedEvents(prefix: string): string {
  const isKind = ["created", "imported", "edited", "pinned"]
    .map((kind) => `document LIKE '%"kind":"${kind}"%'`)
    .join(" OR ");
  const byToken = `document LIKE '%"actor":"token"%'`;
  return `SELECT DISTINCT token, CASE WHEN ${byToken} THEN 'token' ELSE 'fleet' END AS actor FROM ${prefix}audit
    WHERE token IS NOT NULL AND (${isKind}) AND document NOT LIKE '%"actor":"anonymous"%'
      AND (NOT ${byToken} OR document LIKE '%"kind":"pinned"%')`;
}

/** A row of that query. */
export interface KeyedEvent {
  token: string;
  actor: "token" | "fleet";
}

/** Only the audit log tells whose key made a token. Format 1 had none, so its pins may be the admin's. */
function strangerOf({ token, tags, cluster }: Records, keyed: Set<string>): Stranger | undefined {
  const ids = [token.id, ...token.ancestors.map((life) => life.token)];
  const labels = ids.flatMap((id) => [true, false].map((minted) => logLabel({ id, minted })));
  const has = (actor: KeyedEvent["actor"]): boolean =>
    labels.some((label) => keyed.has(`${actor} ${label}`));
  const isFleets = tags.name || tags.owner || token.importDigest || has("fleet");
  if (isFleets || (token.pinned && !has("token"))) return undefined;
  const source = token.timeline.find((event) => event.source)?.source ?? "unknown";
  // One that was rotated and awaits its nodes has not had agents yet, and its predecessor may have.
  const isAwaited = !token.founding && token.ancestors.some(({ clusterId }) => clusterId !== null);
  return { ...strangerAt(source), isMonitored: cluster.hadAgents || isAwaited || undefined };
}

/** Returns how to read the records in an old row. */
export function oldRowReader(events: readonly KeyedEvent[]): (row: OldRow) => Records {
  const keyed = new Set(events.map(({ actor, token }) => `${actor} ${token}`));
  return (row) => {
    const records = readOldRow(row);
    return { ...records, tags: { ...records.tags, stranger: strangerOf(records, keyed) } };
  };
}

/** The records in an old row, but for whose token it is. */
export function readOldRow(row: OldRow): Records {
  const old = JSON.parse(row.document) as OldDocument;
  const { name: id, alias, labels = {}, owner, readId, ...untagged } = old;
  const { crew: copy, inquiries = [], recovery, hadAgents, lineageKey, ...kept } = untagged;
  const { createdAt, keyHash, founding, tombstone } = kept;
  // These two were stored only where they could not be worked out.
  const lifeIdOf = (life: number): string =>
    `${digest(16, id, createdAt)}-${digest(16, id, createdAt, life)}`;
  const impliedReadId = digest(32, "read", id, createdAt, String(keyHash));
  const token: Token = {
    ...kept,
    id,
    timeline: kept.timeline.map(readEvent),
    lifeId: kept.lifeId ?? lifeIdOf(kept.life),
    ...(founding?.life !== undefined && {
      founding: { ...founding, lifeId: founding.lifeId ?? lifeIdOf(founding.life) },
    }),
    ancestors: kept.ancestors.map(({ name, ...life }) => ({
      ...life,
      token: name,
      lifeId: life.lifeId ?? (name === id ? lifeIdOf(life.life) : undefined),
    })),
  };
  const tags =
    tombstone?.state === "rotated"
      ? { labels, owner }
      : { name: alias, labels, owner, readId: readId ?? impliedReadId };
  const crew = row.crew === null ? copy : (JSON.parse(row.crew) as OldCrew);
  if (!crew && !recovery && inquiries.length === 0) return { token, tags, cluster: noCluster };
  const cluster: Cluster = {
    ...(crew ? readCluster(crew, JSON.parse(row.pulses ?? "[]") as Pulse[]) : noCluster),
    ...{ inquiries, recovery, lineageKey },
    // A reset or a recovery emptied the list of agents.
    hadAgents: hadAgents ?? (crew && (crew.agents.length > 0 || kept.life > 1) ? true : undefined),
  };
  if (!hasAcceptedRollback(token)) return { token, tags, cluster };
  return {
    token,
    tags,
    cluster: { ...cluster, forkedLifeIds: withForkedLife({ token, cluster }) },
  };
}
