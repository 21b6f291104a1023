/** A table as both databases have it. On PostgreSQL its name starts with `muster_`. */
export interface Table {
  name: string;
  /** The fields of a row, each with its type on PostgreSQL. A column has its field's name in snake case. */
  fields: Record<string, "text" | "bigint">;
  key: string[];
  /** What a row does to one with its key, if it does not replace it. */
  onConflict?: string;
}

export const columnOf = (field: string): string =>
  field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** The columns of some fields, for a statement. */
export const columnsOf = (fields: readonly string[]): string => fields.map(columnOf).join(", ");

/** The end of a statement that inserts rows into a table that it calls `stored`. */
export function conflictClause({ fields, key, onConflict }: Table): string {
  const changed = Object.keys(fields)
    .filter((field) => !key.includes(field))
    .map(columnOf);
  const replace = `DO UPDATE SET ${changed.map((column) => `${column} = excluded.${column}`).join(", ")}`;
  return `ON CONFLICT (${columnsOf(key)}) ${onConflict ?? replace}`;
}

export const tokensTable: Table = {
  name: "tokens",
  key: ["id"],
  fields: {
    ...{ id: "text", state: "text", pinned: "bigint", revision: "bigint" },
    ...{ usedAt: "bigint", changedAt: "bigint", waitingSince: "bigint" },
    ...{ owner: "text", name: "text", readId: "text" },
    ...{ stranger: "text", strangerBytes: "bigint", monitored: "bigint" },
    ...{ tags: "text", document: "text" },
  },
};

export const indexKeysTable: Table = {
  name: "index_keys",
  key: ["key", "token"],
  fields: { key: "text", token: "text", owner: "text" },
};

export const clustersTable: Table = {
  name: "clusters",
  key: ["token"],
  fields: {
    ...{ token: "text", health: "text", monitored: "bigint", reviewAt: "bigint" },
    ...{ stamp: "text", pulsesUntil: "bigint", document: "text" },
  },
};

export const agentsTable: Table = {
  name: "agents",
  key: ["token", "node"],
  fields: { token: "text", node: "text", document: "text" },
};

// A pulse that another replica has taken since the agent was read stays.
const newerOf = (column: string): string =>
  `${column} = CASE WHEN stored.fingerprint = excluded.fingerprint AND stored.at > excluded.at THEN stored.${column} ELSE excluded.${column} END`;

export const pulsesTable: Table = {
  name: "pulses",
  key: ["token", "node"],
  fields: {
    ...{ token: "text", node: "text", fingerprint: "text" },
    ...{ lateAfter: "bigint", deadAfter: "bigint", missedAt: "bigint" },
    ...{ at: "bigint", markIndex: "bigint", raftIndex: "bigint", dbSize: "bigint" },
  },
  onConflict: `DO UPDATE SET ${["at", "mark_index", "raft_index", "db_size"].map(newerOf).join(", ")},
    fingerprint = excluded.fingerprint,
    late_after = excluded.late_after, dead_after = excluded.dead_after, missed_at = excluded.missed_at`,
};

export const auditTable: Table = {
  name: "audit",
  key: ["id"],
  fields: {
    id: "text",
    token: "text",
    name: "text",
    owner: "text",
    strangerBytes: "bigint",
    document: "text",
  },
  onConflict: "DO NOTHING",
};
