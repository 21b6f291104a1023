import { sheetOf } from "../../cluster/agents/pulse.ts";
import type { Outcome, Token } from "../../discovery/token.ts";
import { termsOf } from "../../fleet/search.ts";
import { changesOnlyLiveness, toCrewRow, toRow } from "../rows.ts";
import { channel } from "./listener.ts";
import { awaiting } from "./pulses.ts";
import { recording } from "./records.ts";

/** A token as it was read. pg gives 64-bit numbers as strings. */
export interface Stored {
  id: string;
  version: string;
  /** Format 1 wrote it last, or may read it next, and knows only the document. */
  needsDocument: boolean;
  token: Token;
}

const crewColumns = "health, review_at, crew";
const columns = `name, state, pinned, used_at, changed_at, document, revision, terms, ${crewColumns}`;

function valuesOf(token: Token): unknown[] {
  return [...toRow(token), token.revision, termsOf(token), ...toCrewRow(token)];
}

function pulsesPart(
  name: string,
  stored: Stored | undefined,
  token: Token | null,
  values: unknown[],
): string {
  const sheet = token ? sheetOf(token) : undefined;
  if (!token || !(sheet || (stored && sheetOf(stored.token)))) return "";
  // Format 1 knows no pulses, so for its sake none is taken.
  return awaiting(name, sheet && stored?.needsDocument ? { ...sheet, until: 0 } : sheet, values);
}

/**
 * One statement that stores an outcome, and returns no row if the token has changed since it was
 * read. So a write holds no lock across a round trip, and a replica that dies blocks nobody.
 */
export function writeStatement(
  name: string,
  stored: Stored | undefined,
  { token, successor, audit = [] }: Outcome<unknown>,
): [text: string, values: unknown[]] | undefined {
  const values: unknown[] = [];
  const bind = (list: readonly unknown[]): string =>
    list.map((value) => `$${values.push(value)}`).join(", ");
  const insert = (born: Token): string =>
    `INSERT INTO muster_tokens (${columns}, derived_version) SELECT ${bind(valuesOf(born))}, 1`;
  if (token === undefined) return undefined;
  const besides = (): string => pulsesPart(name, stored, token, values) + recording(audit, values);
  if (!stored) {
    if (!token) return undefined;
    const made = `${insert(token)} ON CONFLICT DO NOTHING RETURNING id`;
    return [`WITH changed AS (${made})${besides()} SELECT id FROM changed`, values];
  }

  const unchanged = `WHERE (name, id, version) = (${bind([name, stored.id, stored.version])}) RETURNING id`;
  const update = (names: string, row: readonly unknown[]): string =>
    `UPDATE muster_tokens SET (${names}, version, derived_version) = (${bind(row)}, version + 1, version + 1) ${unchanged}`;
  const change = !token
    ? `DELETE FROM muster_tokens ${unchanged}`
    : !stored.needsDocument && changesOnlyLiveness(stored.token, token)
      ? update(crewColumns, toCrewRow(token))
      : update(columns, valuesOf(token));
  const birth = successor ? `, born AS (${insert(successor)} FROM changed)` : "";
  const wake =
    token?.revision === stored.token.revision ? "id" : `pg_notify('${channel}', id::text)`;
  return [`WITH changed AS (${change})${birth}${besides()} SELECT ${wake} FROM changed`, values];
}
