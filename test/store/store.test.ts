import { expect, onTestFinished, test } from "vitest";
import { createToken } from "../../src/discovery/token.ts";
import { openStore } from "../../src/store/open.ts";
import { emptyDatabase } from "../support/database.ts";

const token = (name, changes = {}) => ({
  ...createToken({ name, minted: true, keyHash: null, size: 3 }, 1000),
  ...changes,
});
const save = (store, value) =>
  store.update(value.name, () => ({ result: undefined, token: value }));

async function open(location?) {
  const store = await openStore(location ?? (await emptyDatabase()));
  onTestFinished(() => store.close());
  return store;
}

test("keeps a token whole across a reopening", async () => {
  const location = await emptyDatabase();
  const odd = token(`/it's "odd"; --`, {
    timeline: [{ at: 1, kind: "refused", message: "\u0000 \ud800 é" }],
  });
  const first = await openStore(location);
  await save(first, odd);
  await first.close();
  expect(await (await open(location)).get(odd.name)).toEqual(odd);
});

test("concurrent updates of one token never lose one another", async () => {
  const store = await open();
  const raise = (current) => ({
    result: undefined,
    token: token("a", { life: (current?.life ?? 0) + 1 }),
  });
  await Promise.all(Array.from({ length: 60 }, () => store.update("a", raise)));
  expect((await store.get("a")).life).toBe(60);
});

test("a rule that throws spoils no other write", async () => {
  const store = await open();
  const broken = () => {
    throw new Error("no");
  };
  const results = await Promise.allSettled([
    save(store, token("a")),
    store.update("b", broken),
    save(store, token("c")),
  ]);
  expect(results.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
  expect(await store.countByState()).toMatchObject({ unused: 2 });
});

test("stores a successor with its predecessor, and deletes", async () => {
  const store = await open();
  await save(store, token("a"));
  const rotated = token("a", { tombstone: { state: "rotated", at: 5 } });
  await store.update("a", () => ({ result: undefined, token: rotated, successor: token("b") }));
  expect(await store.countByState()).toEqual({
    unused: 1,
    forming: 0,
    complete: 0,
    rotated: 1,
    expired: 0,
  });
  await store.update("a", () => ({ result: undefined, token: null }));
  expect([await store.get("a"), await store.get("b")]).toEqual([undefined, token("b")]);
  expect(await store.countByState()).toMatchObject({ rotated: 0 });
});

test("finds idle tokens, but never pinned ones", async () => {
  const store = await open();
  await Promise.all(
    [token("old"), token("new", { usedAt: 3000 }), token("pinned", { pinned: true })].map((each) =>
      save(store, each),
    ),
  );
  expect(await store.findIdle("unused", 2000, 10)).toEqual(["old"]);
  expect(await store.findIdle("unused", 3000, 1)).toHaveLength(1);
  expect(await store.findIdle("complete", 3000, 10)).toEqual([]);
});
