import { setImmediate as nextTurn } from "node:timers/promises";
import { healthStatuses } from "../cluster/health/status.ts";
import { tokenStates } from "../discovery/states.ts";
import type { Range } from "../fleet/filter.ts";
import type { Records } from "../fleet/records.ts";
import { foldName } from "../fleet/tags.ts";
import { type Documents, toRecords } from "./rows.ts";
import {
  batchBytes,
  type Dialect,
  documentColumns,
  firstToFill,
  type Query,
  sizeOf,
  Values,
  weightColumn,
} from "./sql.ts";
import type { Finders, Hit, PageRequest } from "./store.ts";
import { heavyBytes, type Turns } from "./turns.ts";

/** How a range is read from its index. */
interface Plan {
  /** The table whose index leads, where that is not the tokens'. It is called `i`. */
  through?: string;
  conditions: string[];
  /** What it is sorted by before the id: a text, a time, or nothing. */
  key?: string;
  at?: string;
  isDescending?: boolean;
  /** The least value of what it is sorted by. */
  from?: string;
}

type Count = { key: string; count: number };

const lastCharacter = "\u{10FFFF}";

function planOf(range: Range, { bind }: Values): Plan {
  switch (range.by) {
    case "state":
      return {
        conditions: [`t.state = ${bind(range.state)}`],
        at: "t.changed_at",
        isDescending: range.state !== "forming",
      };
    case "id":
      return { conditions: [`t.id < ${bind(range.prefix + lastCharacter)}`], from: range.prefix };
    case "name":
      return { conditions: [`t.name = ${bind(foldName(range.name))}`] };
    case "readId":
      return { conditions: [`t.read_id = ${bind(range.readId)}`] };
    case "health":
      return {
        through: "clusters",
        conditions: [
          `i.health = ${bind(range.status)}`,
          ...(range.monitored ? ["i.monitored = 1"] : []),
        ],
      };
    case "waiting":
      return { conditions: [`t.waiting_since < ${bind(range.before)}`], at: "t.waiting_since" };
    case "key": {
      // No key holds a control character, so none lies between a key and that with \u0001.
      const end = range.key + (range.isPrefix ? lastCharacter : "\u0001");
      return {
        through: "index_keys",
        conditions: [`i.key < ${bind(end)}`],
        key: "i.key",
        from: range.key,
      };
    }
  }
}

/** The column by which a range is kept to one team. An index of that team's rows alone serves it. */
function ownerColumnOf({ by }: Range): string {
  if (by === "name") return "coalesce(t.owner, '')";
  return by === "key" ? "i.owner" : "t.owner";
}

/** The query of one page of a range. */
function pageQuery(
  dialect: Dialect,
  range: Range,
  { team, after, limit }: PageRequest,
  columns: string,
): Parameters<Query> {
  const values = new Values();
  const { prefix } = dialect;
  const { bind } = values;
  const { through, conditions, key, at, isDescending, from } = planOf(range, values);
  const id = through ? "i.token" : "t.id";
  const order = [key ?? at, id].filter((column) => column !== undefined);
  if (through) conditions.push("t.id = i.token");
  if (team !== undefined) conditions.push(`${ownerColumnOf(range)} = ${bind(foldName(team))}`);
  // With two lower bounds, SQLite may start each page at the wrong one. A cursor is the client's text.
  if (after && (key ? after.key : after.id) >= (from ?? "")) {
    const place = [...(key ? [after.key] : at ? [after.at] : []), after.id];
    conditions.push(`(${order.join()}) ${isDescending ? "<" : ">"} (${place.map(bind).join()})`);
  } else if (from !== undefined) conditions.push(`${order[0]} >= ${bind(from)}`);
  if (range.by === "id" && range.state) {
    // A state may be rare among the ids of a prefix. Its index holds the ids, so this reads no row.
    const index = dialect.indexedBy(team ? "tokens_by_owner_change" : "tokens_by_change");
    const where = [...conditions.splice(0), `state = ${bind(range.state)}`].join(" AND ");
    conditions.push(
      `id IN (SELECT id FROM ${prefix}tokens AS t ${index} WHERE ${where} ORDER BY id LIMIT ${bind(limit)})`,
    );
  }
  // On SQLite a cross join keeps the order of the tables.
  const text = `SELECT ${columns}, ${key ?? "''"} AS key, ${at ?? 0} AS at
    FROM ${through ? `${prefix}${through} AS i CROSS JOIN ` : ""}${prefix}tokens AS t
    WHERE ${conditions.join(" AND ")}
    ORDER BY ${order.map((column) => (isDescending ? `${column} DESC` : column)).join()} LIMIT ${bind(limit)}`;
  return [text, values.all];
}

