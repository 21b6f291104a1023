import { Refusal } from "../tokens/refusal.ts";
import type { ListPosition } from "../tokens/store.ts";
import { stateOf, type Token, type TokenState, tokenStates } from "../tokens/token.ts";

/** The values of `name, state, pinned, used_at, changed_at, document`. */
export type Row = [string, TokenState, 0 | 1, number, number, string];

/** The position before the first page of a list. */
export const listStart: Record<"asc" | "desc", ListPosition> = {
  asc: { changedAt: -1, name: "" },
  desc: { changedAt: Number.MAX_SAFE_INTEGER, name: "" },
};

/** A token as both databases store it. */
export function toRow(token: Token): Row {
  const { name, pinned, usedAt, changedAt } = token;
  return [name, stateOf(token), pinned ? 1 : 0, usedAt, changedAt, JSON.stringify(token)];
}

/** The token in a row's document. */
export function fromDocument(document: string): Token {
  return JSON.parse(document) as Token;
}

/** Counts for every state, from rows for some. */
export function toCounts(
  rows: readonly { state: string; count: number }[],
): Record<TokenState, number> {
  const counts = tokenStates.map((state) => [
    state,
    rows.find((row) => row.state === state)?.count ?? 0,
  ]);
  return Object.fromEntries(counts) as Record<TokenState, number>;
}

/** What clients are told when the database fails. The cause is for the log only. */
export function storeFailure(cause: unknown): Refusal {
  const full = cause instanceof Error && /full|no space/i.test(cause.message);
  const why = full ? "the service's disk is full" : "the service cannot use its database";
  return new Refusal("unavailable", `${why}: try again later`, { cause });
}
