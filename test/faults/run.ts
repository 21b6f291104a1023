import { setTimeout as sleep } from "node:timers/promises";
import { check, timeOwed } from "./checker.ts";
import { deploy } from "./deployment.ts";
import { createHistory } from "./history.ts";
import { createNetwork } from "./network.ts";
import { createOperator } from "./operator.ts";
import { randomFrom } from "./random.ts";
import { runTrial } from "./trial.ts";

const fleetsAtOnce = 24;
const longestCalm = 200;
const suspectAfter = 250;

const inParallel = (work) => Promise.all(Array.from({ length: fleetsAtOnce }, work));

/** Reads every token back from the database. */
async function audit(world) {
  const random = randomFrom(world.seed, "audit");
  const unread = world.history.tokens.values();
  await inParallel(async () => {
    for (const token of unread) {
      const operator = createOperator(world, token.trial, random, AbortSignal.timeout(60_000));
      token.stored = await operator.show(token);
    }
  });
}

function summarise({ tokens, outages }) {
  const owed = tokens.flatMap((token) =>
    token.watches.map((watch) => timeOwed(token, watch, outages)),
  );
  const writes = tokens.flatMap((token) => token.writes);
  return {
    tokens: tokens.length,
    "node boots": tokens.flatMap((token) => token.boots).length,
    "acknowledged writes": writes.filter(({ outcome }) => outcome === "acknowledged").length,
    "writes with a lost answer": writes.filter(({ outcome }) => outcome === "unknown").length,
    watches: owed.length,
    "slowest wake-up in ms": Math.ceil(owed.reduce((most, time) => Math.max(most, time), 0)),
  };
}

/** Bootstraps fleets under faults, and judges the history. The default bound is twice the slow poll. */
export async function runFaults({ database, seed, bootstraps, program, wakeWithin = 10_000 }) {
  const history = createHistory();
  const { replicas, faults, crashEverything } = await deploy(database, history, program);
  const counts = { bootstraps: 0 };
  const count = (what) => {
    counts[what] = (counts[what] ?? 0) + 1;
  };
  const world = { seed, history, count, send: createNetwork(replicas, count) };
  const kinds = Object.keys(faults);
  let trials = 0;
  let hasFailed = false;
  const isOver = () =>
    hasFailed ||
    counts["fleets that gave up"] > bootstraps ||
    (counts.bootstraps >= bootstraps && kinds.every((kind) => counts[kind]));

  async function bootFleets() {
    while (!isOver())
      count((await runTrial(world, trials++)) ? "bootstraps" : "fleets that gave up");
  }

  async function injectFaults() {
    const random = randomFrom(seed, "faults");
    const calm = Math.min(longestCalm, bootstraps / kinds.length);
    for (let turn = 0; ; turn++) {
      const due = trials + random.below(calm);
      // A fault ends or wakes watches, so it must not rescue one that may be asleep.
      while (!isOver() && (trials < due || history.watchesOwedFor(suspectAfter).length > 0))
        await sleep(20);
      if (isOver()) return;
      const kind = kinds[turn] ?? random.pick(kinds);
      await faults[kind](random);
      count(kind);
    }
  }

  const watchdog = setInterval(() => {
    for (const { abort } of history.watchesOwedFor(wakeWithin)) {
      hasFailed = true;
      abort();
    }
  }, 250);
  const injecting = injectFaults();
  try {
    await Promise.all([injecting, inParallel(bootFleets)]);
  } finally {
    hasFailed = true;
    clearInterval(watchdog);
    // A fault under way would start a process after the test has cleaned up.
    await Promise.allSettled([injecting]);
  }
  await crashEverything();
  await audit({ ...world, send: createNetwork(replicas, () => {}) });
  return { violations: check(history, wakeWithin), counts: { ...counts, ...summarise(history) } };
}
