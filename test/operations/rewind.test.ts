import { describe, expect, test } from "vitest";
import { rangeOf } from "../../src/etcd/keys.ts";
import { apply, nextBatch } from "../../src/operations/rewind/apply.ts";
import { chooseBursts, findBursts, prefixOf } from "../../src/operations/rewind/bursts.ts";
import {
  fateOf,
  fingerprintOf,
  keyBesideFolder,
  memberWithoutRoom,
} from "../../src/operations/rewind/changes.ts";
import { longestSpan, searchHistory } from "../../src/operations/rewind/history.ts";
import { parseKey, showKey } from "../../src/operations/rewind/key-text.ts";
import { candidatesFor, relateSnapshot } from "../../src/operations/rewind/snapshots.ts";
import { nameOf } from "../../src/snapshots/label.ts";
import { unprintable } from "../../src/text/printable.ts";

const times = (count, make) => Array.from({ length: count }, (_, place) => make(place));

test.each([
  ["/app/", "/app/", "/app0"],
  ["a\xff", "a\xff", "b"],
  ["\xff\xff", "\xff\xff", "\0"],
  ["", "\0", "\0"],
])("the range of the prefix %j", (prefix, key, end) => {
  expect(Object.values(rangeOf(prefix)).map((each) => each.toString("latin1"))).toEqual([key, end]);
});

test.each([
  ["/caf\xc3\xa9", "/café"],
  ["a\\b", "a\\b"],
  ["a\\x41", "a\\x5cx41"],
  ["\x1b[2J\n", "\\x1b[2J\\x0a"],
  ["\xe2\x80\xae", "\\xe2\\x80\\xae"],
  ["\xef\xbf\xbd", "\\xef\\xbf\\xbd"],
  ["\\\xff\0", "\\\\xff\\x00"],
])("the key %j is shown safely, and read back", (key, shown) => {
  expect(showKey(key)).toBe(shown);
  expect(shown).not.toMatch(unprintable);
  expect(parseKey(shown)).toBe(key);
});

test("bytes that the command line has lost are refused", () => {
  expect(() => parseKey("a\ufffd")).toThrow("\\xNN");
});

test.each([
  [{}, undefined, "restore"],
  [{}, {}, "revert"],
  [undefined, {}, "delete"],
  [{ lease: "lives" }, undefined, "restore"],
  [{ lease: "lives" }, { lease: "lives" }, "revert"],
  [{ lease: "lives" }, {}, "revert"],
  [{}, { lease: "other" }, "revert"],
  [{ lease: "ended" }, undefined, "leaseGone"],
  [{ lease: "ended" }, {}, "leaseGone"],
  [{ lease: "ended" }, { lease: "other" }, "leaseHeld"],
  [{ lease: "lives" }, { lease: "other" }, "leaseHeld"],
  [undefined, { lease: "other" }, "leaseHeld"],
])("a key that was %j and is %j: %s", (past, present, fate) => {
  expect(fateOf({ past, present }, new Set(["lives"]))).toBe(fate);
});

test("free pages count as room under the quota", () => {
  const node = { dbSize: 90, dbInUse: 40, dbQuota: 100 };
  expect(memberWithoutRoom([node, { ...node, dbQuota: 0 }], 59)).toBeUndefined();
  expect(memberWithoutRoom([node], 60)).toBe(node);
});

test("a prefix without a slash is pointed out only where it takes in a neighbour", () => {
  const beside = (prefix, ...keys) =>
    keyBesideFolder(
      prefix,
      keys.map((key) => ({ key })),
    );
  expect(beside("/app", "/app/a", "/apple")).toBe("/apple");
  expect(beside("/app", "/app", "/app/a")).toBeUndefined();
  expect(beside("user-", "user-1", "user-2")).toBeUndefined();
});

