import { isBehind, type Position } from "../etcd/position.ts";
import { type Heartbeat, type HighWaterMark, noAgents } from "./agents.ts";
import { hashKey } from "./keys.ts";
import { type Requester, withEvent } from "./lifecycle.ts";
import { limits } from "./limits.ts";
import type { Outcome, Token } from "./token.ts";

/** The marks after a heartbeat. Each secret has its own, so nobody can raise or lower another's. */
export function raiseMark(
  marks: readonly HighWaterMark[],
  { memberId, mark }: Heartbeat,
): HighWaterMark[] {
  if (!mark || memberId === undefined) return [...marks];
  const owner = hashKey(mark.secret);
  const before = marks.find((each) => each.memberId === memberId && each.owner === owner);
  const term = Math.max(mark.term, before?.term ?? 0);
  const index = Math.max(mark.index, before?.index ?? 0);
  return [...marks.filter((each) => each !== before), { memberId, owner, term, index }].slice(
    -limits.agents,
  );
}

/** A mark that a log is behind. Only the dir's own secret proves that its agent set it. */
export interface MissedMark extends Position {
  isProven: boolean;
}

/** The mark that shows a member's log to be an old copy. A dir from before its secret heeds every mark. */
export function findMissedMark(
  marks: readonly HighWaterMark[],
  memberId: string | null,
  secret: string | undefined,
  end: Position,
): MissedMark | undefined {
  const mark = marks.find(
    (each) =>
      each.memberId === memberId &&
      (secret === undefined || each.owner === hashKey(secret)) &&
      isBehind(end, each),
  );
  return mark && { term: mark.term, index: mark.index, isProven: secret !== undefined };
}

/** For a rollback that was meant: old copies may start, and the next report sets the roster. */
export function acceptRollback(token: Token, requester: Requester): Outcome<Token> {
  const { roster, ...state } = token.crew ?? noAgents;
  const crew = { ...state, marks: [], ...(roster && { roster: { ...roster, raftIndex: 0 } }) };
  const next = token.crew
    ? withEvent(
        { ...token, crew },
        requester,
        "membership",
        "a rollback was accepted: old copies of data dirs may start",
      )
    : token;
  return { result: next, token: next };
}
