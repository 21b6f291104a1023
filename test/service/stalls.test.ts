import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { mergeStalls, silentSince } from "../../src/discovery/stalls.ts";
import { Listening } from "../../src/service/listening.ts";
import { Watchers } from "../../src/service/watchers.ts";
import { mixDue } from "../../src/store/finders.ts";
import { Turns } from "../../src/store/turns.ts";
import { listOf } from "../support/heavy-tokens.ts";

test("however many stalls there are, a silence never counts for more than was heard, and hardly for less", () => {
  const period = 5000;
  let stalls = [];
  let now = 0;
  for (; now < 3000 * period; now += period)
    stalls = mergeStalls([...stalls, [now + 1000, now + period]], now + period);
  expect(stalls.length).toBeLessThanOrEqual(64);
  for (const periods of [1, 3, 30, 300, 2999]) {
    const heard = now - silentSince(now - periods * period, { now, stalls });
    expect(heard).toBeLessThanOrEqual(periods * 1000);
    expect(heard).toBeGreaterThanOrEqual(periods * 700);
  }
});

/** Replicas on one made-up database and clock. */
async function listeners(count) {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => vi.useRealTimers());
  let [now, shared] = [0, []];
  const replicas = {
    confirmListening: async () => 0,
    shareStalls: async (change) => (shared = change(shared)),
  };
  const all = listOf(count, () => new Listening(count > 1 ? replicas : undefined, () => now));
  for (const each of all) {
    await each.confirm();
    each.watch(new AbortController().signal);
  }
  return {
    all,
    replicas,
    freeze: (time) => (now += time),
    async run(time, confirming = all) {
      for (let passed = 100; passed <= time; passed += 100) {
        now += 100;
        vi.advanceTimersByTime(100);
        if (passed % 1000 === 0) for (const each of confirming) await each.confirm();
      }
    },
    heard: () =>
      all.map(
        (each) =>
          now - silentSince(0, { now, listeningSince: each.since(now), stalls: each.stalls(now) }),
      ),
  };
}

test.each([1, 2])("a stall counts from the first request after it (%i replicas)", async (count) => {
  const { run, freeze, heard } = await listeners(count);
  for (const round of [1, 2, 3]) {
    await run(1000);
    freeze(4000);
    // The ticks' own slack is all that is added.
    expect(heard()).toEqual(Array(count).fill(round * 1100 + 100));
  }
});

test("a replica that the database does not answer hears nothing, and the others learn of it", async () => {
  const { all, run, heard } = await listeners(2);
  await run(1000);
  await run(5000, [all[0]]);
  expect(heard()).toEqual([6000, 1000]);
  await run(2000);
  expect(heard()).toEqual([2000, 2000]);
});

test("a replica that starts as the database comes back learns of the outage", async () => {
  const { all, replicas, run } = await listeners(2);
  await run(60_000, []);
  const starter = new Listening({ ...replicas }, () => 60_000);
  // It finds the other's confirmation fresh, so no silence starts again.
  replicas.confirmListening = () => starter.confirm().then(() => 0);
  await all[0].confirm();
  expect(starter.stalls(60_000)).toEqual([[0, 60_000]]);
});

test("a crowd of watchers is woken in slices, and each ends with the newest token", async () => {
  const watchers = new Watchers(1000);
  const seen = listOf(100, () => 0);
  for (const place of seen.keys())
    watchers.add("t", {
      onChange({ revision }) {
        seen[place] = revision;
        for (const end = performance.now() + 1; performance.now() < end; );
      },
    });
  watchers.notify("t", { revision: 1 });
  expect(seen.filter(Boolean).length).toBeLessThan(10);
  await nextTurn();
  watchers.notify("t", { revision: 2 });
  await expect.poll(() => seen).toEqual(Array(100).fill(2));
});

test("a long line of reads neither holds up another token's, nor has it refused", async () => {
  const turns = new Turns();
  const order = [];
  const read = (name) => turns.read(name, 1, async () => order.push(name));
  const flood = Promise.allSettled(listOf(1100, () => read("flood")));
  await read("other");
  expect(order.indexOf("other")).toBeLessThan(4);
  expect((await flood).filter(({ reason }) => reason?.code === "unavailable")).toHaveLength(76);
});

test("clusters that are always due keep no other from its review", async () => {
  const due = await mixDue(listOf(25, String), 25, () => ["bystander"]);
  expect([due.length, due.includes("bystander")]).toEqual([25, true]);
});
