/** A place in the raft log. */
export interface Position {
  term: number;
  index: number;
}

/** Whether a log that ends at one position lacks what its member had at another. */
export function isBehind(end: Position, mark: Position): boolean {
  return end.index < mark.index || end.term < mark.term;
}

/** Where a WAL ends. */
export function endOf({
  term,
  lastTerm,
  lastIndex,
}: {
  term: number;
  lastTerm: number;
  lastIndex: number;
}): Position {
  return { term: Math.max(term, lastTerm), index: lastIndex };
}
