import { expect, test } from "vitest";
import { call } from "../support/client.ts";
import { madeUpCluster, tick } from "../support/fleet.ts";
import { startService } from "../support/service.ts";

const empty = { hasStore: false, hasDataNearby: false };
const reset = "muster token reset --force";
const mark = { term: 2, index: 5, secret: "s".repeat(16) };

/** Three members fall silent, and these agents then report that they have nothing, unless that is changed. */
async function problemAfter(agents, before = async (_) => {}) {
  const service = await startService();
  const cluster = await madeUpCluster(await service.newToken(3));
  await before(cluster);
  await service.pass(4 * tick);
  for (const [name, changes] of Object.entries(agents))
    await cluster.standBy(name, { activity: "no-quorum", canJoin: false, empty, ...changes });
  const [problem] = (await cluster.health()).problems;
  expect(problem.code).toBe("no-quorum");
  return { ...problem, token: cluster.token };
}

test("once every member's agent has nothing, the reset is next, after a word on late mounts", async () => {
  const { message, next, isNothingLeft } = await problemAfter({ a: {}, b: {}, c: {}, new: {} });
  expect(isNothingLeft).toBe(true);
  expect(message).toMatch(new RegExp(`not mounted yet.*${reset}`));
  expect(message).not.toContain("muster recover");
  expect(next).toContain(`${reset} "$URL" --key "$KEY"`);
});

test.for([
  ["no agent runs", {}],
  ["one has a snapshot, or is too old to tell", { a: {}, b: {}, c: { empty: undefined } }],
  ["a standby has one", { a: {}, b: {}, c: {}, d: { empty: undefined } }],
  ["one is about to found", { a: {}, b: {}, c: { activity: "found" } }],
  ["one has another cluster's data", { a: {}, b: {}, c: { clusterId: "f00", obstacle: "stale" } }],
])("no reset is named if %s", async ([, agents]) => {
  const { message, next, isNothingLeft } = await problemAfter(agents);
  expect(isNothingLeft).toBeUndefined();
  expect(message + next).not.toContain("reset");
  expect(message).toContain("muster recover");
});

const everyMember = { a: {}, b: {}, c: {} };
const hadStore = (cluster) => cluster.beat("a", { mark, shared: { snapshotTo: "s3://b/private" } });

test.for([
  ["a member is silent", "disks of c may", { a: {}, b: {} }],
  ["only new nodes run", "disks of a, b and c may", { x: {} }],
  ["a namesake is elsewhere", "disks of c", { ...everyMember, c: { peerUrls: ["http://x:1"] } }],
  ["a standby is silent", "disks of d", everyMember, (cluster) => cluster.standBy("d")],
  [
    "data was wiped",
    "still on b",
    { ...everyMember, b: { empty: { ...empty, hasDataNearby: true } } },
  ],
  [
    "a store is empty",
    "--snapshot-to",
    { ...everyMember, b: { empty: { ...empty, hasStore: true } } },
  ],
  ["the agents have lost their store's flag", "--snapshot-to", everyMember, hadStore],
])("if %s, that is said first, and the reset is not next", async ([, doubt, agents, before]) => {
  const { message, next, token } = await problemAfter(agents, before);
  expect(message).toMatch(new RegExp(`${doubt}.*${reset}`));
  expect(next).not.toContain("reset");
  expect((await call(`${(await token.show()).readUrl}/health`)).text).not.toContain("private");
});
