import { isDeepStrictEqual } from "node:util";
import { type Pulse, withPulses } from "../cluster/agents/pulse.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { HealthStatus } from "../cluster/health/status.ts";
import { Refusal } from "../discovery/refusal.ts";
import { stateOf, type Token, type TokenState } from "../discovery/token.ts";
import { nameTaken } from "../fleet/retag.ts";
import type { ListPosition } from "./store.ts";

/** The values of `name, state, pinned, used_at, changed_at, document`. */
export type Row = [string, TokenState, 0 | 1, number, number, string];

/** The values of `health, review_at, crew`. */
export type CrewRow = [HealthStatus | null, number | null, string | null];

/** What a token is read from. */
export interface Documents {
  document: string;
  crew: string | null;
  pulses?: Pulse[] | null | undefined;
}

/** The position before the first page of a list. */
export const listStart: Record<"asc" | "desc", ListPosition> = {
  asc: { changedAt: -1, name: "" },
  desc: { changedAt: Number.MAX_SAFE_INTEGER, name: "" },
};

/** A token as both databases store it. */
export function toRow(token: Token): Row {
  const { name, pinned, usedAt, changedAt } = token;
  return [name, stateOf(token), pinned ? 1 : 0, usedAt, changedAt, JSON.stringify(token)];
}

/** Its agents' state, which is stored apart. */
export function toCrewRow(token: Token): CrewRow {
  const { crew } = token;
  const health = stateOf(token) === "complete" ? crew?.review?.status : undefined;
  // Agents that were never reviewed, as in a backup of format 1, are due at once.
  const reviewAt = crew && !crew.review ? 0 : crew?.review?.dueAt;
  return [health ?? null, reviewAt ?? null, crew ? JSON.stringify(crew) : null];
}

/** The token in a row. */
export function fromDocuments({ document, crew, pulses }: Documents): Token {
  const token = JSON.parse(document) as Token;
  return crew === null
    ? token
    : withPulses({ ...token, crew: JSON.parse(crew) as Cluster }, pulses);
}

/** What of the agents' state is news, and not only the same told again at a later time. */
function newsOf({ agents, roster, lease, left, drain }: Cluster): unknown {
  const nodes = agents.map(({ name, peerUrls, clientUrls }) => [name, peerUrls, clientUrls]);
  return [nodes, roster?.members, lease, left, drain];
}

/** Whether a write is a heartbeat or a review that leaves the document and the terms as they are. */
export function changesOnlyLiveness(before: Token, after: Token): boolean {
  const fields = Object.keys({ ...before, ...after }) as (keyof Token)[];
  return (
    before.crew !== undefined &&
    after.crew !== undefined &&
    fields.every((field) => field === "crew" || before[field] === after[field]) &&
    isDeepStrictEqual(newsOf(before.crew), newsOf(after.crew))
  );
}

/** Counts for every key, from rows for some. */
export function toCounts<Key extends string>(
  keys: readonly Key[],
  rows: readonly { key: string; count: number }[],
): Record<Key, number> {
  const counts = keys.map((key) => [key, rows.find((row) => row.key === key)?.count ?? 0]);
  return Object.fromEntries(counts) as Record<Key, number>;
}

/** What clients are told when the database fails. The cause is for the log only. */
export function storeFailure(cause: unknown): Refusal {
  if ((cause as { constraint?: string }).constraint === "muster_terms_unique") return nameTaken();
  const full = cause instanceof Error && /full|no space/i.test(cause.message);
  const why = full ? "the service's disk is full" : "the service cannot use its database";
  return new Refusal("unavailable", `${why}: try again later`, { cause });
}
