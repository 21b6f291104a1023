import { expect, test } from "vitest";
import { limits } from "../../src/discovery/limits.ts";
import { deriveClusterId } from "../../src/etcd/ids.ts";
import { call, peer, tokenAt } from "../support/client.ts";
import { day, startService } from "../support/service.ts";

const member = (name) => ({
  id: `${name}1`,
  name,
  peerUrls: [`http://${name}.example:2380`],
  clientUrls: [],
  isLearner: false,
});

async function setUp(size = 1) {
  const service = await startService();
  const token = await service.newToken(size);
  const post = (route, json) => call(`${token.api}/${route}`, { method: "POST", json });
  const beat = async (name, changes = {}) =>
    (
      await post("heartbeat", {
        ...member(name),
        activity: "wait",
        detail: "",
        deadAfter: 1000,
        isRunning: true,
        ...changes,
      })
    ).body;
  return { service, token, post, beat };
}

test("agents register without overflow, and a dead one gives up its slot", async () => {
  const { service, token, beat } = await setUp(2);
  const register = { register: token.url };
  await beat("a", register);
  expect((await beat("a", { ...register, peerUrls: ["http://other:2380"] })).refusal).toContain(
    "is taken",
  );
  await service.pass(1000);
  for (const name of ["b", "c", "d"]) await beat(name, register);
  expect(await token.show()).toMatchObject({
    founders: [{ id: peer("b", token.url).id }, { name: "c" }],
    overflow: [],
  });
});

test("the roster follows the newest report of this cluster and life only", async () => {
  const { token, beat } = await setUp();
  const { clusterId } = await beat("a", { register: token.url });
  const report = async (names, raftIndex, changes = {}) =>
    (
      await beat("a", { cluster: { clusterId, members: names.map(member), raftIndex }, ...changes })
    ).roster.members.map(({ name }) => name);
  await report(["a"], 5);
  expect(await report(["b", "c"], 9)).toEqual(["b", "c"]);
  expect(await report(["a"], 8)).toEqual(["b", "c"]);
  expect(await report(["d"], 20, { life: 7 })).toEqual(["b", "c"]);
  expect(
    await report([], 0, { cluster: { clusterId: "ff", members: [member("d")], raftIndex: 20 } }),
  ).toEqual(["b", "c"]);
  expect((await token.timeline()).at(-1)).toMatchObject({
    kind: "membership",
    message: "c became a member",
  });
  const next = await token.rotate("?force=true");
  expect((await next.diagnosis()).nodes).toMatchObject([
    { name: "b", reason: "not-back" },
    { name: "c" },
  ]);
});

test("the lease has one holder until it is given up or runs out", async () => {
  const { service, post } = await setUp();
  const ask = async (holder, duration = 1000) => (await post("lease", { holder, duration })).status;
  expect((await Promise.all(["a", "b", "c"].map((holder) => ask(holder)))).sort()).toEqual([
    204, 409, 409,
  ]);
  await service.pass(1000);
  expect([
    await ask("d"),
    await ask("d"),
    await ask("e", 0),
    await ask("e"),
    await ask("d", 0),
    await ask("e"),
  ]).toEqual([204, 204, 204, 409, 204, 204]);
  expect(await ask("e", limits.leaseDuration + 1)).toBe(400);
});

test("a token with live agents neither expires nor starts over, and emptying it is no reset", async () => {
  const { service, token, beat } = await setUp();
  await beat("a", { register: token.url, deadAfter: 20 * day });
  await token.remove("a");
  expect(await token.show()).toMatchObject({ state: "complete", life: 1 });
  expect([(await token.command("rotate")).status, (await token.command("reset")).status]).toEqual([
    409, 409,
  ]);
  await service.pass(20 * day);
  expect((await token.command("reset?force=true")).status).toBe(200);
  await beat("a", { deadAfter: 20 * day });
  await service.pass(10 * day);
  await service.sweep();
  expect((await token.show()).state).toBe("unused");
});

test.each([
  ["lease", { holder: "muster leave", duration: 1000 }],
  ["leave", member("a")],
  ["drain", { name: "a", duration: 1000 }],
])("after a %s, emptying a token still resets it, until it has had agents", async (route, json) => {
  const { token, post, beat } = await setUp();
  const fillAndEmpty = async () => {
    await token.fill("a");
    expect((await post(route, json)).status).toBeLessThan(350);
    await token.remove("a");
    return token.show();
  };
  expect(await fillAndEmpty()).toMatchObject({ state: "unused", life: 2 });
  expect(await fillAndEmpty()).toMatchObject({ state: "unused", life: 3 });
  await beat("a");
  await token.command("reset?force=true");
  expect(await fillAndEmpty()).toMatchObject({ state: "complete", life: 4 });
});

