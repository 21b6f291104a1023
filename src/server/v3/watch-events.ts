import { isDeletion } from "../../discovery/entries/history.ts";
import { limits } from "../../discovery/limits.ts";
import type { Moment } from "../../discovery/policy.ts";
import type { Token } from "../../discovery/token.ts";
import { followWatch } from "../../discovery/watch.ts";
import { type KeyValue, memberKeyValue, type Selection } from "./keys.ts";

/** etcd's `Event`. */
export interface WatchEvent {
  type: 0 | 1;
  kv: KeyValue;
}

/** What a watch is owed: events, or else the reason why it can never be served again. */
export type Owed = { events: WatchEvent[]; next: number } | { ending: string };

/** Everything from a revision on. */
export function eventsOwed(
  token: Token | undefined,
  { selection, from, ownKey }: { selection: Selection; from: number; ownKey: string | undefined },
  moment: Moment,
): Owed {
  if (!token)
    return { ending: "this token was deleted: make a token at /new and restart etcd with it" };
  if (from > token.revision + 1)
    return {
      ending: "this token was restored from a backup: restart etcd to register again",
    };
  const key = selection.part === "member" ? selection.memberKey : undefined;
  const events: WatchEvent[] = [];
  const answerFrom = followWatch(token, key, moment);
  const isDisplaced =
    ownKey !== undefined && !token.founding && !token.entries.some((entry) => entry.key === ownKey);
  for (let next = from; ; ) {
    const answer = answerFrom(next);
    if (answer.kind === "refuse") return { ending: answer.refusal.message };
    if (isDisplaced) {
      return {
        ending:
          "this node's entry was deleted or changed, or the token was reset: restart etcd to register again",
      };
    }
    if (answer.kind === "wait") return { events, next };
    if (answer.kind === "reread")
      return {
        ending:
          "an entry of this token was deleted or changed while the node was waiting: restart etcd to read the list again",
      };
    events.push({
      type: isDeletion(answer.event) ? 1 : 0,
      kv: memberKeyValue(selection.token, answer.event),
    });
    next = answer.event.revision + 1;
  }
}

/**
 * A waiting etcd never lists again, and reopens a cancelled watch in a busy loop. So it is given
 * enough "peers" to finish, none with a valid URL: it logs their text and exits.
 */
export function exitEvents(
  token: Token | undefined,
  selection: Selection,
  from: number,
  reason: string,
): WatchEvent[] {
  // If the size has changed since, the node may be waiting for any number.
  const count =
    token && token.sizeRevision < from && from <= token.revision + 1 ? token.size : limits.maxSize;
  // An old revision, so that a client which reconnects cannot get past what ended its watch.
  const revision = Math.max(1, from - 1);
  return Array.from({ length: count }, (_, index) => ({
    type: 0,
    kv: memberKeyValue(selection.token, {
      key: `restart-${index + 1}`,
      value: `muster=${reason}`,
      createdRevision: revision,
      revision,
    }),
  }));
}
