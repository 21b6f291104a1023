import type { Database, Statement } from "better-sqlite3";
import type { Row, TableChange } from "../rows.ts";
import { columnsOf, conflictClause, type Table } from "../tables.ts";

/** Runs work in the next shared transaction, and resolves once that is synced. */
export type Write = <Value>(work: () => Value) => Promise<Value>;

/** Returns how to make changes in the transaction in progress. */
export function prepareWrites(db: Database): (changes: readonly TableChange[]) => void {
  const prepared = new Map<Table, [upsert: Statement<Row>, remove: Statement<Row>]>();
  function prepare(table: Table): [Statement<Row>, Statement<Row>] {
    const fields = Object.keys(table.fields);
    const valuesOf = (some: string[]): string => some.map((field) => `:${field}`).join();
    const statements: [Statement<Row>, Statement<Row>] = [
      db.prepare(
        `INSERT INTO ${table.name} AS stored (${columnsOf(fields)}) VALUES (${valuesOf(fields)}) ${conflictClause(table)}`,
      ),
      db.prepare(
        `DELETE FROM ${table.name} WHERE (${columnsOf(table.key)}) = (${valuesOf(table.key)})`,
      ),
    ];
    prepared.set(table, statements);
    return statements;
  }
  return (changes) => {
    for (const { table, written, gone } of changes) {
      const [upsert, remove] = prepared.get(table) ?? prepare(table);
      for (const row of written) upsert.run(row);
      for (const row of gone) remove.run(row);
    }
  };
}
