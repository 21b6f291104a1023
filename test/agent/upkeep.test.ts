import fc from "fast-check";
import { expect, test } from "vitest";
import { isDead } from "../../src/agent/decide/dead.ts";
import { decideOnUpkeep } from "../../src/agent/upkeep/decide.ts";
import {
  growthAfter,
  halfwayRevision,
  historyFlags,
  isPressed,
  safePause,
} from "../../src/agent/upkeep/history.ts";
import { isWasteful } from "../../src/agent/upkeep/waste.ts";
import { mayDefragmentLive } from "../../src/etcd/version-rules.ts";
import { agentRecord, liveCluster, member, tokenView } from "../support/made-up.ts";

const MiB = 1024 ** 2;
const quota = 2048 * MiB;

/** A db in which each revision overwrites one key, under an agent that looks as often as it would. */
function simulate({ quota, live, sizeOf, bytesPerMs, total }) {
  const history = [];
  let [growth, at, revision, used, written, owed] = [{ steps: [] }, 0, 1, live, 0, 0];
  const seen = { peak: 0, compactions: 0, leastKept: Infinity };
  while (written < total) {
    const usage = { at, revision, dbSize: used, inUse: used, quota };
    const wasPressed = isPressed(growth, usage);
    growth = growthAfter(growth, usage);
    if (wasPressed) {
      const gone = history.splice(0, history.length - (revision - halfwayRevision(growth, usage)));
      used -= gone.reduce((sum, size) => sum + size, 0);
      growth = { steps: [usage], last: usage, floor: usage.inUse };
      seen.compactions++;
      seen.leastKept = Math.min(seen.leastKept, used - live);
    }
    const pause = Math.min(safePause(usage), 10_000);
    at += pause;
    for (owed += pause * bytesPerMs; owed > 0; revision++) {
      const size = sizeOf(written);
      history.push(size);
      [used, written, owed] = [used + size, written + size, owed - size];
    }
    seen.peak = Math.max(seen.peak, used);
  }
  return seen;
}

test("no steady writer reaches the quota, whatever the live keys take", () => {
  const writers = fc.record({
    quota: fc.constantFrom(16 * MiB, 128 * MiB, quota),
    share: fc.double({ min: 0, max: 0.6, noNaN: true }),
    bytesPerMs: fc.integer({ min: 2000, max: 30_000 }),
  });
  fc.assert(
    fc.property(writers, ({ quota, share, bytesPerMs }) => {
      const writer = { sizeOf: () => quota / 400, bytesPerMs, total: 10 * quota };
      expect(simulate({ quota, live: share * quota, ...writer }).peak).toBeLessThan(0.95 * quota);
    }),
  );
});

test("a few large revisions after many small ones are compacted in time, and some history stays", () => {
  const sizeOf = (written) => (written < 100 * MiB ? 1000 : MiB);
  const seen = simulate({ quota, live: 0, sizeOf, bytesPerMs: 1000, total: 5 * quota });
  expect(seen.peak).toBeLessThan(0.72 * quota);
  expect(seen.leastKept).toBeGreaterThan(0.15 * quota);
});

test("history that is far from the quota stays, also through a burst", () => {
  const writer = { sizeOf: () => MiB, bytesPerMs: 20_000, total: 0.6 * quota };
  expect(simulate({ quota, live: 0, ...writer }).compactions).toBe(0);
});

test.for([
  [0.75, false],
  [0.85, true],
])("a db that is found at %d of its quota, and does not grow, is compacted: %s", ([share, is]) => {
  const usage = { at: 0, revision: 9, dbSize: share * quota, inUse: share * quota, quota };
  expect(isPressed(growthAfter({ steps: [] }, usage), { ...usage, at: 1000 })).toBe(is);
  expect(isPressed({ steps: [] }, { ...usage, quota: 0 })).toBe(false);
});

test.for([
  [400, 100, 2048, true],
  [400, 300, 2048, false],
  [90, 1, 2048, false],
  [8, 1, 16, true],
  [1700, 1400, 2048, true],
  [1700, 1600, 2048, false],
  [400, 100, 0, true],
  [50, 1, 0, false],
])("a db of %d MiB with %d in use, under a quota of %d, is wasteful: %s", (row) => {
  const [dbSize, inUse, quota] = row.map((size) => size * MiB);
  expect(isWasteful({ dbSize, inUse, quota })).toBe(row[3]);
});

test.for([
  ["3.4.37", 3, false],
  ["3.4.38", 3, true],
  ["3.5.22", 5, false],
  ["3.5.23", 3, true],
  ["3.6.4", 3, false],
  ["3.6.5", 3, true],
  ["3.7.0", 3, true],
  ["3.4.23", 2, true],
  ["3.5.5", 1, false],
  ["3.6.0-rc.1", 3, false],
])("etcd %s with %d voters may be defragmented while it runs: %s", ([version, voters, may]) => {
  expect(mayDefragmentLive(version, voters)).toBe(may);
});

test("only a new cluster compacts by age unasked, and etcd's own flags win", () => {
  const flagsOf = ({ node, ...more }) =>
    historyFlags({ node: { ...node }, record: null, view: null, clusterId: "c1", ...more });
  const [usual, view] = [["--auto-compaction-retention=36000000ms"], { limitsHistory: true }];
  expect(flagsOf({ view: tokenView() })).toEqual([]);
  expect(flagsOf({ view: tokenView(view) })).toEqual(usual);
  expect(flagsOf({ record: agentRecord("member", view) })).toEqual(usual);
  expect(flagsOf({ view: tokenView({ ...view, clusterId: "another" }) })).toEqual([]);
  expect(flagsOf({ node: { keepHistory: 5000 } })).toEqual(["--auto-compaction-retention=5000ms"]);
  expect(flagsOf({ view: tokenView(view), node: { compactsItself: true } })).toEqual([]);
});

