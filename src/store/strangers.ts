import { healthStatuses } from "../cluster/health/status.ts";
import type { StrangerFilter, StrangerStore, Weighed } from "../fleet/stranger-store.ts";
import { clusterBytes } from "../fleet/strangers.ts";
import { toCounts } from "./finders.ts";
import type { Change } from "./keys-and-audit.ts";
import { batchSize, type Dialect, firstToFill, type Query, Values } from "./sql.ts";

// pg gives a bigint as a string, and a double as a number.
const numberOf = (value: string): string => `CAST(${value} AS double precision)`;

/** The queries of what strangers store, which both databases take. */
export function sqlStrangers({ prefix }: Dialect, read: Query, change: Change): StrangerStore {
  const weighed = `id, ${numberOf("stranger_bytes")} AS bytes`;
  function find(filter: StrangerFilter, end: (values: Values) => string): Promise<Weighed[]> {
    const { source, state, largerThan = 0, unmonitored, sweptBy } = filter;
    const values = new Values();
    const { bind } = values;
    const conditions = [
      `stranger_bytes > ${bind(largerThan)}`,
      source !== undefined && `stranger = ${bind(source)}`,
      // The `||` keeps SQLite from reading by the index of states, and sorting for each page.
      state !== undefined && `state || '' = ${bind(state)}`,
      unmonitored &&
        `id IN (SELECT token FROM ${prefix}clusters WHERE health IS NOT NULL AND monitored = 0)`,
      sweptBy !== undefined &&
        `used_at <= ${bind(sweptBy)} AND (state <> 'complete' OR (pinned = 1 AND stranger_bytes > ${clusterBytes}))`,
    ];
    const where = conditions.filter(Boolean).join(" AND ");
    return read(`SELECT ${weighed} FROM ${prefix}tokens WHERE ${where} ${end(values)}`, values.all);
  }
  const readNumber = async (value: string, from: string, ...values: unknown[]): Promise<number> =>
    (await read<{ n: number | null }>(`SELECT ${numberOf(value)} AS n FROM ${from}`, values))[0]
      ?.n ?? 0;
  return {
    usage: () =>
      read(
        `SELECT stranger AS source, ${numberOf("count(*)")} AS tokens, ${numberOf("sum(stranger_bytes)")} AS bytes
          FROM ${prefix}tokens WHERE stranger IS NOT NULL GROUP BY stranger`,
        [],
      ),
    findAfter: (filter, after, limit) =>
      find(filter, ({ bind }) => `AND id > ${bind(after)} ORDER BY id LIMIT ${bind(limit)}`),
    findLargest: (filter, offset, limit) =>
      find(
        filter,
        ({ bind }) =>
          `ORDER BY stranger_bytes DESC, id LIMIT ${bind(limit)} OFFSET ${bind(offset)}`,
      ),
    countUnmonitored: async () =>
      toCounts(
        healthStatuses,
        await read(
          `SELECT health AS key, ${numberOf("count(*)")} AS count FROM ${prefix}clusters WHERE health IS NOT NULL AND monitored = 0 GROUP BY health`,
          [],
        ),
      ),
    countUnmonitoredWaiting: (before) =>
      readNumber("count(*)", `${prefix}tokens WHERE waiting_since < $1 AND monitored = 0`, before),
    eventBytes: () => readNumber("sum(stranger_bytes)", `${prefix}audit`),
    async dropEvents(after, bytes): Promise<Weighed[]> {
      const later = `FROM ${prefix}audit WHERE stranger_bytes > 0 AND id > $1`;
      const oldest = await read<Weighed>(
        `SELECT ${weighed} ${later} ORDER BY id LIMIT ${batchSize}`,
        [after],
      );
      const events = firstToFill(oldest, bytes);
      await change(`DELETE ${later} AND id <= $2 RETURNING id`, [after, events.at(-1)?.id ?? ""]);
      return events;
    },
  };
}
