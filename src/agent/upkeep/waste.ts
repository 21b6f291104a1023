import { isNearQuota } from "../../cluster/agents/agent.ts";
import { isAllButFull } from "../../etcd/alarms.ts";
import type { Status } from "../../etcd/live/client.ts";
import type { Usage } from "./history.ts";

type Sizes = Pick<Usage, "dbSize" | "inUse" | "quota">;

const worthwhileBytes = 100 * 1024 ** 2;

/** A member's sizes. Before 3.6 etcd tells no quota, and it is taken for this node's own. */
export function sizesIn({ dbSize, dbInUse = dbSize, dbQuota }: Status, ownQuota: number): Sizes {
  return { dbSize, inUse: dbInUse, quota: dbQuota || ownQuota };
}

/** Whether a db's file is close to its quota, whatever is in it. */
export function isCrowded({ dbSize, quota }: Sizes): boolean {
  return isNearQuota({ dbSize, dbQuota: quota });
}

/** Whether defragmenting helps to end a NOSPACE alarm. Before 3.5, etcd counts what a compaction has freed only after the next write. */
export function makesRoom(sizes: Sizes, mayHideWaste: boolean): boolean {
  const { dbSize, inUse, quota } = sizes;
  return (
    (isCrowded(sizes) && dbSize - inUse >= quota / 50) ||
    (mayHideWaste && isAllButFull(dbSize, quota))
  );
}

/** Whether defragmenting frees enough to be worth the member's pause. */
export function isWasteful(sizes: Sizes): boolean {
  const { dbSize, inUse, quota } = sizes;
  const waste = dbSize - inUse;
  if (isCrowded(sizes)) return waste >= quota / 10;
  return waste >= 0.45 * dbSize && waste >= Math.min(worthwhileBytes, quota / 8 || Infinity);
}
