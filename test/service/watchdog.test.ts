import { expect, onTestFinished, test } from "vitest";
import { Watchdog } from "../../src/service/watchdog.ts";

/** A watchdog with so many reviews due, each of which holds the process for a millisecond. */
function watchdogWith(due) {
  const stopper = new AbortController();
  onTestFinished(() => stopper.abort());
  const tally = { reviews: 0 };
  const findDueReviews = async (_now, limit) =>
    Array(Math.min(limit, due - tally.reviews)).fill("t");
  async function apply() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    tally.reviews++;
  }
  const registry = { moment: () => ({ now: 0 }), store: { findDueReviews }, apply };
  return { watchdog: new Watchdog(registry, stopper.signal), tally };
}

test("a long pass leaves most of the time to heartbeats", async () => {
  const { watchdog, tally } = watchdogWith(100);
  const start = performance.now();
  await watchdog.reviewDue();
  expect(tally.reviews).toBe(100);
  expect(performance.now() - start).toBeGreaterThan(450);
});

test("a reader waits for a short pass, and not for a long one", async () => {
  const [short, long] = [watchdogWith(10), watchdogWith(1_000_000)];
  await Promise.all([short.watchdog.awaitReviews(), long.watchdog.awaitReviews()]);
  expect(short.tally.reviews).toBe(10);
  expect(long.tally.reviews).toBeLessThan(1000);
});
