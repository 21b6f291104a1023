import { expect, test, vi } from "vitest";
import { heartbeatAnswerSchema } from "../../src/api/token-view.ts";
import { openStore } from "../../src/store/open.ts";
import { adminKey, call, tokenAt } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { deadAfter, listed, madeUpCluster, shortOf, tick } from "../support/fleet.ts";
import { startService } from "../support/service.ts";

const secret = "s".repeat(16);
const withMark = (index) => ({ mark: { term: 2, index, secret } });

async function setUp() {
  const db = await emptyDatabase();
  const service = await startService({ db, policy: { grace: 0 } });
  const token = await service.newToken(3);
  const cluster = await madeUpCluster(token);
  await cluster.beat("a", withMark(0));
  await service.pass(1);
  const { stamp } = await cluster.beat("a", withMark(1));
  /** Lets an interval pass, in which these members report. */
  const round = async (index, names = "abc", changes = {}) => {
    await service.pass(tick);
    const answers = [];
    for (const name of names)
      answers.push(await cluster.beat(name, { ...(name === "a" && withMark(index)), ...changes }));
    return answers;
  };
  return { db, service, token, cluster, stamp, round };
}

test("a repeated heartbeat neither reads nor writes its token, and gets 204 while its stamp holds", async () => {
  const { service, token, stamp, round } = await setUp();
  const spies = [vi.spyOn(service.store, "update"), vi.spyOn(service.store, "get")];
  for (let index = 2; index < 8; index++) {
    expect(await round(index, "abc", { knownStamp: stamp })).toEqual(Array(3).fill(undefined));
    expect(await service.store.findDueReviews(service.registry.moment().now, 5)).toEqual([]);
  }
  for (const spy of spies) expect(spy).not.toHaveBeenCalled();
  expect(await token.show()).toMatchObject({
    health: { status: "healthy" },
    marks: [{ index: 7 }],
  });

  await token.order("resize", { size: 5 });
  expect(await round(8, "a", { knownStamp: stamp })).toMatchObject([{ targetSize: 5 }]);
});

test("one that names no stamp gets the whole token, as fresh as a read", async () => {
  const { service, token, stamp, round } = await setUp();
  await round(2);
  const update = vi.spyOn(service.store, "update");
  const answer = (await round(3)).at(-1);
  expect(update).not.toHaveBeenCalled();
  expect(heartbeatAnswerSchema.parse(answer)).toEqual({
    ...(await token.show()),
    refusal: null,
    stamp,
  });
  expect(answer.agents.map(({ downFor }) => downFor)).toEqual([0, 0, 0]);
});

test("a member whose pulses stop is late, then dead, and lists and the other agents are told", async () => {
  const { service, token, stamp, round } = await setUp();
  await round(2);
  for (let time = 0; time < 3 * tick; time += tick) await round(2, "ab");
  expect(await listed(service.origin, "health=degraded")).toEqual([token.name]);
  await round(2);
  expect(await listed(service.origin, "health=healthy")).toEqual([token.name]);
  for (let time = tick; time < deadAfter; time += tick) {
    expect(await round(2, "ab", { knownStamp: stamp })).toEqual([undefined, undefined]);
    await listed(service.origin, "health=degraded");
  }
  const [answer] = await round(2, "ab", { knownStamp: stamp });
  expect(answer.agents.at(-1)).toMatchObject({ isLive: false, notServingFor: deadAfter });
  expect((await token.timeline()).at(-1).message).toBe("c is dead");
});

test("a pulse raises only its own secret's mark, and never lowers it", async () => {
  const { token, round } = await setUp();
  await round(50, "a");
  await round(0, "a", { mark: { term: 2, index: 900, secret: "x".repeat(16) } });
  for (const index of [40, 41]) await round(index, "a");
  expect((await token.show()).marks.map(({ index }) => index)).toEqual([900, 50]);
  await token.order("rollback");
  expect((await token.show()).marks).toEqual([]);
});

