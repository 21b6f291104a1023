import { expect, test } from "vitest";
import { needsAction } from "../../src/api/diagnosis.ts";
import { doctor } from "../../src/index.ts";
import { leaderless } from "../support/causes.ts";
import { call } from "../support/client.ts";
import { allMetrics, deadAfter, listed, madeUpCluster, tick } from "../support/fleet.ts";
import { muster } from "../support/muster.ts";
import { freePort } from "../support/scratch.ts";
import { startService } from "../support/service.ts";

/** Three agents have just filled a token. */
async function founding() {
  const service = await startService();
  const token = await service.newToken(3);
  const port = await freePort();
  const names = ["a", "b", "c"];
  const beat = (name, changes = {}) =>
    call(`${token.api}/heartbeat`, {
      method: "POST",
      json: {
        ...{ name, peerUrls: [`http://127.0.0.${names.indexOf(name) + 1}:${port}`], deadAfter },
        ...{ clientUrls: [], activity: "found", detail: "", isRunning: false, ...changes },
      },
    });
  for (const name of names) await beat(name, { register: token.url });
  return {
    ...{ service, token, beat },
    async pass(ticks, heard = names) {
      for (let left = ticks; left > 0; left--) {
        await service.pass(tick);
        for (const name of heard) await beat(name, { isRunning: true });
      }
    },
    async seen() {
      const { status, isStarting, problems } = (await token.show()).health;
      return [status, isStarting, problems[0]?.code];
    },
  };
}

test("a new cluster is starting for every reader, and neither down nor healthy", async () => {
  const { service, token, seen } = await founding();
  expect(await seen()).toEqual(["unknown", true, undefined]);
  expect(await listed(service.origin, "health=down")).toEqual([]);
  expect(await allMetrics(service.origin)).not.toMatch(/"(down|healthy)"} 1/);
  const { code, stdout } = await muster(["status", token.url]);
  expect([code, stdout]).toEqual([1, expect.stringContaining("is starting: 0 of 3 voters up")]);
  const report = await doctor({ url: token.url });
  expect(report.findings.filter(({ severity }) => severity !== "info")).toMatchObject([
    { code: "cluster-starting" },
  ]);
  expect(needsAction(report)).toBe(true);
});

test("one that does not come up is down after a minute, with nothing to recover", async () => {
  const { service, token, pass, seen } = await founding();
  await pass(5);
  expect(await seen()).toEqual(["unknown", true, undefined]);
  await service.pass(tick);
  expect(await listed(service.origin, "health=down")).toEqual([token.name]);
  const [problem] = (await token.show()).health.problems;
  expect(problem.message).toContain("has not come up");
  expect(JSON.stringify(problem)).not.toContain("recover");
});

test("founders that fall silent or crash are told sooner", async () => {
  const { beat, pass, seen } = await founding();
  await pass(3, ["a", "b"]);
  expect(await seen()).toEqual(["degraded", undefined, "member-silent"]);
  await beat("b", { crash: "panic" });
  expect(await seen()).toEqual(["down", undefined, "no-quorum"]);
});

test("founders that are mostly silent may have served unseen, and a recovery is offered", async () => {
  const { token, pass } = await founding();
  await pass(7, ["a"]);
  const [{ message, next }] = (await token.show()).health.problems;
  expect(message).toMatch(/^No member is known to serve.* only cut off/);
  expect(next).toContain("muster recover");
});

test("an adopted cluster has served, and gets no time to start", async () => {
  const service = await startService();
  const token = await service.newToken(1);
  const node = {
    name: "a",
    peerUrls: ["http://a.example:2380"],
    clientUrls: ["http://a.example:2379"],
  };
  const json = { ...node, deadAfter, activity: "wait", detail: "", isRunning: true };
  const beat = () => call(`${token.api}/heartbeat`, { method: "POST", json });
  await beat();
  const members = [{ ...node, id: "a1", isLearner: false }];
  await token.order("adopt", { clusterId: "c1", members, raftIndex: 5, force: true });
  await beat();
  const { status, isStarting } = (await token.show()).health;
  expect([status, isStarting]).toEqual(["down", undefined]);
});

test("a cluster that has served gets no time to start, however young", async () => {
  const { beat, seen } = await founding();
  for (const isServing of [true, false])
    for (const name of ["a", "b", "c"]) await beat(name, { isRunning: true, isServing });
  expect(await seen()).toEqual(["down", undefined, "no-quorum"]);
});

test("a learner is starting until it has served, also one that replaces itself", async () => {
  const service = await startService();
  const cluster = await madeUpCluster(await service.newToken(3));
  const state = async () => (await cluster.health()).members.at(-1).state;
  await service.pass(tick);
  await cluster.standBy("c");
  cluster.members[2] = cluster.memberOf("c", { id: "c2", name: "", isLearner: true });
  await cluster.beat("a");
  expect([await state(), await cluster.codes()]).toEqual(["starting", ["below-size"]]);
  await cluster.beat("c", { memberId: "c2" });
  await cluster.beat("c", { ...leaderless, memberId: "c2" });
  expect(await state()).toBe("no-leader");
});
