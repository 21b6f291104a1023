import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { adminKey, call, tokenAt } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { listed, madeUpCluster } from "../support/fleet.ts";
import { serve } from "../support/muster.ts";
import { freePort } from "../support/scratch.ts";
import { day, minute, startService } from "../support/service.ts";
import { hour, wrongClock } from "../support/wrong-clock.ts";

const serveBy = (clock, db?, flags = []) =>
  serve(flags, { db, env: { DISC_ADMIN_KEY: adminKey, ...clock.env } });
const post = (token, route, json) => call(`${token.api}/${route}`, { method: "POST", json });
const takeLease = async (token, holder, duration) =>
  (await post(token, "lease", { holder, duration, ignoresDrain: true })).status < 300;
const statesOf = async (token) => (await token.show()).health.members.map(({ state }) => state);
const quick = { deadAfter: 3000 };
const poll = (read) => expect.poll(read, { timeout: 15_000, interval: 200 });

/** A database that a service has left, whose clock was so far ahead. */
async function storedAhead(lead, fill) {
  const db = await emptyDatabase();
  const settings = { address: { host: "127.0.0.1", port: await freePort() } };
  const earlier = await startService({ db, settings, clock: () => Date.now() + lead });
  const token = await earlier.newToken(3);
  const filled = await fill(token);
  await earlier.stop();
  await earlier.store.close();
  const port = ["--addr", `127.0.0.1:${earlier.port}`];
  return { token, filled, restart: (...flags) => serve([...port, ...flags], { db }) };
}

test("a step forward leaves members up, and ends no lease, drain, question or token", async () => {
  const clock = wrongClock();
  const service = await serveBy(clock, undefined, ["--gcfreq", "1s"]);
  const [token, unused] = [await service.newToken(3), await service.newToken(3)];
  const cluster = await madeUpCluster(token);
  await takeLease(token, "one", minute);
  await post(token, "drain", { name: "c", duration: 30 * minute });
  await post(token, "inquiries/holdings", {});

  clock.set(400 * day);
  await sleep(2500);
  const { health, readUrl, drain } = await token.show();
  expect([health.status, health.votersUp, drain?.name]).toEqual(["healthy", 3, "c"]);
  expect((await call(readUrl)).status).toBe(200);
  expect(await listed(service.origin, "health=healthy")).toEqual([token.name]);
  expect(await takeLease(token, "another", minute)).toBe(false);
  expect((await cluster.beat("a")).inquiries).toHaveLength(1);
  expect((await unused.show()).state).toBe("unused");
});

test("after a step back a silent member dies, and a lease and a drain end, on time", async () => {
  const clock = wrongClock();
  const token = await (await serveBy(clock)).newToken(3);
  const cluster = await madeUpCluster(token);
  await cluster.beat("c", quick);
  await takeLease(token, "one", 3000);
  await post(token, "drain", { name: "b", duration: 3000 });

  clock.set(-5 * hour);
  await poll(() => statesOf(token)).toEqual(["up", "up", "dead"]);
  await poll(() => takeLease(token, "another", minute)).toBe(true);
  await poll(async () => (await token.show()).drain).toBeNull();
});

test("a service that starts behind what it has stored goes on from there", async () => {
  const { token, filled, restart } = await storedAhead(5 * hour, async (token) => {
    const cluster = await madeUpCluster(token);
    await cluster.beat("c", quick);
    await takeLease(token, "one", 3000);
    await post(token, "drain", { name: "b", duration: 30 * minute });
    return cluster;
  });
  await restart();
  await filled.beat("a", { knownStamp: "old" });
  await poll(() => statesOf(token)).toEqual(["up", "up", "dead"]);
  await poll(() => takeLease(token, "another", minute)).toBe(true);
  const { drain, agents } = await token.show();
  expect(Math.abs(Date.parse(drain.until) - Date.now() - 30 * minute)).toBeLessThan(minute);
  expect(agents.filter(({ seenAt }) => Date.parse(seenAt) > Date.now() + 1000)).toEqual([]);
});

test("a cluster that was stored in the future, and of which no agent is left, goes down", async () => {
  const { token, restart } = await storedAhead(5 * hour, async (token) => {
    const cluster = await madeUpCluster(token);
    for (const name of ["a", "b", "c"]) await cluster.beat(name, quick);
  });
  await restart();
  await poll(() => listed(new URL(token.url).origin, "health=down")).toEqual([token.name]);
});

test.runIf(process.env.TEST_DATABASE === "postgres")(
  "replicas whose clocks disagree by hours agree on health and on the lease",
  async () => {
    const behind = await serveBy(wrongClock(-3 * hour));
    const ahead = await serveBy(wrongClock(3 * hour), behind.db);
    const token = await behind.newToken(3);
    const there = tokenAt(`${ahead.origin}/${token.name}`);
    const cluster = await madeUpCluster(token);
    await takeLease(token, "one", minute);
    expect(await statesOf(there)).toEqual(["up", "up", "up"]);
    expect(await takeLease(there, "another", minute)).toBe(false);
    await cluster.beat("c", quick);
    for (const each of [token, there])
      await poll(() => statesOf(each)).toEqual(["up", "up", "dead"]);
  },
);

test("a service that starts far ahead expires nothing by the step, and tokens still expire", async () => {
  const { token, restart } = await storedAhead(-400 * day, async (token) => token.fill("a"));
  await restart("--gcfreq", "1s", "--minage", "10s");
  await sleep(2500);
  const states = (state) => listed(new URL(token.url).origin, `state=${state}`);
  expect(await states("forming")).toEqual([token.name]);
  await expect.poll(() => states("expired")).toEqual([token.name]);
});
