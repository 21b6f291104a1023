import { expect, test } from "vitest";
import { checkKeys, checkOneCluster, checkWhole, noteRollback } from "./checker.ts";

const kinds = (violations) => violations.map(({ kind }) => kind);
const write = (key, revision, start, end, clusterId = "c") => ({
  key,
  revision,
  start,
  end,
  clusterId,
});
const reading = (keys, hash = 1) => ({ node: "n1", start: 10, keys, hash });

test.for([
  ["all keys", [reading(["a"]), reading(["a", "unacknowledged"])], []],
  ["a key missing on one member", [reading(["a"]), reading([])], ["lost key"]],
  ["two hashes", [reading(["a"]), reading(["a"], 2)], ["unlike hashes"]],
])("keys: %s", ([, readings, expected]) => {
  const writes = [write("a", 2, 0, 1), write("answered after the read began", 3, 9, 11)];
  expect(kinds(checkKeys(writes, readings))).toEqual(expected);
});

test.for([
  ["exactly the later writes are gone", ["in snapshot", "new"], []],
  ["the snapshot's last write is gone", ["new"], ["lost key"]],
  ["a write to the new cluster is gone", ["in snapshot"], ["lost key"]],
  ["a later write is still there", ["in snapshot", "later", "new"], ["undone key"]],
])("after a rollback: %s", ([, keys, expected]) => {
  const writes = [
    write("in snapshot", 2, 0, 1),
    write("later", 3, 2, 3),
    write("new", 4, 4, 5, "d"),
  ];
  noteRollback(writes, { clusterId: "c", revision: 2 });
  expect(kinds(checkKeys(writes, [reading(keys)]))).toEqual(expected);
});

test.for([
  ["a later write", write("b", 6, 4, 5), []],
  ["an overlapping write that came first", write("b", 4, 2, 5), []],
  ["a revision given twice", write("b", 5, 2, 5), ["two clusters"]],
  ["a revision that goes back", write("b", 4, 4, 5), ["two clusters"]],
  ["another cluster id", write("b", 6, 4, 5, "d"), ["two clusters"]],
])("one cluster: %s", ([, second, expected]) => {
  expect(kinds(checkOneCluster([write("a", 5, 1, 3), second]))).toEqual(expected);
});

test.for([
  ["a later write with a higher revision", write("b", 6, 4, 5, "d"), []],
  ["a write while the old cluster still took one", write("b", 6, 0, 0.5, "d"), ["two clusters"]],
  ["a revision that was used", write("b", 5, 4, 5, "d"), ["revision went back"]],
  [
    "a write to the old cluster, which came back",
    write("b", 6, 4, 5, "d"),
    ["two clusters"],
    [write("c", 6, 8, 9)],
  ],
  ["a third cluster", write("b", 6, 4, 5, "e"), ["two clusters"]],
])("after a recovery: %s", ([, second, expected, more = []]) => {
  const recovery = { recoveredIds: ["d"], canBump: true };
  expect(kinds(checkOneCluster([write("a", 5, 1, 3), second, ...more], recovery))).toEqual(
    expected,
  );
});

function wholeCluster() {
  const roster = () => [{ name: "n1", peerUrls: ["u1"], isLearner: false }];
  const agent = (name, url, activity) => ({ name, peerUrls: [url], isLive: true, activity });
  return {
    size: 1,
    nodes: [
      { name: "n1", peerUrl: "u1", hasWritten: true, clusterId: "255", roster: roster() },
      { name: "n2", peerUrl: "u2", hasWritten: false },
    ],
    token: {
      clusterId: "ff",
      health: { status: "healthy" },
      roster: { members: roster() },
      agents: [agent("n1", "u1", "supervise"), agent("n2", "u2", "stand-by")],
    },
  };
}

test("a member and a standby are whole", () => {
  expect(checkWhole(wholeCluster())).toEqual([]);
});

test.for([
  ["too few members", (seen) => seen, { size: 2 }],
  ["a standby that takes writes", (seen) => seen.nodes[1], { hasWritten: true }],
  ["a member listed at an old address", (seen) => seen.nodes[0].roster[0], { peerUrls: ["old"] }],
  ["a learner", (seen) => seen.nodes[0].roster[0], { isLearner: true }],
  ["a token with no roster", (seen) => seen.token, { roster: null }],
  ["a token of another cluster", (seen) => seen.token, { clusterId: "fe" }],
  ["a token that calls it down", (seen) => seen.token.health, { status: "down" }],
  ["a silent service", (seen) => seen, { token: null }],
  ["a standby that is stuck", (seen) => seen.token.agents[1], { activity: "wait" }],
  ["a silent agent", (seen) => seen.token.agents[0], { isLive: false }],
])("not whole: %s", ([, partOf, change]) => {
  const seen = wholeCluster();
  Object.assign(partOf(seen), change);
  expect(kinds(checkWhole(seen))).toEqual(["not whole"]);
});
