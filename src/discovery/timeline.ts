import { limits } from "./limits.ts";
import type { RefusalCode } from "./refusal.ts";

/** What a timeline can record. */
export const timelineKinds = [
  "created",
  "registered",
  "repeated",
  "overflow",
  "refused",
  "warning",
  "edited",
  "removed",
  "completed",
  "absent",
  "read-while-full",
  "reset",
  "rotated",
  "resized",
  "pinned",
  "unpinned",
  "expired",
  "membership",
  "adopted",
  "recovery",
  "recovered",
  "upkeep",
  "quorum",
  "silence",
] as const;

/** One thing that happened to a token. */
export interface TimelineEvent {
  at: number;
  kind: (typeof timelineKinds)[number];
  message: string;
  /** The client's address. */
  source?: string;
  /** The name of the node that it concerns. */
  node?: string;
  /** The key that the node used, which for etcd is its member id. */
  key?: string;
  code?: RefusalCode;
  /** The peer URLs of a refused node. */
  peerUrls?: string[];
  /** The key of the entry that stood in a refused node's way. */
  entryKey?: string;
  /** A member has died, or the cluster has lost its quorum or fallen silent; or that is over. */
  outage?: "began" | "ended";
  /** How often it happened, if more than once; `at` is then the last time. */
  count?: number;
}

// These can come in numbers, as from a node in a restart loop; they must not push out the rest.
const noisyKinds: ReadonlySet<TimelineEvent["kind"]> = new Set([
  "repeated",
  "refused",
  "warning",
  "absent",
  "read-while-full",
  "upkeep",
]);

/** What goes from a full timeline: the oldest of a sort that crowds it, such as a flapping cluster's outages, or else the oldest. */
function findDispensable(timeline: readonly TimelineEvent[]): TimelineEvent | undefined {
  const noisy = timeline.filter(({ kind }) => noisyKinds.has(kind));
  const outages = timeline.filter(({ outage }) => outage);
  const most = outages.length > noisy.length ? outages : noisy;
  return (most.length > limits.timelineEvents / 4 ? most : timeline)[0];
}

/** The timeline with one more event, within its bound. */
export function record(timeline: readonly TimelineEvent[], event: TimelineEvent): TimelineEvent[] {
  const twin = noisyKinds.has(event.kind)
    ? timeline.find(
        (other) =>
          other.kind === event.kind &&
          other.source === event.source &&
          other.key === event.key &&
          other.message === event.message,
      )
    : undefined;
  const kept = timeline.filter((other) => other !== twin);
  const dropped = kept.length >= limits.timelineEvents && findDispensable(kept);
  if (dropped) kept.splice(kept.indexOf(dropped), 1);
  return [...kept, twin ? { ...event, count: (twin.count ?? 1) + 1 } : event];
}
