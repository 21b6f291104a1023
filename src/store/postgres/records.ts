import type { AuditStore } from "../../fleet/audit.ts";
import type { AuditEvent } from "../../fleet/audit-event.ts";
import type { KeyStore, TeamKey } from "../../fleet/keyring.ts";
import { auditConditions, auditEnd, fromAuditRow, toAuditRow } from "../audit-rows.ts";
import type { Read, Send } from "./access.ts";

/** The query of every team key. pg gives a bigint as a string, and a double as a number. */
export const selectKeys =
  'SELECT hash, name, created_at::float8 AS "createdAt", revoked_at::float8 AS "revokedAt" FROM muster_team_keys';

function insertEvents(events: readonly AuditEvent[], values: unknown[], condition: string): string {
  const rows = events.map(toAuditRow);
  const columns = [0, 1, 2, 3, 4].map(
    (index) => `$${values.push(rows.map((row) => row[index]))}::text[]`,
  );
  return `INSERT INTO muster_audit SELECT * FROM unnest(${columns.join(", ")}) WHERE ${condition} ON CONFLICT DO NOTHING`;
}

/** The part of a statement that stores events if its part `changed` returns a row. It adds to the statement's values. */
export function recording(events: readonly AuditEvent[], values: unknown[]): string {
  return events.length === 0
    ? ""
    : `, recorded AS (${insertEvents(events, values, "EXISTS (SELECT FROM changed)")})`;
}

/** Team keys and the audit log. */
export function postgresRecords(read: Read, send: Send): { keys: KeyStore; audit: AuditStore } {
  async function change(
    text: string,
    values: unknown[],
    event: AuditEvent | undefined,
  ): Promise<boolean> {
    const statement = `WITH changed AS (${text} RETURNING hash)${recording(event ? [event] : [], values)} SELECT FROM changed`;
    return (await send(statement, values)).length > 0;
  }
  return {
    keys: {
      find: async (hash) => (await read<TeamKey>(`${selectKeys} WHERE hash = $1`, hash))[0],
      list: () =>
        read<TeamKey>(`${selectKeys} ORDER BY lower(name), created_at, revoked_at IS NULL`),
      add: ({ hash, name, createdAt, revokedAt }, event) =>
        change(
          "INSERT INTO muster_team_keys VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
          [hash, name, createdAt, revokedAt],
          event,
        ),
      revoke: (hash, at, event) =>
        change(
          "UPDATE muster_team_keys SET revoked_at = $1 WHERE hash = $2 AND revoked_at IS NULL",
          [at, hash],
          event,
        ),
    },
    audit: {
      async list(filter, before = auditEnd, limit): Promise<AuditEvent[]> {
        const conditions = auditConditions(filter);
        const fixed = conditions
          .map(([column], index) => `${column} = $${index + 3} AND `)
          .join("");
        const rows = await read<{ document: string }>(
          `SELECT document FROM muster_audit WHERE ${fixed}id < $1 ORDER BY id DESC LIMIT $2`,
          ...[before, limit, ...conditions.map(([, value]) => value)],
        );
        return rows.map(fromAuditRow);
      },
      async addMissing(events): Promise<void> {
        const values: unknown[] = [];
        await send(insertEvents(events, values, "true"), values);
      },
      drop: async (before, limit) =>
        (
          await send(
            "DELETE FROM muster_audit WHERE id IN (SELECT id FROM muster_audit WHERE id < $1 ORDER BY id LIMIT $2) RETURNING 1",
            [before, limit],
          )
        ).length,
    },
  };
}