test("a pulse needs the digest, which nothing stored gives away, and counts only on its own token", async () => {
  const { service, token, cluster } = await setUp();
  const beat = { ...cluster.memberOf("a"), activity: "supervise", detail: "", deadAfter };
  const json = { ...beat, memberId: beat.id, isRunning: true, ...withMark(2) };
  const post = (api, route, json) => call(`${api}/${route}`, { method: "POST", json });
  await post(token.api, "heartbeat", json);
  await service.pass(1);
  const { cluster: stored } = await service.stored(token);
  const pulse = { ...shortOf(json), knownStamp: stored.unchanged.stamp, markIndex: 9 };
  expect(JSON.stringify(stored)).not.toContain(pulse.digest);
  for (const [api, changes, status] of [
    [token.api, { digest: stored.agents[0].repeat.fingerprint }, 409],
    [(await service.newToken(3)).api, {}, 409],
    [token.api, { markIndex: -1 }, 400],
    [token.api, { markIndex: "10" }, 400],
    [token.api, {}, 204],
  ])
    expect((await post(api, "pulse", { ...pulse, ...changes })).status).toBe(status);

  await service.pass(1);
  // As a proxy may pass it on, in chunks.
  const news = await fetch(`${token.api}/pulse`, {
    ...{ method: "POST", headers: { "Content-Type": "application/json" }, duplex: "half" },
    body: new Blob([JSON.stringify({ ...pulse, knownStamp: "old", markIndex: 11 })]).stream(),
  });
  expect(await news.json()).toMatchObject({ refusal: null, marks: [{ index: 11 }] });
});

test("a whole fleet that falls late is reviewed, batch by batch", async () => {
  const service = await startService({ policy: { grace: 0 } });
  const clusters = [];
  while (clusters.length < 60) clusters.push(await madeUpCluster(await service.newToken(1), ["a"]));
  await service.pass(3 * tick);
  const { now } = service.registry.moment();
  expect(await service.store.findDueReviews(now, 25)).toHaveLength(25);
  await Promise.all([service.review(), clusters.at(-1).beat("a")]);
  expect(await service.store.findDueReviews(now, 25)).toEqual([]);
  expect(await listed(service.origin, "health=healthy")).toEqual([clusters.at(-1).token.name]);
});

test("pulses end with their token's life", async () => {
  const { token, cluster, stamp, round } = await setUp();
  await round(2);
  await token.order("reset", { force: true });
  expect(await round(3, "a", { knownStamp: stamp })).toMatchObject([{ life: 2, agents: [] }]);
  await call(`${token.api}`, { method: "DELETE", key: adminKey });
  await expect(cluster.beat("a", withMark(4))).rejects.toThrow("no such token");
});

test("a stop keeps the pulses, and an outage is nobody's silence but the already dead's", async () => {
  const { db, service, token, round } = await setUp();
  for (let time = 0; time < deadAfter; time += tick) await round(2, "ab");
  await round(77, "ab");
  await service.review();
  const stoppedAt = service.registry.moment().now;
  await service.stop();
  await service.store.close();
  const store = await openStore(db);
  await store.replicas?.confirmListening(stoppedAt + deadAfter, -1);
  await store.close();

  const { origin } = await startService({ db, clock: () => stoppedAt + deadAfter });
  const { agents, marks } = await tokenAt(`${origin}/${token.name}`).show();
  expect(marks).toMatchObject([{ index: 77 }]);
  expect(agents.map(({ downFor, notServingFor }) => [downFor, notServingFor])).toEqual([
    [0, 0],
    [0, 0],
    Array(2).fill(2 * deadAfter + tick + 1),
  ]);
  expect(agents[0].seenAt).toBe(new Date(stoppedAt).toISOString());
});

test.runIf(process.env.TEST_DATABASE === "postgres")(
  "every replica sees a pulse as soon as it is answered",
  async () => {
    const { db, service, token, stamp, round } = await setUp();
    const other = await startService({
      db,
      policy: { grace: 0 },
      clock: () => service.registry.moment().now,
    });
    for (let index = 2; index < 8; index++) {
      await round(index, "abc", { knownStamp: stamp });
      const { health, agents, marks } = await tokenAt(`${other.origin}/${token.name}`).show();
      expect(await token.show()).toMatchObject({ health, agents, marks });
      expect([health.status, marks[0].index]).toEqual(["healthy", index]);
    }
  },
);

test.for([
  ["{", 400],
  ['{"name":"a"}', 400],
  [`"${"x".repeat(600_000)}"`, 413],
])("a bad heartbeat is refused as by any other route: %#", async ([body, status]) => {
  const token = await (await startService()).newToken(1);
  const headers = { "Content-Type": "application/json" };
  const answer = await call(`${token.api}/heartbeat`, { method: "POST", body, headers });
  expect([answer.status, answer.body.status]).toEqual([status, status]);
});
