import { isNearQuota } from "../../cluster/agents/agent.ts";
import { usualHistory } from "../../cluster/agents/history.ts";
import { type Facts, governingView } from "../facts.ts";

// How much history a cluster keeps. etcd itself compacts by age; the agent does only for room.

const mebibyte = 1024 ** 2;
/** In bytes a millisecond: twice what etcd is likely to take. */
const fastestGrowth = 0.2 * mebibyte;

/** The flags that have etcd compact by age. An older cluster's applications may count on all its history. */
export function historyFlags(facts: Facts): string[] {
  const { node, record, clusterId } = facts;
  const isLimited = record?.limitsHistory || governingView(facts, clusterId)?.limitsHistory;
  const time = node.keepHistory ?? (isLimited ? usualHistory : undefined);
  return time === undefined || node.compactsItself ? [] : [`--auto-compaction-retention=${time}ms`];
}

/** A member's db at one moment of the monotonic clock. */
export interface Usage {
  at: number;
  revision: number;
  dbSize: number;
  /** Live keys and history. The rest is free pages, which etcd uses again. */
  inUse: number;
  /** 0 if there is none. */
  quota: number;
}

/** How a db has grown since the agent last compacted. */
export interface Growth {
  /** Rising in both revision and size. */
  steps: readonly Usage[];
  last?: Usage;
  /** The least that was in use since. Unknown before the first compaction. */
  floor?: number;
}

/** The use from which history gives way. A small quota needs a larger share to react in. */
export function historyLimit(quota: number): number {
  return quota - Math.min(Math.max(64 * mebibyte, 0.3 * quota), 0.5 * quota);
}

/** How long no writer could fill the db in. With the usual quota that is several seconds. */
export function safePause({ inUse, quota }: Usage): number {
  return quota > 0 ? Math.max((quota - inUse) / fastestGrowth, 50) : Infinity;
}

/** The growth with one more look. Steps that are close together count as one, which bounds their number. */
export function growthAfter({ steps, floor }: Growth, usage: Usage): Growth {
  const lower = steps.filter(({ inUse }) => inUse <= usage.inUse);
  const isClose = usage.inUse - (lower.at(-1)?.inUse ?? -Infinity) < usage.quota / 256;
  return {
    steps: usage.quota === 0 || isClose ? lower : [...lower, usage],
    last: usage,
    ...(floor !== undefined && { floor: Math.min(floor, usage.inUse) }),
  };
}

/** Whether history must give way now, lest the db reach its quota. */
export function isPressed({ last, floor }: Growth, usage: Usage): boolean {
  const { inUse, quota, at } = usage;
  if (quota === 0) return false;
  if (floor === undefined && isNearQuota({ dbSize: inUse, dbQuota: quota })) return true;
  if (!last || inUse <= last.inUse) return false;
  // Where live keys fill most of it, compacting at every look would gain nothing.
  const limit = Math.max(historyLimit(quota), (3 * (floor ?? 0) + quota) / 4);
  const elapsed = Math.max(at - last.at, 1);
  const ahead = ((inUse - last.inUse) / elapsed) * (2 * elapsed + 1000);
  return inUse >= limit || (inUse >= quota / 4 && inUse + ahead >= quota);
}

/** The revision to compact to. It keeps the newer half of the growth, by bytes: revisions differ too much in size. */
export function halfwayRevision({ steps }: Growth, usage: Usage): number {
  const middle = ((steps[0] ?? usage).inUse + usage.inUse) / 2;
  return (steps.findLast(({ inUse }) => inUse <= middle) ?? usage).revision;
}
