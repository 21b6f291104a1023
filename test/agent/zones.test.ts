import fc from "fast-check";
import { expect, test } from "vitest";
import { giveWay } from "../../src/agent/decide/give-way.ts";
import { bySpread } from "../../src/cluster/agents/zones.ts";
import { member, tokenView } from "../support/made-up.ts";
import { muster } from "../support/muster.ts";

test("taking the best candidate each time leaves the fullest zone as small as any choice does", () => {
  const nodes = (maxLength) =>
    fc.array(fc.record({ zone: fc.constantFrom("a", "b", "c", "d") }), { maxLength });
  const fullest = (all) =>
    Math.max(0, ...all.map(({ zone }) => all.filter((each) => each.zone === zone).length));
  const least = (voters, pool, count) =>
    count === 0
      ? fullest(voters)
      : Math.min(
          ...pool.map((node, at) => least([...voters, node], pool.slice(at + 1), count - 1)),
        );
  fc.assert(
    fc.property(nodes(5), nodes(7), fc.nat(4), (first, standbys, wanted) => {
      const count = Math.min(wanted, standbys.length);
      let [voters, pool] = [first, standbys];
      for (let step = 0; step < count; step++) {
        const [best, ...rest] = bySpread(pool, voters);
        [voters, pool] = [[...voters, best], rest];
      }
      expect(fullest(voters)).toBe(least(first, standbys, count));
    }),
  );
});

const now = Date.parse("2030-01-01T00:00:00Z");
const ago = (time) => new Date(now - time).toISOString();
const zoneOf = (name) => (name[0] === "x" ? undefined : name[0]);

/** Whom the first standby waits for. A name starts with its zone, and x is none. */
function awaited(voters, standbys, { vacantFor = 0, other = {}, view = {} } = {}) {
  const [members, [self, ...others]] = [voters, standbys].map((names) =>
    names.split(" ").map((name) => member(name)),
  );
  const agent = (node, more) => ({
    ...{ ...node, zone: zoneOf(node.name), seenAt: ago(9000), isLive: true },
    ...more,
  });
  const agents = [
    ...members.map((node) => agent(node, { memberId: node.id })),
    agent(self, { canJoin: true }),
    ...others.map((node) => agent(node, { canJoin: true, ...other })),
  ];
  const decision = giveWay(
    { node: { ...self, zone: zoneOf(self.name), deadAfter: 300_000 }, vacantFor },
    tokenView({ agents, health: { judgedAt: ago(0) }, ...view }),
    members,
  );
  return /free, and (\w+) in zone/.exec(decision?.reason ?? "")?.[1];
}

test.each([
  ["an empty zone goes first", "a1 c1", "a2 b2", {}, "b2"],
  ["the best waits for nobody", "a1 c1", "b2 a2", {}, undefined],
  ["nor do equals", "a1 c1", "a2 c2", {}, undefined],
  ["the wait lasts three heartbeats", "a1 c1", "a2 b2", { vacantFor: 29_000 }, "b2"],
  ["and no longer", "a1 c1", "a2 b2", { vacantFor: 30_000 }, undefined],
  ["the second best has its turn", "a1 a2 b1", "a3 b2 c1", { vacantFor: 30_000 }, "c1"],
  ["and no longer than that", "a1 a2 b1", "a3 b2 c1", { vacantFor: 60_000 }, undefined],
  ["a silent one does not count", "a1 c1", "a2 b2", { other: { seenAt: ago(25_000) } }, undefined],
  ["nor one that cannot join", "a1 c1", "a2 b2", { other: { canJoin: false } }, undefined],
  ["nor one that has left", "a1 c1", "a2 b2", { view: { left: [member("b2")] } }, undefined],
  ["nor any while this is drained", "a1 c1", "a2 b2", { view: { drain: {} } }, undefined],
  [
    "a leaving member does not count",
    "a1 b1 c1",
    "a2 b2",
    { view: { left: [member("b1")] } },
    "b2",
  ],
  ["a node without a zone gives way", "a1 c1", "x1 b2", {}, "b2"],
  ["but is not waited for", "a1 c1", "a2 x1", {}, undefined],
  ["voters without zones leave all equal", "x1 x2", "x3 a1", {}, undefined],
])("%s", (_, voters, standbys, changes, name) => {
  expect(awaited(voters, standbys, changes)).toBe(name);
});

test.each([
  ["", "The zone is empty"],
  ["a; b", "up to 63 letters"],
  ["a".repeat(64), "up to 63 letters"],
])("--zone %j is refused", async (zone, message) => {
  const { code, stderr } = await muster(["run", "http://127.0.0.1:1/t", "--zone", zone]);
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});