const [a, b, c] = ["a", "b", "c"].map((name) => member(name));
const tidy = { dbSize: 10 * MiB, dbInUse: 10 * MiB };
const wasteful = { dbSize: 900 * MiB, dbInUse: 10 * MiB };
const full = { dbSize: quota, dbInUse: quota };
const packed = { dbSize: 0.9 * quota, dbInUse: 0.9 * quota };
const nospace = (...ids) => ({ alarms: ids.map((memberId) => ({ kind: "NOSPACE", memberId })) });
const inAlarm = { hasAlarm: true };

/** What `me` does in a cluster that `a` leads. A member without a db does not answer. */
function upkeepOf(me, dbs, { space, down = {}, members = [a, b, c], view = {}, ...more } = {}) {
  const cluster = liveCluster(
    members,
    members.filter(({ id }) => dbs[id]),
  );
  cluster.nodes = cluster.nodes.map((node) => ({
    ...node,
    ...{ version: "3.7.0", dbQuota: 0, alarms: [] },
    ...dbs[node.memberId],
  }));
  const facts = {
    ...{ memberId: me, record: null, view: view && tokenView(view), ...more },
    node: { deadAfter: 300_000, dbQuota: quota },
    failingFor: new Map(Object.entries(down)),
    space: { hasAlarm: false, hasNoHistory: false, dueFor: 0, ...space },
  };
  const upkeep = decideOnUpkeep(facts, cluster);
  return upkeep.kind === "disarm"
    ? `disarm ${upkeep.alarms.map(({ memberId }) => memberId)}`
    : (upkeep.kind ?? upkeep.obstacle ?? "nothing");
}

const all = { a: wasteful, b: wasteful, c: wasteful };
const withoutC = { a: tidy, b: wasteful };
const done = { ...inAlarm, dueFor: undefined };

test.for([
  ["the first follower goes", "b", all, {}, "defragment"],
  ["the second waits", "c", all, {}, "b goes first"],
  ["the leader waits", "a", { ...all, b: tidy }, {}, "c goes first"],
  ["the leader goes last", "a", { a: wasteful, b: tidy, c: tidy }, {}, "defragment"],
  ["nobody waits for ever", "a", all, { space: { dueFor: 600_000 } }, "defragment"],
  ["NOSPACE, and the first is full", "c", { ...all, b: full }, { space: inAlarm }, "b goes first"],
  ["NOSPACE, and the first is done", "c", { ...all, b: packed }, { space: inAlarm }, "defragment"],
  ["a member is down", "b", withoutC, { down: { c: 1e6 } }, "c does not serve"],
  ["a member is stalled", "b", all, { down: { c: 10 } }, "c does not serve"],
  ["a learner", "b", all, { members: [a, b, { ...c, isLearner: true }] }, "still joining"],
  ["a place is free", "b", withoutC, { members: [a, b] }, "below its size"],
  [
    "NOSPACE, and a place is free",
    "b",
    withoutC,
    { members: [a, b], space: inAlarm },
    "defragment",
  ],
  ["a drain", "b", all, { view: { drain: { name: "c" } } }, "c is drained"],
  ["its own snapshot", "b", all, { isTakingSnapshot: true }, "taking a snapshot"],
  [
    "NOSPACE, and a store hangs",
    "b",
    all,
    { isTakingSnapshot: true, space: inAlarm },
    "defragment",
  ],
  ["no service", "b", all, { view: null }, "gives no turns"],
  ["no service, and NOSPACE", "b", all, { view: null, space: inAlarm }, "defragment"],
  ["NOSPACE, and one has paused", "b", withoutC, { down: { c: 9 }, space: inAlarm }, "not serve"],
  ["NOSPACE, and one is gone", "b", withoutC, { down: { c: 3e4 }, space: inAlarm }, "defragment"],
  ["CORRUPT", "b", { ...all, b: { ...wasteful, alarms: [{ kind: "CORRUPT" }] } }, {}, "nothing"],
  [
    "room again",
    "b",
    { a: full, b: { ...tidy, ...nospace("a", "b", "c", "removed") } },
    { space: done, down: { c: 1e6 } },
    "disarm b,c,removed",
  ],
  [
    "no room",
    "b",
    { ...all, b: { ...full, ...nospace("b") } },
    { space: { ...done, hasNoHistory: true } },
    "take 2 GiB of a quota of 2 GiB. Restart the members one at a time with --quota-backend-bytes=4294967296",
  ],
])("%s", ([, me, dbs, changes, expected]) => {
  const upkeep = upkeepOf(me, dbs, changes);
  if (expected === "defragment") expect(upkeep).toBe(expected);
  else expect(upkeep).toContain(expected);
});

test("a member that defragments is not dead, for as long as its agent says so", () => {
  const isTakenForDead = (agent) =>
    isDead(c, {
      node: { deadAfter: 1000 },
      view: tokenView({ agents: [{ ...c, memberId: "c", notServingFor: 5000, ...agent }] }),
      cluster: liveCluster([a, b, c], [a, b]),
      survey: { probes: [] },
      failingFor: new Map([["c", 5000]]),
      connectedIds: new Set(),
    });
  expect(isTakenForDead({ activity: "defragment", isLive: true })).toBe(false);
  expect(isTakenForDead({ activity: "defragment", isLive: false })).toBe(true);
  expect(isTakenForDead({ activity: "wait", isLive: true })).toBe(true);
});
