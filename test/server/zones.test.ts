import { expect, test } from "vitest";
import { admissionTo } from "../../src/api/install-line.ts";
import { call } from "../support/client.ts";
import { deadAfter, madeUpCluster } from "../support/fleet.ts";
import { startService } from "../support/service.ts";

// A node's name starts with its zone, and x is none.
const zoneOf = (name) => (name[0] === "x" ? undefined : name[0]);
const split = (names) => names.match(/\S+/g) ?? [];

async function forming(size) {
  const service = await startService();
  const token = await service.newToken(size);
  const register = async (name) => {
    const json = {
      ...{ name, peerUrls: [`http://${name}:2380`], clientUrls: [], zone: zoneOf(name) },
      ...{ activity: "register", detail: "", deadAfter, isRunning: false, register: token.url },
    };
    return (await call(`${token.api}/heartbeat`, { method: "POST", json })).body.refusal;
  };
  const zones = async () => (await token.show()).members.map(({ name }) => name[0]).sort();
  return { service, register, zones: async () => (await zones()).join("") };
}

test.each([
  [3, "a1 a2 a3 b1 c1", "abc", "abc"],
  [3, "a1 a2 a3", "a", "aaa"],
  [3, "a1 a2 a3 b1", "ab", "aab"],
  [3, "x1 x2 x3", "xxx", "xxx"],
  [3, "a1 a2 x1", "ax", "aax"],
  [5, "a1 a2 a3 a4 b1 b2 b3 c1", "aabbc", "aabbc"],
  [1, "a1 a2", "a", "a"],
])("on a token of %i, %s register as %s at once, and %s after 10 s", async (size, names, ...to) => {
  const { service, register, zones } = await forming(size);
  await Promise.all(split(names).map(register));
  for (const name of split(names)) await register(name);
  expect(await zones()).toBe(to[0]);
  await service.pass(10_000);
  for (const name of split(names)) await register(name);
  expect(await zones()).toBe(to[1]);
});

test("a node that gives way is told why", async () => {
  const { register } = await forming(3);
  expect(await register("a1")).toBeNull();
  expect(await register("a2")).toContain("zone a has 1 of the 3 founders already");
});

async function scene(voters, standbys = "") {
  const service = await startService();
  const cluster = await madeUpCluster(await service.newToken(split(voters).length), split(voters));
  const beatAll = async () => {
    for (const { name } of cluster.members) await cluster.beat(name, { zone: zoneOf(name) });
  };
  await beatAll();
  for (const name of split(standbys)) await cluster.standBy(name, { zone: zoneOf(name) });
  const notice = async () =>
    (await cluster.health()).notices.find(({ code }) => code === "zones-uneven");
  const post = (route, json) => call(`${cluster.token.api}/${route}`, { method: "POST", json });
  return { service, cluster, beatAll, notice, post };
}

const leave = (name) => `muster leave "$URL" --name ${name}`;
const startIn = (zone) => `muster run "$URL" --zone ${zone}`;

test.each([
  ["a1 a2 c1", "a3 b1", leave("a2")],
  ["a1 a2 a3 b1 c1", "b2", leave("a3")],
  ["a1 a2 a3", "b1 c1", `for name in a3 a2; do ${leave('"$name"')} || break; done`],
  ["a1 a2 a3 b1 c1", "a4", startIn("b")],
  ["a1 b1 c1", "a2 d1", undefined],
  ["a1 a2 b1 b2 c1", "d1", undefined],
  ["x1 x2 x3", "x4", undefined],
  ["a1 a2 x1", "b1", undefined],
  ["a1 a2 a3", "a4 x1", undefined],
  ["a1 a2 b1", "a3 b2 x1", undefined],
  ["a1 a2 a3", "b1 b2", undefined],
  ["a1 a2 a3 a4 b1", "b2 b3", undefined],
  ["a1 a2 b1 c1", "b2 c2", undefined],
  ["a1 a2", "b1 c1", undefined],
  ["a1", "b1 c1", undefined],
])("voters %s with standbys %j are told to run %s", async (voters, standbys, next) => {
  const { notice, cluster } = await scene(voters, standbys);
  expect((await notice())?.next).toBe(next);
  expect((await cluster.health()).status).toBe("healthy");
});

test("no member is told to leave for a standby whose etcd keeps crashing", async () => {
  const { cluster, notice } = await scene("a1 a2 c1");
  await cluster.standBy("b1", { zone: "b", crash: "address already in use" });
  expect(await notice()).toMatchObject({ next: startIn("b"), note: "on a new machine in zone b" });
  expect((await cluster.token.show()).agents.filter(({ canJoin }) => canJoin)).toEqual([]);
});

test("a cluster above its size only has to shrink", async () => {
  const { cluster, notice } = await scene("a1 a2 b1 c1");
  const { api, key } = cluster.token;
  await call(`${api}/resize`, { method: "POST", key, json: { size: 3 } });
  expect((await notice()).next).toBe(leave("a2"));
});

test("a name that is not plain stays out of the command, and the token out of the read URL", async () => {
  const { service, cluster, notice } = await scene("a1 a2 c1", "b1");
  cluster.members[1].name = `a2 "$URL"`;
  await cluster.beat("a1", { zone: "a" });
  expect((await notice()).next).toBe(leave(cluster.members[1].id));
  const { readUrl, token } = await cluster.token.show();
  const { text } = await call(`${readUrl.replace(/^.*?(?=\/api)/, service.origin)}/health`);
  expect(text).toContain("zones-uneven");
  expect(text).not.toContain(token);
  await expect(cluster.standBy("b2", { zone: "b; c" })).rejects.toThrow();
});

test("there is no notice while a node joins or leaves", async () => {
  const { cluster, beatAll, notice, post } = await scene("a1 a2 c1", "b1 b2");
  cluster.members.push(cluster.memberOf("b1", { isLearner: true }));
  await beatAll();
  expect(await notice()).toBeUndefined();
  cluster.members.pop();
  await beatAll();
  expect(await notice()).toBeDefined();
  await post("leave", cluster.memberOf("a2"));
  expect(await notice()).toBeUndefined();
});

test.each([
  ["died", startIn("b")],
  ["was told to leave", undefined],
])("a day after the member of a zone %s, the command is %s", async (end, next) => {
  const { service, cluster, beatAll, notice, post } = await scene("a1 b1 c1");
  const [gone] = cluster.members.splice(1, 1);
  const others = ["a1", "c1"];
  const report = {
    clusterId: cluster.clusterId,
    members: [...cluster.members, gone],
    raftIndex: 5,
  };
  await service.pass(20 * deadAfter);
  for (const name of others) await cluster.beat(name, { zone: name[0], cluster: report });
  expect((await cluster.health()).problems[0].next).toBe(startIn("b"));
  if (end !== "died") await post("leave", gone);
  await beatAll();
  if (end === "died") expect((await cluster.health()).problems[0].next).toBe(startIn("b"));
  cluster.members.push(cluster.memberOf("a2"));
  await service.pass(24 * 3_600_000);
  await beatAll();
  await beatAll();
  expect((await cluster.token.show()).agents.map(({ name }) => name)).toEqual(["a1", "a2", "c1"]);
  expect((await notice())?.next).toBe(next);
});

test.each([
  ["a1 b1 c1", true],
  ["x1 x2 x3", false],
])("beside %s, the install line asks for a zone: %s", async (voters, asks) => {
  const { cluster } = await scene(voters);
  expect(admissionTo(await cluster.token.show()).note.includes("--zone")).toBe(asks);
});
