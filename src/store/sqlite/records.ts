import type { Database } from "better-sqlite3";
import type { AuditStore } from "../../fleet/audit.ts";
import type { AuditEvent } from "../../fleet/audit-event.ts";
import type { KeyStore, TeamKey } from "../../fleet/keyring.ts";
import {
  type AuditRow,
  auditConditions,
  auditEnd,
  fromAuditRow,
  toAuditRow,
} from "../audit-rows.ts";
import { read, type Write } from "./access.ts";

/** What is stored besides tokens. */
export interface Records {
  keys: KeyStore;
  audit: AuditStore;
  /** Adds events to the transaction in progress. */
  record(events: readonly AuditEvent[]): void;
}

/** Team keys and the audit log. */
export function prepareRecords(db: Database, write: Write): Records {
  const keyColumns = "hash, name, created_at AS createdAt, revoked_at AS revokedAt";
  const findKey = db.prepare<[string], TeamKey>(
    `SELECT ${keyColumns} FROM team_keys WHERE hash = ?`,
  );
  const allKeys = db.prepare<[], TeamKey>(
    `SELECT ${keyColumns} FROM team_keys ORDER BY lower(name), created_at, revoked_at IS NULL`,
  );
  const addKey = db.prepare<TeamKey>(
    "INSERT INTO team_keys VALUES (:hash, :name, :createdAt, :revokedAt) ON CONFLICT DO NOTHING",
  );
  const revokeKey = db.prepare<[number, string]>(
    "UPDATE team_keys SET revoked_at = ? WHERE hash = ? AND revoked_at IS NULL",
  );
  const addEvent = db.prepare<AuditRow>(
    "INSERT INTO audit VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
  );
  const dropEvents = db.prepare<[string, number]>(
    "DELETE FROM audit WHERE id IN (SELECT id FROM audit WHERE id < ? ORDER BY id LIMIT ?)",
  );
  const record = (events: readonly AuditEvent[]): void => {
    for (const event of events) addEvent.run(...toAuditRow(event));
  };
  const change = (
    run: () => { changes: number },
    event: AuditEvent | undefined,
  ): Promise<boolean> =>
    write(() => {
      const isChanged = run().changes > 0;
      if (isChanged && event) record([event]);
      return isChanged;
    });
  return {
    record,
    keys: {
      find: (hash) => read(() => findKey.get(hash)),
      list: () => read(() => allKeys.all()),
      add: (key, event) => change(() => addKey.run(key), event),
      revoke: (hash, at, event) => change(() => revokeKey.run(at, hash), event),
    },
    audit: {
      list: (filter, before = auditEnd, limit) =>
        read(() => {
          const conditions = auditConditions(filter);
          const index = conditions[0] ? `INDEXED BY audit_by_${conditions[0][0]}` : "";
          const fixed = conditions.map(([column]) => `${column} = ? AND `).join("");
          return db
            .prepare<unknown[], { document: string }>(
              `SELECT document FROM audit ${index} WHERE ${fixed}id < ? ORDER BY id DESC LIMIT ?`,
            )
            .all(...conditions.map(([, value]) => value), before, limit)
            .map(fromAuditRow);
        }),
      addMissing: (events) => write(() => record(events)),
      drop: (before, limit) => write(() => dropEvents.run(before, limit).changes),
    },
  };
}
