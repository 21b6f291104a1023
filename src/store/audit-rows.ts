import type { AuditFilter } from "../fleet/audit.ts";
import type { AuditEvent } from "../fleet/audit-event.ts";
import { foldName } from "../fleet/tags.ts";

/** The values of `id, token, name, owner, document`. */
export type AuditRow = [string, string | null, string | null, string | null, string];

const folded = (name: string | undefined): string | null =>
  name === undefined ? null : foldName(name);

/** An event as both databases store it. */
export function toAuditRow(event: AuditEvent): AuditRow {
  return [
    event.id,
    event.token ?? null,
    folded(event.name),
    folded(event.owner ?? "admin"),
    JSON.stringify(event),
  ];
}

/** The event in a row. */
export function fromAuditRow({ document }: { document: string }): AuditEvent {
  return JSON.parse(document) as AuditEvent;
}

/** The columns that a filter fixes, with their values, the narrowest first. */
export function auditConditions({
  token,
  name,
  owner,
}: AuditFilter): [column: string, value: string][] {
  return Object.entries({ token: token ?? null, name: folded(name), owner: folded(owner) }).filter(
    (condition): condition is [string, string] => condition[1] !== null,
  );
}

/** Sorts after every id. */
export const auditEnd = "a";
