import type { TokenState } from "../../discovery/states.ts";

type StateCounts = Record<TokenState, number>;

const slowCount = 50;

/**
 * A count scans an index, so one that was slow is reused for a hundred times as long. Halfway
 * through that the next is begun, once for all callers, so that a busy replica's mints wait for none.
 */
export function reuseSlowCounts(countNow: () => Promise<StateCounts>): () => Promise<StateCounts> {
  let slow: { at: number; lasts: number; counts: StateCounts } | undefined;
  let recounting: Promise<StateCounts> | undefined;

  async function count(): Promise<StateCounts> {
    const start = performance.now();
    const counts = await countNow();
    const took = performance.now() - start;
    const isLarge = Object.values(counts).some((each) => each > 50_000);
    slow = isLarge && took > slowCount ? { at: start, lasts: 100 * took, counts } : undefined;
    return counts;
  }

  return async () => {
    if (!slow) return count();
    const { at, lasts, counts } = slow;
    const age = performance.now() - at;
    if (age < lasts / 2) return counts;
    recounting ??= count().finally(() => {
      recounting = undefined;
    });
    if (age >= lasts) return recounting;
    // A failure that lasts reaches the callers once this count has run out.
    recounting.catch(() => {});
    return counts;
  };
}
