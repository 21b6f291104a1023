import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ServiceClock } from "../../src/service/clock.ts";
import { hour } from "../support/wrong-clock.ts";

const start = Date.UTC(2030, 0, 1);
beforeEach(() => void vi.useFakeTimers({ now: start }));
afterEach(() => void vi.useRealTimers());

/** Replicas on one database, whose clock the test can step. */
function database() {
  const db = {
    lead: 0,
    shared: null,
    readClock: async () => ({ databaseTime: Date.now() + db.lead, shared: db.shared }),
    async shareTime(shared) {
      db.shared = shared;
    },
    async startReplica() {
      const clock = new ServiceClock(db);
      await clock.synchronize();
      return clock;
    },
    async run(seconds, ...clocks) {
      for (let second = 0; second < seconds; second++) {
        vi.advanceTimersByTime(1000);
        for (const clock of clocks) await clock.synchronize();
      }
    },
  };
  return db;
}

test.for([1, -1])("the time follows a step of %d h by 3 minutes an hour, and arrives", (sign) => {
  const clock = new ServiceClock(undefined);
  vi.setSystemTime(start + sign * hour);
  expect(clock.now()).toBe(start);
  vi.advanceTimersByTime(hour);
  expect(clock.now()).toBe(start + hour + sign * 180_000);
  vi.advanceTimersByTime(20 * hour);
  expect(clock.now()).toBe(Date.now());
});

test.for([hour, -hour])(
  "a replica that starts after the database's clock has stepped by %d ms takes the others' time",
  async (lead) => {
    const db = database();
    const first = await db.startReplica();
    db.lead = lead;
    await db.run(10, first);
    const second = await db.startReplica();
    await db.run(10, first, second);
    expect(second.now()).toBe(first.now());
    expect(Math.abs(first.now() - Date.now())).toBeLessThanOrEqual(1000);
  },
);

test("one that starts in the very second of the step leaves the replicas with one time", async () => {
  const db = database();
  const first = await db.startReplica();
  db.lead = hour;
  const second = await db.startReplica();
  await db.run(2, first, second);
  expect(second.now()).toBe(first.now());
});

test("after a stop of every replica the time is the database's", async () => {
  const db = database();
  const first = await db.startReplica();
  db.lead = hour;
  await db.run(2, first);
  await db.run(5);
  expect((await db.startReplica()).now()).toBe(Date.now() + hour);
});
