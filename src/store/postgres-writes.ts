import type { Outcome } from "../tokens/token.ts";
import { channel } from "./postgres-listener.ts";
import { toRow } from "./rows.ts";

/** A row as it was read. pg gives 64-bit numbers as strings. */
export interface Stored {
  id: string;
  version: string;
  revision: string;
  document: string;
}

const columns = "name, state, pinned, used_at, changed_at, document, revision";

function placeholders(first: number): string {
  return Array.from({ length: 7 }, (_, index) => `$${first + index}`).join(", ");
}

/**
 * One statement that stores an outcome, and returns no row if the token has changed since it was
 * read. So a write holds no lock across a round trip, and a replica that dies blocks nobody.
 */
export function writeStatement(
  name: string,
  stored: Stored | undefined,
  { token, successor }: Outcome<unknown>,
): [text: string, values: unknown[]] | undefined {
  if (token === undefined || (!token && !stored)) return undefined;
  const row = token ? [...toRow(token), token.revision] : [];
  if (!stored)
    return [
      `INSERT INTO muster_tokens (${columns}) VALUES (${placeholders(1)}) ON CONFLICT DO NOTHING RETURNING id`,
      row,
    ];
  const unchanged = "WHERE name = $1 AND id = $2 AND version = $3 RETURNING id";
  const change = token
    ? `UPDATE muster_tokens SET (${columns}, version) = (${placeholders(4)}, version + 1) ${unchanged}`
    : `DELETE FROM muster_tokens ${unchanged}`;
  const birth = successor
    ? `, born AS (INSERT INTO muster_tokens (${columns}) SELECT ${placeholders(11)} FROM changed)`
    : "";
  const wake =
    token?.revision === Number(stored.revision) ? "id" : `pg_notify('${channel}', id::text)`;
  const successorRow = successor ? [...toRow(successor), successor.revision] : [];
  return [
    `WITH changed AS (${change})${birth} SELECT ${wake} FROM changed`,
    [name, stored.id, stored.version, ...row, ...successorRow],
  ];
}
