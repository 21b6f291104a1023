import { expect, onTestFinished, test, vi } from "vitest";
import { reuseSlowCounts } from "../../src/store/postgres/counts.ts";

/** Counts on a database whose every count takes 100 ms, and finds one token more than the last. */
function slowDatabase(tokens) {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const database = { scans: 0, isDown: false };
  const countByState = reuseSlowCounts(async () => {
    const count = tokens + database.scans++;
    await new Promise((resolve) => setTimeout(resolve, 100));
    if (database.isDown) throw new Error("down");
    return { unused: count };
  });
  const unused = async () => (await countByState()).unused;
  const awaited = async (counting = unused()) =>
    (await Promise.all([counting, vi.advanceTimersByTimeAsync(100)]))[0];
  return Object.assign(database, { unused, awaited });
}

test("a slow count of many tokens is renewed once for all callers, who wait only if it has run out", async () => {
  const database = slowDatabase(1_000_000);
  const { unused, awaited } = database;
  await awaited();
  expect([await unused(), database.scans]).toEqual([1_000_000, 1]);
  await vi.advanceTimersByTimeAsync(5000);
  expect([await unused(), await unused(), database.scans]).toEqual([1_000_000, 1_000_000, 2]);
  await vi.advanceTimersByTimeAsync(100);
  expect(await unused()).toBe(1_000_001);
  await vi.advanceTimersByTimeAsync(10_000);
  expect(await awaited(Promise.all([unused(), unused()]))).toEqual([1_000_002, 1_000_002]);

  database.isDown = true;
  await vi.advanceTimersByTimeAsync(5000);
  expect(await unused()).toBe(1_000_002);
  await vi.advanceTimersByTimeAsync(5000);
  await expect(awaited()).rejects.toThrow("down");
});

test("a count of few tokens is never reused", async () => {
  const { awaited } = slowDatabase(10);
  expect([await awaited(), await awaited()]).toEqual([10, 11]);
});