test("a token has a bounded number of agents", async () => {
  const { service, token, beat } = await setUp();
  await beat("a");
  await service.plant(token, ({ cluster: { agents } }) => ({
    cluster: {
      agents: Array.from({ length: 512 }, (_, number) => ({ ...agents[0], name: `n${number}` })),
    },
  }));
  await service.pass(1);
  const { agents } = await beat("b");
  expect(agents.length).toBeLessThan(350);
  expect(agents[0].name).toBe("b");
  await service.pass(10_000);
  expect((await beat("b")).agents).toHaveLength(1);
});

test("adopting another cluster needs the key, starts a new life, and lets no founder in again", async () => {
  const { token, post } = await setUp();
  await token.register("a");
  const { clusterId } = await token.show();
  const cluster = {
    clusterId: "abc",
    raftIndex: 1,
    members: [{ ...member("a"), id: peer("a", token.url).id }],
  };
  expect((await post("adopt", cluster)).status).toBe(401);
  expect((await token.order("adopt", cluster)).body).toMatchObject({
    state: "complete",
    clusterId: "abc",
    life: 2,
    lineage: [{ clusterId }],
  });
  expect((await token.register("a")).status).toBe(412);
  expect((await token.order("adopt", { ...cluster, members: [member("b")] })).body).toMatchObject({
    life: 2,
    members: [{ name: "b" }],
  });
});

test("a member's heartbeat completes a token that was restored from before its cluster formed", async () => {
  const { token, beat } = await setUp(3);
  await token.register("a");
  const members = ["a", "b", "c"].map((name) => ({
    ...member(name),
    id: peer(name, token.url).id,
  }));
  const clusterId = deriveClusterId(members.map(({ id }) => id));
  const cluster = { clusterId, raftIndex: 1, members };
  expect((await beat("a", { cluster })).state).toBe("forming");
  const { lifeId } = await token.show();
  const origin = { seed: token.url, peerUrls: members.map(({ peerUrls }) => peerUrls) };
  expect(await beat("a", { cluster, life: 1, lifeId, origin })).toMatchObject({
    state: "complete",
    clusterId,
    roster: { members: { length: 3 } },
  });
});

test("an adoption covers the life that running members name, and no other", async () => {
  const { token, beat } = await setUp();
  await token.order("adopt", { clusterId: "abc", raftIndex: 1, members: [member("a")] });
  const from = (lifeId, isServing) => ({ clusterId: "abc", life: 1, lifeId, isServing });
  await beat("a", from("running", true));
  expect((await beat("b", from("older", false))).agents).toMatchObject([{ name: "a" }]);
});

test("a dir that does not name its life's id does not displace the new token's registrations", async () => {
  const { origin } = await startService();
  const token = tokenAt(`${origin}/v2/keys/discovery/prod`);
  await call(`${token.url}/_config/size`, { method: "PUT", form: { value: 2 } });
  await token.register("newcomer");
  const members = ["a", "b"].map((name) => ({ ...member(name), id: peer(name, token.url).id }));
  const cluster = {
    clusterId: deriveClusterId(members.map(({ id }) => id)),
    raftIndex: 1,
    members,
  };
  const json = {
    ...members[0],
    activity: "supervise",
    detail: "",
    deadAfter: 1000,
    isRunning: true,
    life: 1,
    origin: { seed: token.url, peerUrls: members.map(({ peerUrls }) => peerUrls) },
    cluster,
  };
  expect((await call(`${token.api}/heartbeat`, { method: "POST", json })).body).toMatchObject({
    state: "forming",
    members: [{ name: "newcomer" }],
  });
});

test("a founder that is cut off before it has ever served is reported after 5 s", async () => {
  const { service, token, beat } = await setUp(1);
  await beat("a", { register: token.url });
  const codesAfter = async (time) => {
    await service.pass(time);
    await beat("a", { activity: "cut-off", isServing: false });
    return (await token.diagnosis()).findings.map(({ code }) => code);
  };
  expect(await codesAfter(1000)).not.toContain("agent-without-quorum");
  expect(await codesAfter(5000)).toContain("agent-without-quorum");
});

test("a member that serves again has no finding, though its heartbeat tells the decision before", async () => {
  const { service, token, beat } = await setUp(1);
  await beat("a", { register: token.url });
  await service.pass(3_600_000);
  const { founders, clusterId } = await token.show();
  const codesWith = async (isServing) => {
    await beat("a", { activity: "no-quorum", memberId: founders[0].id, clusterId, isServing });
    return (await token.diagnosis()).findings.map(({ code }) => code);
  };
  expect(await codesWith(false)).toContain("agent-without-quorum");
  expect(await codesWith(true)).not.toContain("agent-without-quorum");
});

test("a founder whose agent has signed off is not said to wait", async () => {
  const { token, beat } = await setUp(3);
  const waitsAfter = async (changes) => {
    await beat("a", { isRunning: false, ...changes });
    return (await token.show()).members[0].isWaiting;
  };
  expect(await waitsAfter({ register: token.url })).toBe(true);
  expect(await waitsAfter({ activity: "stop" })).toBe(false);
});
