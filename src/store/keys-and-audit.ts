import type { AuditStore } from "../fleet/audit.ts";
import type { AuditEvent } from "../fleet/audit-event.ts";
import type { KeyStore, TeamKey } from "../fleet/keyring.ts";
import { foldName } from "../fleet/tags.ts";
import { auditChange, type TableChange } from "./rows.ts";
import { type Dialect, type Query, Values } from "./sql.ts";

/** Runs a statement in a transaction with some changes, which are made only if it returns a row. Resolves to its number of rows. */
export type Change = (text: string, values: unknown[], besides?: TableChange) => Promise<number>;

/** The query of every team key. pg gives a bigint as a string, and a double as a number. */
export function selectKeys({ prefix }: Dialect): string {
  return `SELECT hash, name, CAST(created_at AS double precision) AS "createdAt", CAST(revoked_at AS double precision) AS "revokedAt"
    FROM ${prefix}team_keys`;
}

/** Team keys, in either database. */
export function sqlKeys(dialect: Dialect, read: Query, change: Change): KeyStore {
  const table = `${dialect.prefix}team_keys`;
  const changeOne = async (text: string, values: unknown[], event?: AuditEvent): Promise<boolean> =>
    (await change(`${text} RETURNING hash`, values, event && auditChange([event]))) > 0;
  return {
    find: async (hash) =>
      (await read<TeamKey>(`${selectKeys(dialect)} WHERE hash = $1`, [hash]))[0],
    list: () =>
      read(`${selectKeys(dialect)} ORDER BY lower(name), created_at, revoked_at IS NULL`, []),
    add: ({ hash, name, createdAt, revokedAt }, event) =>
      changeOne(
        `INSERT INTO ${table} VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
        [hash, name, createdAt, revokedAt],
        event,
      ),
    revoke: (hash, at, event) =>
      changeOne(
        `UPDATE ${table} SET revoked_at = $1 WHERE hash = $2 AND revoked_at IS NULL`,
        [at, hash],
        event,
      ),
  };
}

/** The audit log, in either database. */
export function sqlAudit(
  { prefix, indexedBy, isIn }: Dialect,
  read: Query,
  change: Change,
): AuditStore {
  const table = `${prefix}audit`;
  return {
    // Every id sorts before `a`.
    async list({ tokens, name, owner, kinds }, before = "a", limit): Promise<AuditEvent[]> {
      const { all, bind } = new Values();
      // The narrowest comes first.
      const fixed = Object.entries({
        token: tokens && isIn(bind(JSON.stringify(tokens))),
        name: name && `= ${bind(foldName(name))}`,
        owner: owner && `= ${bind(foldName(owner))}`,
      }).filter(([, test]) => test);
      const index = fixed[0] ? indexedBy(`audit_by_${fixed[0][0]}`) : "";
      // JSON escapes each quote in a text, so only the field itself fits.
      const ofKinds = kinds?.map((kind) => `document LIKE ${bind(`%"kind":"${kind}"%`)}`);
      const conditions = [
        ...(ofKinds ? [`(${ofKinds.join(" OR ")})`] : []),
        ...fixed.map((pair) => pair.join(" ")),
        `id < ${bind(before)}`,
      ];
      const rows = await read<{ document: string }>(
        `SELECT document FROM ${table} ${index} WHERE ${conditions.join(" AND ")} ORDER BY id DESC LIMIT ${bind(limit)}`,
        all,
      );
      return rows.map(({ document }) => JSON.parse(document) as AuditEvent);
    },
    async addMissing(events): Promise<void> {
      await change("SELECT 1", [], auditChange(events));
    },
    drop: (before, limit) =>
      change(
        `DELETE FROM ${table} WHERE id IN (SELECT id FROM ${table} WHERE id < $1 ORDER BY id LIMIT $2) RETURNING id`,
        [before, limit],
      ),
  };
}
