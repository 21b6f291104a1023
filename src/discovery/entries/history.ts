import { limits } from "../limits.ts";
import { type Entry, isHidden, type Token } from "../token.ts";

/** The answer to a write or a deletion. */
export interface Written {
  entry: Entry;
  previous?: Entry | undefined;
  revision: number;
}

/** Whether an event took its key away. */
export function isDeletion(event: Entry): boolean {
  return event.action === "delete" || event.action === "compareAndDelete";
}

/** The token without its oldest versions. A watch from before them is told to read again. */
export function forgetPast(token: Token, count: number): Token {
  if (count <= 0) return token;
  const forgotten = token.past.slice(0, count).map(({ revision }) => revision);
  return {
    ...token,
    forgottenRevision: Math.max(token.forgottenRevision, ...forgotten),
    past: token.past.slice(count),
  };
}

/** The token after one write or deletion, which carries the next revision. */
export function applyEvent(token: Token, event: Entry): Token {
  const previous = token.entries.find((entry) => entry.key === event.key);
  const others = token.entries.filter((entry) => entry !== previous);
  const past = [
    ...token.past,
    ...(previous ? [previous] : []),
    ...(isDeletion(event) ? [event] : []),
  ];
  const misleadsWaiters = previous !== undefined && !token.founding && !isHidden(event.key);
  const next: Token = {
    ...token,
    revision: event.revision,
    usedAt: event.at,
    editRevision: misleadsWaiters ? event.revision : token.editRevision,
    entries: isDeletion(event)
      ? others
      : [...others, event].sort((a, b) => a.createdRevision - b.createdRevision),
    past,
  };
  return forgetPast(next, past.length - limits.pastEntries);
}

/** The version of the key that an event replaced. */
export function versionBefore(token: Token, event: Entry): Entry | undefined {
  const before = token.past.findLast(
    (old) => old.key === event.key && old.revision < event.revision,
  );
  return before && !isDeletion(before) ? before : undefined;
}

// Far more than a token's revision can have grown since any backup. The clock keeps two restores apart.
const restoreLeap = 1_000_000;

/** A token from a backup. Its waiting nodes may have counted peers that it has forgotten, so they must all read it again. */
export function afterRestore(token: Token, now: number): Token {
  if (token.tombstone) return token;
  const revision = Math.max(token.revision + restoreLeap, now);
  return { ...token, revision, editRevision: revision };
}
