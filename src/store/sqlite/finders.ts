import type { Database, Statement } from "better-sqlite3";
import { withPulses } from "../../cluster/agents/pulse.ts";
import { healthStatuses } from "../../cluster/health/status.ts";
import { type Token, type TokenState, tokenStates } from "../../discovery/token.ts";
import { type Documents, fromDocuments, listStart, toCounts } from "../rows.ts";
import type { Finders } from "../store.ts";
import { read } from "./access.ts";
import type { SqlitePulses } from "./pulses.ts";

// Up to this many tokens, scanning a state's index beats looking up every name with the prefix.
const rareState = 50_000;
const nameRange =
  "name >= max(:prefix, :after) AND name <> :after AND name < :prefix || char(1114111)";
const termRange = "term >= :from AND term < :before";

/** The queries over many tokens. They block the event loop, so each is a range of an index. */
export function prepareFinders(db: Database, pulses: SqlitePulses): Finders {
  const toToken = (row: Documents): Token => {
    const token = fromDocuments(row);
    return withPulses(token, pulses.of(token.name));
  };
  const documents = (rest: string): Statement<unknown[], Documents> =>
    db.prepare(`SELECT document, crew FROM tokens LEFT JOIN clusters USING (name) WHERE ${rest}`);
  const column = <Value>(sql: string): Statement<unknown[], Value> =>
    db.prepare<unknown[], Value>(sql).pluck();
  const counts = (sql: string): Statement<unknown[], { key: string; count: number }> =>
    db.prepare(sql);
  const pages = {
    asc: documents("state = ? AND (changed_at, name) > (?, ?) ORDER BY changed_at, name LIMIT ?"),
    desc: documents(
      "state = ? AND (changed_at, name) < (?, ?) ORDER BY changed_at DESC, name DESC LIMIT ?",
    ),
  };
  const byName = documents(
    `${nameRange} AND (:state IS NULL OR state = :state) ORDER BY name LIMIT :limit`,
  );
  const byState = documents(
    `id IN (SELECT id FROM tokens INDEXED BY tokens_by_change WHERE state = :state AND ${nameRange} ORDER BY name LIMIT :limit) ORDER BY name`,
  );
  const byTerm = db.prepare<unknown[], Documents & { term: string }>(
    `SELECT term, document, crew FROM terms CROSS JOIN tokens USING (name) LEFT JOIN clusters USING (name)
     WHERE (term, terms.name) > (?, ?) AND term < ? ORDER BY term, terms.name LIMIT ?`,
  );
  const byHealth = db.prepare<unknown[], Documents>(
    "SELECT document, crew FROM clusters CROSS JOIN tokens USING (name) WHERE health = ? AND clusters.name > ? ORDER BY clusters.name LIMIT ?",
  );
  const idle = column<string>(
    "SELECT name FROM tokens WHERE state = ? AND pinned = 0 AND used_at <= ? LIMIT ?",
  );
  const due = column<string>("SELECT name FROM clusters WHERE review_at <= ? LIMIT ?");
  const outdated = column<string>("SELECT name FROM tokens WHERE terms IS NULL LIMIT ?");
  const termCount = column<number>(`SELECT count(*) FROM terms WHERE ${termRange}`);
  const stateCounts = counts("SELECT state AS key, count FROM token_counts");
  const healthCounts = counts(
    "SELECT health AS key, count(*) AS count FROM clusters WHERE health IS NOT NULL GROUP BY health",
  );
  const healthCountsOfTerms = counts(
    `SELECT health AS key, count(*) AS count FROM terms CROSS JOIN clusters USING (name) WHERE ${termRange} GROUP BY health`,
  );
  const countByState = (): Record<TokenState, number> => toCounts(tokenStates, stateCounts.all());
  return {
    list: (state, order, after, limit) => {
      const { changedAt, name } = after ?? listStart[order];
      return read(() => pages[order].all(state, changedAt, name, limit).map(toToken));
    },
    search: (prefix, state, after, limit) =>
      read(() => {
        const statement = state && countByState()[state] <= rareState ? byState : byName;
        return statement.all({ prefix, state: state ?? null, after, limit }).map(toToken);
      }),
    findByTerm: ({ from, before }, after, limit) =>
      read(() =>
        byTerm
          .all(after?.term ?? from, after?.name ?? "", before, limit)
          .map((row) => ({ term: row.term, token: toToken(row) })),
      ),
    findByHealth: (status, after, limit) =>
      read(() => byHealth.all(status, after, limit).map(toToken)),
    findIdle: (state, usedBy, limit) => read(() => idle.all(state, usedBy, limit)),
    findDueReviews: (now, limit) =>
      read(() => {
        const stored = due.all(now, limit);
        const pulsed = stored.length < limit ? pulses.findDue(now, limit) : [];
        return [...new Set([...stored, ...pulsed])].slice(0, limit);
      }),
    findOutdated: (limit) => read(() => outdated.all(limit)),
    countTerms: (range) => read(() => termCount.get(range) ?? 0),
    countByState: () => read(countByState),
    countByHealth: (range) =>
      read(() =>
        toCounts(healthStatuses, range ? healthCountsOfTerms.all(range) : healthCounts.all()),
      ),
  };
}
