import { isUseStale } from "./expiry.ts";
import type { Moment } from "./policy.ts";
import { record } from "./timeline.ts";
import type { Token } from "./token.ts";

// The last founders read the full list right after they register.
const foundersReadWithin = 10_000;
const quietPeriod = 10 * 60_000;
const readersPerQuietPeriod = 16;

function isNewReadWhileFull(token: Token, source: string, now: number): boolean {
  const { founding } = token;
  if (!founding || token.tombstone) return false;
  const justFilled = now - founding.at < foundersReadWithin;
  if (justFilled && founding.entries.some((entry) => entry.source === source)) return false;
  const since = Math.max(founding.at, now - quietPeriod);
  const recent = token.timeline.filter(({ kind, at }) => kind === "read-while-full" && at >= since);
  return recent.length < readersPerQuietPeriod && !recent.some((event) => event.source === source);
}

/**
 * The token after a read, or nothing in the usual case that the read is not worth a write.
 * `etcdSource` is given when etcd itself reads the list.
 */
export function noteRead(token: Token, moment: Moment, etcdSource?: string): Token | undefined {
  const { now } = moment;
  if (etcdSource === undefined || !isNewReadWhileFull(token, etcdSource, now)) {
    return isUseStale(token, moment) ? { ...token, usedAt: now } : undefined;
  }
  const timeline = record(token.timeline, {
    at: now,
    kind: "read-while-full",
    source: etcdSource,
    message:
      "an etcd with no data dir read the full token. Unless it is a founder that was still booting, it exits or becomes a proxy",
  });
  return { ...token, usedAt: now, timeline };
}
