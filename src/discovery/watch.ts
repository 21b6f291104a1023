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

type Upcoming = (from: number) => Entry | undefined;

/** Finds the first watched event from a revision on. The revisions that it is asked for must not fall. */
function upcoming(events: readonly Entry[], key: string | undefined): Upcoming {
  const watched = events
    .filter((event) =>
      key === undefined ? !isHidden(event.key) && !event.overflow : event.key === key,
    )
    .sort((a, b) => a.revision - b.revision);
  let place = 0;
  return (from) => {
    while ((watched[place]?.revision ?? from) < from) place++;
    return watched[place];
  };
}

/** The next thing to tell a watcher. */
export function answerWatch(token: Token, { key, from }: WatchQuery, moment: Moment): WatchAnswer {
  return followWatch(token, key, moment)(from);
}

function eventOrWait(event: Entry | undefined): WatchAnswer {
  return event ? { kind: "event", event } : { kind: "wait" };
}

/**
 * Answers a watcher from one revision after another. A waiting etcd counts every event as one more peer, so until
 * the grace period ends, a watch on the list yields nothing but the founders, once each.
 */
export function followWatch(
  token: Token,
  key: string | undefined,
  moment: Moment,
): (from: number) => WatchAnswer {
  const founders = token.founding?.entries;
  let nextFounder: Upcoming | undefined;
  let nextEvent: Upcoming | undefined;
  return (from) => {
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
    if (key === undefined) {
      if (from <= token.editRevision) return { kind: "reread" };
      nextFounder ??= upcoming(founders ?? token.entries, key);
      const founder = nextFounder(from);
      if (founder || !founders || foundersInGrace(token, moment)) return eventOrWait(founder);
    }
    nextEvent ??= upcoming([...(founders ?? []), ...token.past, ...token.entries], key);
    const event = nextEvent(from);
    if (from <= token.forgottenRevision && event?.revision !== from) {
      return outdated(
        `this token's history up to index ${token.forgottenRevision} has been cleared: read it again`,
      );
    }
    return eventOrWait(event);
  };
}
