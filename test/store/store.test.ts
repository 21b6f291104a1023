import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/store/open.ts";
import { emptyDatabase } from "../support/database.ts";
import { recordsOf } from "../support/service.ts";

const save = (store, records) => store.update(records.token.id, () => ({ records }));

async function open(location?) {
  const store = await openStore(location ?? (await emptyDatabase()));
  onTestFinished(() => store.close());
  return store;
}

test("keeps a token whole across a reopening", async () => {
  const location = await emptyDatabase();
  const odd = recordsOf(`/it's "odd"; --`, {
    timeline: [{ at: 1, kind: "refused", message: "\u0000 \ud800 é" }],
  });
  const first = await openStore(location);
  await save(first, odd);
  await first.close();
  expect(await (await open(location)).get(odd.token.id)).toEqual(odd);
});

test("concurrent updates of one token never lose one another", async () => {
  const store = await open();
  const raise = (current) => ({
    result: undefined,
    records: recordsOf("a", { life: (current?.token.life ?? 0) + 1 }),
  });
  await Promise.all(Array.from({ length: 60 }, () => store.update("a", raise)));
  expect((await store.get("a")).token.life).toBe(60);
});

test("a rule that throws spoils no other write", async () => {
  const store = await open();
  const broken = () => {
    throw new Error("no");
  };
  const results = await Promise.allSettled([
    save(store, recordsOf("a")),
    store.update("b", broken),
    save(store, recordsOf("c")),
  ]);
  expect(results.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
  expect(await store.countByState()).toMatchObject({ unused: 2 });
});

test("stores a successor with its predecessor, and deletes", async () => {
  const store = await open();
  await save(store, recordsOf("a"));
  const rotated = recordsOf("a", { tombstone: { state: "rotated", at: 5 } });
  await store.update("a", () => ({
    result: undefined,
    records: rotated,
    successor: recordsOf("b"),
  }));
  expect(await store.countByState()).toEqual({
    unused: 1,
    forming: 0,
    complete: 0,
    rotated: 1,
    expired: 0,
  });
  await store.update("a", () => ({ result: undefined, records: null }));
  expect([await store.get("a"), await store.get("b")]).toEqual([undefined, recordsOf("b")]);
  expect(await store.countByState()).toMatchObject({ rotated: 0 });
});

test("finds idle tokens, but never pinned ones", async () => {
  const store = await open();
  await Promise.all(
    [
      recordsOf("old"),
      recordsOf("new", { usedAt: 3000 }),
      recordsOf("pinned", { pinned: true }),
    ].map((each) => save(store, each)),
  );
  expect(await store.findIdle("unused", 2000, 10)).toEqual(["old"]);
  expect(await store.findIdle("unused", 3000, 1)).toHaveLength(1);
  expect(await store.findIdle("complete", 3000, 10)).toEqual([]);
});

const agentOf = (name, seenAt = 5) => ({
  ...{ name, peerUrls: [`http://${name}:1`], clientUrls: [], activity: "", detail: "\u0000" },
  ...{ seenAt, runningAt: seenAt, servingAt: seenAt, isServing: true, deadAfter: 1000 },
  repeat: { fingerprint: name, isRunning: true, hasVitals: false },
});
const pulseOf = (fingerprint, at) => ({ fingerprint, at, markIndex: 0, raftIndex: 0, dbSize: 0 });
const withAgents = (records, agents) => ({
  ...records,
  cluster: { ...records.cluster, agents, unchanged: { stamp: "s", from: 0, until: 999 } },
});

test("an agent's pulse outlives the writes of the others, and a reopening", async () => {
  const location = await emptyDatabase();
  const store = await openStore(location);
  await save(
    store,
    withAgents(
      recordsOf("t"),
      [..."abc"].map((name) => agentOf(name)),
    ),
  );
  expect(await store.takePulse("t", pulseOf("a", 7))).toBe("s");
  await store.update("t", (current) => ({
    records: withAgents(current, [current.cluster.agents[0], agentOf("b", 8)]),
  }));
  expect(await store.takePulse("t", pulseOf("c", 9))).toBeUndefined();
  await store.close();
  expect((await (await open(location)).get("t")).cluster.agents).toEqual([
    agentOf("a", 7),
    agentOf("b", 8),
  ]);
});

test("a token leaves no row behind, and one that is made again inherits nothing", async () => {
  const store = await open();
  const tags = { name: "Prod", owner: "Team", labels: { env: "x" }, readId: "r" };
  await save(store, { ...withAgents(recordsOf("t"), [agentOf("a")]), tags });
  const count = async (range, team?) => (await store.find(range, { team, limit: 9 })).length;
  const ranges = [
    { by: "name", name: "prod" },
    { by: "readId", readId: "r" },
    { by: "key", key: "l env=x", isPrefix: false },
    { by: "key", key: "s a:", isPrefix: true },
  ];
  for (const range of ranges)
    expect([await count(range), await count(range, "team"), await count(range, "other")]).toEqual([
      1, 1, 0,
    ]);
  await store.update("t", (current) => ({
    records: { ...current, tags: { ...tags, owner: "Other" } },
  }));
  for (const range of ranges)
    expect([await count(range, "team"), await count(range, "other")]).toEqual([0, 1]);

  await store.update("t", () => ({ records: null }));
  await save(store, withAgents(recordsOf("t"), []));
  for (const range of ranges) expect(await count(range)).toBe(0);
  expect((await store.get("t")).cluster.agents).toEqual([]);
  expect(await store.takePulse("t", pulseOf("a", 7))).toBeUndefined();
});