/** A range from a place to its end, in batches. Requests run between them. */
export async function* batchesOf(
  finders: Pick<Finders, "find">,
  range: Range,
  page: PageRequest,
): AsyncGenerator<Hit[]> {
  for (let { after, limit } = page; ; await nextTurn()) {
    const hits = await finders.find(range, { ...page, after, limit });
    if (hits.length === 0) return;
    after = hits.at(-1)?.position;
    // Among heavy tokens, few are weighed in vain.
    limit = Math.min(page.limit, 4 * hits.length);
    yield hits;
  }
}

/** Counts for every key, from rows for some. */
export function toCounts<Key extends string>(
  keys: readonly Key[],
  rows: readonly Count[],
): Record<Key, number> {
  const counts = keys.map((key) => [key, rows.find((row) => row.key === key)?.count ?? 0]);
  return Object.fromEntries(counts) as Record<Key, number>;
}

/** Clusters that are due by their pulses get half of a batch, so that those which are always due by the clock keep none out. */
export async function mixDue(
  stored: readonly string[],
  limit: number,
  findPulsed: (room: number) => string[] | Promise<string[]>,
): Promise<string[]> {
  const pulsed = await findPulsed(limit - Math.min(stored.length, Math.floor(limit / 2)));
  return [...new Set([...pulsed, ...stored])].slice(0, limit);
}

/** The queries over many tokens, which both databases take. */
export function sqlFinders(
  dialect: Dialect,
  read: Query,
  turns: Turns,
  recordsOf: (row: Documents) => Records = toRecords,
): Finders {
  const { prefix } = dialect;
  const readIds = async (text: string, ...values: unknown[]): Promise<string[]> =>
    (await read<{ id: string }>(text, values)).map(({ id }) => id);
  /** Counts the rows of `from`, which ends in a condition, by a column or all together. */
  function count(
    key: string,
    from: string,
    team: string | undefined,
    ...values: unknown[]
  ): Promise<Count[]> {
    const owned = team === undefined ? "" : `AND owner = $${values.push(foldName(team))}`;
    const [column, grouping] = key ? [`${key} AS key,`, `GROUP BY ${key}`] : ["", ""];
    return read(
      `SELECT ${column} CAST(count(*) AS integer) AS count FROM ${from} ${owned} ${grouping}`,
      values,
    );
  }
  const clusters = `${prefix}clusters WHERE health IS NOT NULL`;
  const withTokens = `${prefix}tokens CROSS JOIN ${clusters} AND state = 'complete' AND token = id`;
  return {
    async find(range, page): Promise<Hit[]> {
      const weighed = await read<{ bytes: number }>(
        ...pageQuery(dialect, range, page, weightColumn(dialect)),
      );
      const sizes = firstToFill(weighed, batchBytes).map(({ bytes }) => bytes);
      if (sizes.length === 0) return [];
      const load = async (): Promise<Hit[]> => {
        const rows = await read<Documents & { key: string; at: string | number }>(
          ...pageQuery(dialect, range, { ...page, limit: sizes.length }, documentColumns(dialect)),
        );
        return rows.map((row) => {
          const records = recordsOf(row);
          const position = { key: row.key, at: Number(row.at), id: records.token.id };
          return { records, position, bytes: sizeOf(row) };
        });
      };
      const heaviest = Math.max(...sizes);
      return heaviest < heavyBytes ? load() : turns.read(JSON.stringify(range), heaviest, load);
    },
    findIdle: (state, usedBy, limit) =>
      readIds(
        `SELECT id FROM ${prefix}tokens WHERE state = $1 AND pinned = 0 AND used_at <= $2 ORDER BY used_at LIMIT $3`,
        ...[state, usedBy, limit],
      ),
    findDueReviews: (now, limit) =>
      readIds(
        `SELECT token AS id FROM ${prefix}clusters WHERE review_at <= $1 ORDER BY review_at LIMIT $2`,
        now,
        limit,
      ),
    countByState: async (team) =>
      toCounts(tokenStates, await count("state", `${prefix}tokens WHERE true`, team)),
    countByHealth: async (team) =>
      toCounts(
        healthStatuses,
        await count("health", team === undefined ? clusters : withTokens, team),
      ),
    countWaiting: async (before, team) =>
      (await count("", `${prefix}tokens WHERE waiting_since < $1`, team, before))[0]?.count ?? 0,
  };
}
