import type { Moment } from "./policy.ts";
import { Refusal } from "./refusal.ts";
import { type Entry, explainTombstone, foundersInGrace, isHidden, type Token } from "./token.ts";

/** A watch on one key, or without a key on the list of peers. */
export interface WatchQuery {
  key?: string | undefined;
  /** The first revision that the watcher has not seen. */
  from: number;
}

/** What a watcher is owed. */
export type WatchAnswer =
  | { kind: "wait" }
  | { kind: "event"; event: Entry }
  /** What the watcher has counted is no longer true, and it must read the list again. */
  | { kind: "reread" }
  | { kind: "refuse"; refusal: Refusal };

function outdated(message: string): WatchAnswer {
  return { kind: "refuse", refusal: new Refusal("watch-outdated", message) };
}

function earliest(events: readonly Entry[], { key, from }: WatchQuery): Entry | undefined {
  let first: Entry | undefined;
  for (const event of events) {
    const watched = key === undefined ? !isHidden(event.key) && !event.overflow : event.key === key;
    if (watched && event.revision >= from && event.revision < (first?.revision ?? Infinity))
      first = event;
  }
  return first;
}

function eventOrWait(event: Entry | undefined): WatchAnswer {
  return event ? { kind: "event", event } : { kind: "wait" };
}

/**
 * The next thing to tell a watcher. A waiting etcd counts every event as one more peer, so until
 * the grace period ends, a watch on the list yields nothing but the founders, once each.
 */
export function answerWatch(token: Token, query: WatchQuery, moment: Moment): WatchAnswer {
  const { key, from } = query;
  if (token.tombstone) {
    const message = explainTombstone(token.tombstone);
    return token.tombstone.state === "rotated"
      ? outdated(message)
      : { kind: "refuse", refusal: new Refusal("token-gone", message) };
  }
  if (from > 1 && from <= token.firstRevision) {
    return outdated("this token was deleted and made anew: restart etcd to register again");
  }
  if (from <= token.resetRevision) {
    return outdated(
      "this token was reset while the node was waiting: restart etcd to register again",
    );
  }
  const founders = token.founding?.entries;
  if (key === undefined) {
    if (from <= token.editRevision) return { kind: "reread" };
    const founder = earliest(founders ?? token.entries, query);
    if (founder || !founders || foundersInGrace(token, moment)) return eventOrWait(founder);
  }
  const event = earliest([...(founders ?? []), ...token.past, ...token.entries], query);
  if (from <= token.forgottenRevision && event?.revision !== from) {
    return outdated(
      `this token's history up to index ${token.forgottenRevision} has been cleared: read it again`,
    );
  }
  return eventOrWait(event);
}