describe("the last changes", () => {
  /** Each request is a kind and its keys, and takes one revision from 2 on. */
  const listed = (requests) => {
    const events = requests.flatMap(([kind, ...keys], place) =>
      keys.map((key) => ({ kind, key, revision: place + 2 })),
    );
    return chooseBursts(findBursts(events)).map(
      (burst) => `${burst.keys.size} ${burst.kind} ${prefixOf(burst, "/")} ${burst.first}`,
    );
  };
  const churn = (n) => [
    ["changed", `/r/leases/n${n % 5}`],
    [n % 2 ? "deleted" : "created", "/r/lock"],
    ["deleted", `/r/events/shop/e${n}`],
  ];

  test("a mass delete stands out, long after it and among others' deletions", () => {
    const requests = times(3000, (n) => [
      ...(n >= 100 && n < 412 ? [["deleted", `/r/maps/shop/m${n}`]] : []),
      ...churn(n),
      ...(n % 30 === 0 ? [["changed", `/r/pods/p${n}/status`]] : []),
    ]).flat();
    const first = requests.findIndex(([, key]) => key.includes("maps")) + 2;
    expect(listed(requests)).toContain(`312 deleted /r/maps/shop/ ${first}`);
    expect(listed(requests).length).toBeLessThanOrEqual(10);
  });

  test("deletions come first, and a stray one next door does not widen the prefix", () => {
    const mass = times(40, (n) => ["deleted", `/maps/shop/${n}`]);
    expect(listed([...mass, ["deleted", "/maps/other/1"], ["created", "/new"]])).toEqual([
      "1 deleted /maps/other/1 42",
      "40 deleted /maps/shop/ 2",
      "1 created /new 43",
    ]);
  });

  test.each([1, 12])("a walk through folders of %i keys is one act", (size) => {
    const keys = times(50, (user) => times(size, (n) => `/users/${user}/f${n}`)).flat();
    expect(listed(keys.map((key) => ["deleted", key]))).toEqual([`${50 * size} deleted /users/ 2`]);
  });

  test("one request is one act, and the next another", () => {
    const under = (...folders) => folders.flatMap((folder) => times(20, (n) => `${folder}${n}`));
    expect(
      listed([
        ["deleted", "/a/x/old"],
        ["deleted", ...under("/a/x/", "/a/y/z/")],
        ["deleted", ...under("/a/w/")],
      ]),
    ).toEqual(["20 deleted /a/w/ 4", "40 deleted /a/ 3", "1 deleted /a/x/old 2"]);
  });

  test("each of a few edits of a key can be chosen, and of many the last", () => {
    const edits = (count) => listed(times(count, () => ["changed", "/k"]));
    expect(edits(2)).toEqual(["1 changed /k 3", "1 changed /k 2"]);
    expect(edits(40)).toEqual(["1 changed /k 41"]);
  });

  test("a large db is searched less far back", () => {
    expect(longestSpan(9_000_000, 2 ** 20)).toBe(500_000);
    expect(longestSpan(400_000, 2 ** 31)).toBe(50_000);
  });

  test("a compaction during the search only shortens it", async () => {
    let oldest = 1;
    const client = {
      revision: async () => 30_000,
      oldestRevision: async () => oldest,
      async readEvents({ first, last }) {
        if (first <= oldest) throw new Error("has been compacted");
        oldest = 22_000;
        return [{ kind: "deleted", key: `/k${last}`, revision: first }];
      },
    };
    expect(await searchHistory(client, "/", 1000, () => {})).toMatchObject({
      ...{ oldest: 22_000, searchedAfter: 22_000 },
      bursts: [{ first: 29_985 }, { first: 29_873 }, { first: 28_977 }, { first: 22_001 }],
    });
  });
});

describe("snapshots", () => {
  test("those after a revision are tried from the earliest, and then the last before", () => {
    const own = [90, 10, 50, 30, 70].map((revision) => ({ revision, index: revision }));
    expect(candidatesFor(50, own).map(({ revision }) => revision)).toEqual([50, 70, 90, 30]);
  });

  test("a name tells whose one is, and else its members do", () => {
    const owner = { clusterId: "c1", lifeId: "aa-bb" };
    const identity = { view: undefined, owner, memberIds: ["1", "2"] };
    const named = (of) => nameOf({ ...of, at: 0, revision: 1, term: 1, index: 1, authVersion: 1 });
    expect(relateSnapshot(identity, named(owner), ["7"])).toBe("own");
    expect(relateSnapshot(identity, named({ ...owner, lifeId: "aa-cc" }), ["1"])).toBe("foreign");
    expect(relateSnapshot(identity, "backup.db", ["2", "7"])).toBe("own");
    expect(relateSnapshot(identity, "backup.db", ["7"])).toBe("foreign");
  });
});

describe("the writes", () => {
  const value = Buffer.from("old");
  const past = fingerprintOf({ value, modRevision: 2 });
  const writes = times(300, (n) => ({ key: `k${n}`, past, offset: 0, size: 3 }));
  const applyTo = (write, keys = new Map()) => {
    const commit = (batch) => {
      if (batch.some(({ key }) => keys.has(key))) return false;
      for (const { key, value } of batch) keys.set(key, { value, modRevision: 9 });
      return true;
    };
    const client = { read: async (key) => keys.get(key), write: async (all) => write(all, commit) };
    return apply(client, writes, { read: () => value }, () => {});
  };

  test("a value above the bound goes alone", () => {
    const sized = [10, 900, 10, 10].map((size) => ({ key: "k", size }));
    const lengths = [0, 1, 2].map((at) => nextBatch(sized, at, { keys: 9, bytes: 99 }).length);
    expect(lengths).toEqual([1, 1, 2]);
  });

  test("a transaction that is repeated after a time-out is no conflict", async () => {
    const twice = (batch, commit) => commit(batch) && commit(batch);
    const keys = new Map([["k5", { value: Buffer.from("new"), modRevision: 8 }]]);
    expect(await applyTo(twice, keys)).toMatchObject({ done: 299, changed: ["k5"] });
  });

  test("a smaller limit of operations is learnt once", async () => {
    let refusals = 0;
    const outcome = await applyTo((batch, commit) => {
      if (batch.length <= 40) return commit(batch);
      refusals++;
      throw new Error("etcdserver: too many operations in txn request");
    });
    expect({ done: outcome.done, refusals }).toEqual({ done: 300, refusals: 3 });
  });

  test("a failure tells how far it came", async () => {
    const outcome = await applyTo((batch, commit) => {
      if (batch[0].key === "k0") return commit(batch);
      throw new Error("database space exceeded");
    });
    expect(outcome).toMatchObject({ done: 128, failure: "database space exceeded" });
  });
});
