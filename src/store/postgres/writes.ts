import type { Records } from "../../fleet/records.ts";
import { changesOf, type Row, type TableChange } from "../rows.ts";
import { Values } from "../sql.ts";
import type { Update } from "../store.ts";
import { columnOf, columnsOf, conflictClause, type Table } from "../tables.ts";
import { channel } from "./listener.ts";

/** A token's row as it was read. pg gives 64-bit numbers as strings. */
export interface ReadRow {
  rowId: string;
  version: string;
  records: Records;
}

/** A query of some fields of rows, which go as one array a field. */
function rowsQuery(
  { fields }: Table,
  some: string[],
  rows: readonly Row[],
  { bind }: Values,
): string {
  const arrays = some.map((field) => `${bind(rows.map((row) => row[field]))}::${fields[field]}[]`);
  return `SELECT * FROM unnest(${arrays.join()})`;
}

/** The statement that writes rows, if a condition holds. */
export function upsertStatement(
  table: Table,
  rows: readonly Row[],
  values: Values,
  condition = "true",
): string {
  const fields = Object.keys(table.fields);
  return `INSERT INTO muster_${table.name} AS stored (${columnsOf(fields)})
    ${rowsQuery(table, fields, rows, values)} WHERE ${condition} ${conflictClause(table)}`;
}

/** A statement that does `first`, and makes some changes only if that returns a row. */
export function withChanges(
  first: string,
  changes: readonly TableChange[],
  values: Values,
  answer = "",
): string {
  const condition = "EXISTS (SELECT FROM changed)";
  const parts = changes.flatMap(({ table, written, gone }) => [
    ...(written.length > 0 ? [upsertStatement(table, written, values, condition)] : []),
    ...(gone.length > 0
      ? [
          `DELETE FROM muster_${table.name} WHERE (${columnsOf(table.key)}) IN (${rowsQuery(table, table.key, gone, values)}) AND ${condition}`,
        ]
      : []),
  ]);
  return `WITH changed AS (${first})${parts.map((part, place) => `, part${place} AS (${part})`).join("")} SELECT ${answer} FROM changed`;
}

/** Writes the token's own row, or only raises its version, unless another write has come since it was read. */
function swapStatement(
  { written: [row], gone }: TableChange,
  read: ReadRow | undefined,
  { bind }: Values,
): string {
  const fields = Object.entries(row ?? {});
  if (!read) {
    const columns = columnsOf(fields.map(([field]) => field));
    return `INSERT INTO muster_tokens (${columns}) VALUES (${fields.map(([, value]) => bind(value)).join()}) ON CONFLICT (id) DO NOTHING`;
  }
  const unchanged = `WHERE (id, row_id, version) = (${[read.records.token.id, read.rowId, read.version].map(bind).join()})`;
  if (gone.length > 0) return `DELETE FROM muster_tokens ${unchanged}`;
  const settings = fields.map(([field, value]) => `${columnOf(field)} = ${bind(value)}, `);
  return `UPDATE muster_tokens SET ${settings.join("")}version = version + 1 ${unchanged}`;
}

/**
 * One statement that stores an update, and returns no row if the token has changed since it was
 * read. So a write holds no lock across a round trip, and a replica that dies blocks nobody.
 */
export function writeStatement(
  read: ReadRow | undefined,
  update: Update<unknown>,
): [text: string, values: unknown[]] | undefined {
  const [own, ...others] = changesOf(read?.records, update);
  if (!own || !(read || update.records)) return undefined;
  const values = new Values();
  const wakes = read && update.records?.token.revision !== read.records.token.revision;
  const swap = `${swapStatement(own, read, values)} RETURNING row_id`;
  return [
    withChanges(swap, others, values, wakes ? `pg_notify('${channel}', row_id::text)` : ""),
    values.all,
  ];
}
