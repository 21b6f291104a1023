import { expect, onTestFinished, test, vi } from "vitest";
import { openSqliteFile } from "../../src/store/sqlite/file.ts";
import { SqlitePulses } from "../../src/store/sqlite/pulses.ts";
import { emptyDatabase } from "../support/database.ts";

test("each token's pulses are saved in its own agents' time", async () => {
  const { db, close } = openSqliteFile(await emptyDatabase("sqlite"));
  vi.useFakeTimers();
  onTestFinished(() => {
    vi.useRealTimers();
    close();
  });
  const write = async (work) => work();
  const pulses = new SqlitePulses(db, write);
  for (const [name, lateAfter] of Object.entries({ quick: 1500, slow: 25_000 })) {
    const row = { fingerprint: name, at: 1, lateAfter, deadAfter: 300_000, missedAt: null };
    pulses.replace(name, { stamp: "a", until: 9, rows: [row] })();
    pulses.take(name, { fingerprint: name, at: 2, markIndex: 7, raftIndex: 0, dbSize: 0 });
  }
  const savedMarks = () =>
    ["quick", "slow"].map((name) => new SqlitePulses(db, write).of(name)[0].markIndex);
  await vi.advanceTimersByTimeAsync(1500);
  expect(savedMarks()).toEqual([7, 0]);
  await vi.advanceTimersByTimeAsync(23_500);
  expect(savedMarks()).toEqual([7, 7]);
});
