import { randomBytes } from "node:crypto";
import { logLabel } from "../discovery/paths.ts";
import type { Token } from "../discovery/token.ts";
import { maskOf, ownKeys } from "../text/mask.ts";
import type { AuditEvent, AuditKind } from "./audit-event.ts";
import { spellingsOfToken } from "./read-url.ts";
import { type Changes, type Records, recordsAfter } from "./records.ts";
import { isSameName, type Tags } from "./tags.ts";

/** Who gave an order, and why. */
export interface Author {
  /** A team's name, or one of `otherActors`. */
  actor: string;
  source: string;
  reason?: string | undefined;
  /** Only so that it can be kept out of the record. */
  key?: string | undefined;
}

/** Which events to read. */
export interface AuditFilter {
  /** As logs show them. */
  tokens?: readonly string[] | undefined;
  name?: string | undefined;
  /** A team, or `admin` for the tokens of none. */
  owner?: string | undefined;
  kinds?: readonly AuditKind[] | undefined;
}

/** Where events are kept. An order's own are added with its change. */
export interface AuditStore {
  /** The newest events before an id. */
  list(filter: AuditFilter, before: string | undefined, limit: number): Promise<AuditEvent[]>;
  /** Adds those that it lacks. */
  addMissing(events: readonly AuditEvent[]): Promise<void>;
  /** Drops the oldest events before an id, and resolves to how many. */
  drop(before: string, limit: number): Promise<number>;
}

/** The author of what happens by itself. */
export const theService: Author = { actor: "service", source: "" };

const processId = randomBytes(4).toString("hex");
let eventCount = 0;

/** The id that every event of this time or later sorts after. */
export function firstIdAt(at: number): string {
  return String(Math.max(0, Math.floor(at))).padStart(14, "0");
}

/** The record of an order about a token, or about a team's key. */
export function auditEvent(
  kind: AuditKind,
  { token, tags }: { token?: Token; tags: Pick<Tags, "name" | "owner" | "stranger"> },
  detail: string,
  author: Author,
  at: number,
): AuditEvent {
  const { actor, source, reason, key = "" } = author;
  // People paste URLs and whole commands into a reason.
  const mask = maskOf({
    tokens: token ? spellingsOfToken(token) : [],
    keys: reason ? [key, ...ownKeys] : [],
  });
  return {
    // The count keeps the events of one millisecond in order, and the process those of replicas apart.
    id: `${firstIdAt(at)}${(eventCount++).toString(36).padStart(8, "0")}${processId}`,
    ...{ at, kind, actor, source },
    reason: reason ? mask(reason) : undefined,
    detail: mask(detail),
    ...(token && { token: logLabel(token), name: tags.name }),
    owner: tags.owner,
    isStrangers: tags.stranger && true,
  };
}

function newsOf(token: Token, before: Token | undefined): string[] {
  return token.timeline
    .filter((event) => !before?.timeline.includes(event))
    .map(({ node, message }) => (node ? `${node}: ${message}` : message));
}

/** What is left under a token's former owner, who sees no later event, or under its former name, which then leads to them. */
function farewellOf(before: Tags, { name, owner }: Tags): string | undefined {
  if (!isSameName(before.owner, owner)) return "it went to another owner";
  const isRenamed = before.name && name && !isSameName(before.name, name);
  return isRenamed ? `it was renamed ${name}` : undefined;
}

/** The events of an order. One that changed nothing that a timeline tells leaves none. */
export function auditOf(
  changes: Changes,
  before: Records | undefined,
  kind: AuditKind,
  author: Author,
  now: number,
): AuditEvent[] {
  const after = recordsAfter(before, changes);
  if (after === null && before) {
    const clusterId = before.token.founding?.clusterId;
    const detail = clusterId ? `it stood for cluster ${clusterId}` : "";
    return [auditEvent(kind, before, detail, author, now)];
  }
  const news = after ? newsOf(after.token, before?.token) : [];
  if (!after || news.length === 0) return [];
  const { token, tags } = after;
  const { successor } = changes;
  // A token that has just lost its name is still looked for by it.
  const named = { token, tags: { ...tags, name: tags.name ?? before?.tags.name } };
  const link = successor ? `, ${logLabel(successor.token)}` : "";
  const farewell = before && farewellOf(before.tags, tags);
  const parting = farewell ? [auditEvent(kind, before, farewell, author, now)] : [];
  const own = auditEvent(kind, named, `${news.join("; ")}${link}`, author, now);
  // Removing the last entry is how scripts reset a token.
  const isReset = kind === "entry-removed" && token.life !== before?.token.life;
  const birth = (born: Records): AuditEvent =>
    auditEvent(
      "created",
      born,
      `${newsOf(born.token, undefined)} of ${logLabel(token)}`,
      author,
      now,
    );
  return [
    ...parting,
    own,
    ...(isReset ? [auditEvent("reset", named, "its last entry was removed", author, now)] : []),
    ...(successor ? [birth(successor)] : []),
  ];
}

/** The kinds of event that tell of a rotation. */
export const rotationKinds: readonly AuditKind[] = ["rotated", "created"];

/** The token at the other end of the rotation that such an event tells of. Stored events have it only in their detail. */
export function rotationPartnerOf({ detail }: AuditEvent): string | undefined {
  return /(?:,| of) ([\da-f]{8})$/.exec(detail)?.[1];
}
