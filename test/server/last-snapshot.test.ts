import { expect, test } from "vitest";
import { allMetrics, madeUpCluster, tick } from "../support/fleet.ts";
import { startService } from "../support/service.ts";
import { hour } from "../support/wrong-clock.ts";

const start = Date.UTC(2030, 0, 1);
const iso = (at) => new Date(at).toISOString();

test.for([0, 5 * hour, -5 * hour])(
  "the last snapshot is dated by the service when its node's clock is %d ms ahead",
  async (lead) => {
    const service = await startService();
    const cluster = await madeUpCluster(await service.newToken(3));
    const last = { at: start - tick + lead, revision: 7 };
    await cluster.beat("c", { snapshots: { last: { at: start + 9 * hour, revision: 6 } } });
    await cluster.beat("a", { snapshots: { last, age: tick } });
    await service.pass(tick);
    // Only a pulse is answered with a stamp.
    expect(await cluster.beat("a", { snapshots: { last, age: 2 * tick } })).toHaveProperty("stamp");
    // Another agent has found it in the store, and its own has restarted.
    for (const name of ["b", "a"]) await cluster.beat(name, { snapshots: { last } });
    expect((await cluster.health()).snapshot).toEqual({ at: iso(start - tick), revision: 7 });
    expect(await allMetrics(service.origin)).toMatch(
      new RegExp(`snapshot_timestamp_seconds.* ${(start - tick) / 1000}\n`),
    );
  },
);

const at = (revision, more = {}) => ({
  snapshots: { last: { at: start - hour + revision, revision }, ...more },
});
const stopped = { isRunning: false, isServing: false, cluster: undefined };

async function clusterWithSnapshots() {
  const service = await startService();
  const cluster = await madeUpCluster(await service.newToken(3));
  await cluster.beat("a", at(5));
  await cluster.beat("b", at(9));
  return { service, cluster, revision: async () => (await cluster.health()).snapshot?.revision };
}

test("the last snapshot stays while agents restart, die and are replaced in an outage", async () => {
  const { service, cluster, revision } = await clusterWithSnapshots();
  const { snapshot } = await cluster.health();
  await cluster.beat("b", stopped);
  await cluster.beat("b", { isServing: false, snapshots: {} });
  await cluster.beat("a", at(5));
  expect(await revision()).toBe(9);
  await service.pass(hour);
  for (const name of ["a", "b", "c", "d"]) await cluster.standBy(name);
  await cluster.beat("c", { snapshots: { hasNone: true } });
  expect((await cluster.health()).snapshot).toEqual(snapshot);
  await cluster.token.order("reset", { force: true });
  expect(await revision()).toBeUndefined();
});

test("it goes back once the agent that saw it has looked again, and found it gone", async () => {
  const { cluster, revision } = await clusterWithSnapshots();
  await cluster.beat("b", { snapshots: {} });
  await cluster.beat("b", at(3));
  expect(await revision()).toBe(5);
  await cluster.beat("a", { snapshots: { hasNone: true } });
  expect(await revision()).toBe(3);
  await cluster.beat("b", { snapshots: { hasNone: true } });
  expect(await revision()).toBeUndefined();
});

test("one that is taken later is the last, and a node that is no member has no say", async () => {
  const { service, cluster, revision } = await clusterWithSnapshots();
  await cluster.standBy("stranger", at(1e9));
  expect(await revision()).toBe(9);
  await service.pass(hour);
  await cluster.beat("c", at(7, { age: 0 }));
  await cluster.beat("b", at(9));
  expect(await revision()).toBe(7);
});
