import { expect, test } from "vitest";
import { limits } from "../../src/discovery/limits.ts";
import { leaderless, start } from "../support/causes.ts";
import { tokenAt } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { madeUpCluster, tick } from "../support/fleet.ts";
import { day, startService } from "../support/service.ts";

const names = ["a", "b", "c"];

async function setUp(options = {}) {
  const service = await startService(options);
  const token = await service.newToken(3);
  const cluster = await madeUpCluster(token);
  const loseLeader = async () => {
    for (const name of names) await cluster.beat(name, leaderless);
  };
  return { service, token, cluster, loseLeader };
}

const outagesOf = async (token) =>
  (await token.timeline()).flatMap(({ kind, outage }) => (outage ? `${kind} ${outage}` : []));

test("a loss of quorum and its return are recorded once, and one member's trouble is neither", async () => {
  const { token, cluster, loseLeader } = await setUp();
  await cluster.beat("a", leaderless);
  expect(await outagesOf(token)).toEqual([]);
  await loseLeader();
  await loseLeader();
  await cluster.beatAll();
  expect(await outagesOf(token)).toEqual(["quorum began", "quorum ended"]);
});

test("agents that are all cut off are a silence, until one tells of a lost quorum", async () => {
  const { service, token, cluster } = await setUp();
  const fallSilent = () => service.pass(3 * tick).then(() => service.review());
  await fallSilent();
  await cluster.beatAll();
  await service.review();
  expect(await outagesOf(token)).toEqual(["silence began", "silence ended"]);
  await fallSilent();
  await cluster.beat("a", leaderless);
  await fallSilent();
  expect((await outagesOf(token)).slice(2)).toEqual(["silence began", "quorum began"]);
});

test("a recovery is offered with a warning while a silent majority may still serve", async () => {
  const { service, cluster, loseLeader } = await setUp();
  const advice = async () => {
    const [{ message, note }] = (await cluster.health()).problems;
    return `${message}. ${note}`;
  };
  await service.pass(3 * tick);
  await cluster.beat("a", leaderless);
  expect(await advice()).toMatch(
    /unless b.* c are only cut off.*only when you know that .* are off/,
  );
  await loseLeader();
  expect(await advice()).toMatch(/^The cluster has no quorum(?!.* off)/);
});

test.each([
  [false, []],
  [true, ["quorum began"]],
])("the service's own outage neither begins nor ends one: down is %s", async (isDown, expected) => {
  const db = await emptyDatabase();
  const { service, token, loseLeader } = await setUp({ db });
  if (isDown) await loseLeader();
  await service.stop();
  await service.store.close();
  // Replicas go by the database's clock.
  if (service.store.replicas) await new Promise((resolve) => setTimeout(resolve, 3100));
  const again = await startService({ db, clock: () => start + day });
  await again.review();
  expect(await outagesOf(tokenAt(`${again.origin}/${token.name}`))).toEqual(expected);
});

test("a flapping cluster keeps the rest of its timeline", async () => {
  const service = await startService();
  const token = await service.newToken(1);
  const cluster = await madeUpCluster(token, ["a"]);
  const before = await token.timeline();
  for (let flaps = 0; flaps < limits.timelineEvents / 2 + 5; flaps++)
    for (const changes of [leaderless, {}]) await cluster.beat("a", changes);
  const after = await token.timeline();
  expect([after.length, after.at(-1).outage]).toEqual([limits.timelineEvents, "ended"]);
  expect(after.slice(0, before.length)).toEqual(before);
});
