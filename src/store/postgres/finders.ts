import { healthStatuses } from "../../cluster/health/status.ts";
import { type Token, type TokenState, tokenStates } from "../../discovery/token.ts";
import { type Documents, fromDocuments, listStart, toCounts } from "../rows.ts";
import type { Finders } from "../store.ts";
import type { Read } from "./access.ts";
import { duePulses, pulsesOf } from "./pulses.ts";

/** What a token is read from. After a write by a replica of format 1, the document is the newer. */
export const documentColumns = `document, CASE WHEN derived_version = version THEN crew END AS crew,
   CASE WHEN crew IS NOT NULL THEN ${pulsesOf("muster_tokens.name")} END AS pulses`;

type Count = { key: string; count: number };
type StateCounts = Record<TokenState, number>;
const slowCount = 50;

/** The queries over many tokens. */
export function postgresFinders(read: Read): Finders {
  /** The last count, if it was slow. */
  let slow: { at: number; lasts: number; counts: StateCounts } | undefined;
  let recounting: Promise<StateCounts> | undefined;

  const readTokens = async (condition: string, ...values: unknown[]): Promise<Token[]> =>
    (
      await read<Documents>(
        `SELECT ${documentColumns} FROM muster_tokens WHERE ${condition}`,
        ...values,
      )
    ).map(fromDocuments);
  const readNames = async (condition: string, ...values: unknown[]): Promise<string[]> =>
    (
      await read<{ name: string }>(`SELECT name FROM muster_tokens WHERE ${condition}`, ...values)
    ).map(({ name }) => name);

  async function count(): Promise<StateCounts> {
    const start = performance.now();
    const counts = toCounts(
      tokenStates,
      await read<Count>(
        "SELECT state AS key, count(*)::integer AS count FROM muster_tokens GROUP BY state",
      ),
    );
    const took = performance.now() - start;
    const isLarge = Object.values(counts).some((each) => each > 50_000);
    slow = isLarge && took > slowCount ? { at: start, lasts: 100 * took, counts } : undefined;
    return counts;
  }

  /**
   * A count scans an index, so one that was slow is reused for a hundred times as long. Halfway
   * through that the next is begun, once for all callers, so that a busy replica's mints wait for none.
   */
  async function countByState(): Promise<StateCounts> {
    if (!slow) return count();
    const { at, lasts, counts } = slow;
    const age = performance.now() - at;
    if (age < lasts / 2) return counts;
    recounting ??= count().finally(() => {
      recounting = undefined;
    });
    if (age >= lasts) return recounting;
    // A failure that lasts reaches the callers once this count has run out.
    recounting.catch(() => {});
    return counts;
  }

  return {
    countByState,
    findIdle: (state, usedBy, limit) =>
      readNames(
        "state = $1 AND pinned = 0 AND used_at <= $2 ORDER BY used_at LIMIT $3",
        state,
        usedBy,
        limit,
      ),
    findDueReviews: async (now, limit) => {
      const rows = await read<{ name: string }>(
        `(SELECT name FROM muster_tokens WHERE review_at <= $1 ORDER BY review_at LIMIT $2) UNION ${duePulses} LIMIT $2`,
        ...[now, limit],
      );
      return rows.map(({ name }) => name);
    },
    findOutdated: (limit) => readNames("derived_version <> version ORDER BY id LIMIT $1", limit),
    findByHealth: (status, after, limit) =>
      readTokens("health = $1 AND name > $2 ORDER BY name LIMIT $3", status, after, limit),
    list: (state, order, after, limit) => {
      const { changedAt, name } = after ?? listStart[order];
      return readTokens(
        `state = $1 AND (changed_at, name) ${order === "asc" ? ">" : "<"} ($2, $3) ORDER BY changed_at ${order}, name ${order} LIMIT $4`,
        ...[state, changedAt, name, limit],
      );
    },
    search: (prefix, state, after, limit) =>
      readTokens(
        "name >= $1 AND name < $2 AND name > $3 AND ($4::text IS NULL OR state = $4) ORDER BY name LIMIT $5",
        ...[prefix, `${prefix}\u{10FFFF}`, after, state ?? null, limit],
      ),
    findByTerm: async ({ from, before }, after, limit) => {
      const rows = await read<Documents & { term: string }>(
        `SELECT term, ${documentColumns} FROM (
           SELECT * FROM muster_terms WHERE (term, name) > ($1, $2) AND term < $3 ORDER BY term, name LIMIT $4
         ) AS hits JOIN muster_tokens USING (name) ORDER BY term, name`,
        ...[after?.term ?? from, after?.name ?? "", before, limit],
      );
      return rows.map((row) => ({ term: row.term, token: fromDocuments(row) }));
    },
    countTerms: async ({ from, before }) =>
      (
        await read<Count>(
          "SELECT count(*)::integer AS count FROM muster_terms WHERE term >= $1 AND term < $2",
          from,
          before,
        )
      )[0]?.count ?? 0,
    countByHealth: async (range) => {
      const within = range
        ? "AND name IN (SELECT name FROM muster_terms WHERE term >= $1 AND term < $2)"
        : "";
      const rows = await read<Count>(
        `SELECT health AS key, count(*)::integer AS count FROM muster_tokens WHERE health IS NOT NULL ${within} GROUP BY health`,
        ...(range ? [range.from, range.before] : []),
      );
      return toCounts(healthStatuses, rows);
    },
  };
}
