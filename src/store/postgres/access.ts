import type { QueryResultRow } from "pg";

/** Sends a query that changes nothing. */
export type Read = <Row extends QueryResultRow>(
  text: string,
  ...values: unknown[]
) => Promise<Row[]>;

/** Sends a statement once. */
export type Send = <Row extends QueryResultRow>(text: string, values: unknown[]) => Promise<Row[]>;
