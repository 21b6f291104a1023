/** Sends a statement whose values are `$1` and so on, and resolves to its rows. */
export type Query = <Found extends object>(text: string, values: unknown[]) => Promise<Found[]>;

/** What the two databases spell differently. */
export interface Dialect {
  /** Of the tables' names. */
  prefix: string;
  /** The aggregate of one JSON object a row, from its keys and values. */
  jsonList(pairs: string): string;
  /** The test that a text is in a list, which is bound as JSON, so that one statement serves every length. */
  isIn(list: string): string;
  /** Names the index to use, for a database that keeps no statistics to choose by. */
  indexedBy(index: string): string;
}

export const sqliteDialect: Dialect = {
  prefix: "",
  jsonList: (pairs) => `json_group_array(json_object(${pairs}))`,
  isIn: (list) => `IN (SELECT value FROM json_each(${list}))`,
  indexedBy: (index) => `INDEXED BY ${index}`,
};

export const postgresDialect: Dialect = {
  prefix: "muster_",
  jsonList: (pairs) => `json_agg(json_build_object(${pairs}))::text`,
  isIn: (list) => `= ANY (ARRAY(SELECT json_array_elements_text(${list}::json)))`,
  indexedBy: () => "",
};

/** The values of a statement that is being put together. */
export class Values {
  readonly all: unknown[] = [];

  /** Adds one, and returns what stands for it in the text. */
  readonly bind = (value: unknown): string => `$${this.all.push(value)}`;
}

/** The columns of `Documents`, for a query that calls the tokens' table `t`. */
export function documentColumns({ prefix, jsonList }: Dialect): string {
  const agent =
    "'document', own.document, 'fingerprint', fingerprint, 'at', at, 'markIndex', mark_index, 'raftIndex', raft_index, 'dbSize', db_size";
  return `t.document, t.tags,
    (SELECT own.document FROM ${prefix}clusters AS own WHERE own.token = t.id) AS cluster,
    (SELECT ${jsonList(agent)} FROM ${prefix}agents AS own JOIN ${prefix}pulses USING (token, node) WHERE own.token = t.id) AS agents`;
}

/** The size of those columns, once read. */
export function sizeOf(row: object): number {
  let size = 0;
  for (const value of Object.values(row)) if (typeof value === "string") size += value.length;
  return size;
}

/** The bytes of those columns, which neither database reads them for. */
export function weightColumn({ prefix }: Dialect): string {
  const weightIn = (table: string): string =>
    `(SELECT coalesce(sum(octet_length(own.document)), 0) FROM ${prefix}${table} AS own WHERE own.token = t.id)`;
  return `CAST(octet_length(t.document) + octet_length(t.tags) + ${weightIn("clusters")} + ${weightIn("agents")} AS integer) AS bytes`;
}

/** How many rows are copied at a time. */
export const batchSize = 500;

/** A batch of tokens ends with the one that takes it past this. */
export const batchBytes = 1024 * 1024;

/** The first of some rows, up to and with the one that fills so many bytes. */
export function firstToFill<Row extends { bytes: number }>(
  rows: readonly Row[],
  room: number,
): Row[] {
  let left = room;
  return rows.filter(({ bytes }) => {
    left -= bytes;
    return left + bytes > 0;
  });
}
