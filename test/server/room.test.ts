import { describe, expect, test } from "vitest";
import { refuseGrowth } from "../../src/fleet/room.ts";
import { parseBytes } from "../../src/text/bytes.ts";
import { adminKey, apiAs, call, newTeam, tokenAt } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { allMetrics, deadAfter, madeUpCluster } from "../support/fleet.ts";
import { day, startService } from "../support/service.ts";

const mebibyte = 1024 * 1024;
const start = (options = {}) =>
  startService({ settings: { trustProxy: "x-real-ip" }, strangerRoom: mebibyte, ...options });
const mint = ({ origin }, address) => call(`${origin}/new`, { headers: { "X-Real-IP": address } });
const strangers = ({ origin }, query = "") => apiAs(origin, adminKey).get(`/strangers?${query}`);
const purge = async ({ origin }, body) =>
  (await apiAs(origin, adminKey).send("POST", "/strangers/purge", { dryRun: false, ...body })).body;

async function keyless(service, address = "10.0.0.1") {
  const { status, text, headers } = await mint(service, address);
  return status === 200 ? tokenAt(text, headers.get("x-muster-key")) : undefined;
}

/** Writes so many notes of 4 KB at once. */
const stuff = ({ url }, count) =>
  Promise.all(
    Array.from({ length: count }, (_, key) =>
      call(`${url}/_${key}`, { method: "PUT", form: { value: "x".repeat(4000) } }),
    ),
  );

/** Makes and stuffs tokens until an address may make no more. */
async function hoard(service, address) {
  const tokens = [];
  for (
    let token = await keyless(service, address);
    token;
    token = await keyless(service, address)
  ) {
    tokens.push(token);
    await stuff(token, 15);
  }
  return tokens;
}

describe("the strangers' room", () => {
  test("one address leaves room to the others, and a full room stops no team and no running cluster", async () => {
    const service = await start();
    const cluster = await madeUpCluster(await keyless(service));
    const [junk] = await hoard(service, "10.0.0.1");
    expect(await mint(service, "10.0.0.1")).toMatchObject({
      status: 429,
      text: expect.stringMatching(/from one address.*muster token purge/),
    });
    expect((await stuff(junk, 40)).at(-1).text).toContain("muster token edit URL --owner");
    const bystander = await keyless(service, "10.0.0.2");
    await bystander.fill("a", "b", "c");
    expect((await bystander.show()).state).toBe("complete");

    for (let host = 3; host < 9; host++) await hoard(service, `10.0.0.${host}`);
    expect((await mint(service, "10.0.1.1")).status).toBe(429);
    expect((await strangers(service)).bytes).toBeLessThan(mebibyte);
    expect(await allMetrics(service.origin)).toMatch(/^muster_stranger_room_used_ratio (1|0\.99)/m);

    const team = await newTeam(service.origin, "payments");
    for (const token of [await service.newToken(), await team.make({})])
      expect((await stuff(token, 40)).map(({ status }) => status)).toEqual(Array(40).fill(201));
    expect((await cluster.token.order("resize", { size: 5 })).status).toBe(200);
    cluster.members.push(cluster.memberOf("d"), cluster.memberOf("e"));
    await cluster.beatAll("a", "b", "c", "d", "e");
    expect(await cluster.health()).toMatchObject({ status: "healthy", votersUp: 5 });
    const ask = await call(`${cluster.token.api}/inquiries/holdings`, { method: "POST" });
    expect(ask.status).toBeLessThan(300);

    await apiAs(service.origin, adminKey).order(junk, "edit", { owner: "payments" });
    expect((await stuff(junk, 40)).at(-1).status).toBe(201);
  });

  test("what is counted is what a restart or another replica finds", async () => {
    const db = await emptyDatabase();
    const service = await start({ db });
    const [kept, rotated, deleted, claimed] = await Promise.all(
      [1, 2, 3, 4].map(() => keyless(service)),
    );
    await Promise.all([
      stuff(kept, 5),
      stuff(deleted, 5),
      madeUpCluster(claimed),
      madeUpCluster(rotated),
    ]);
    await rotated.rotate("?force=true");
    await call(deleted.api, { method: "DELETE", key: deleted.key });
    await apiAs(service.origin, adminKey).order(claimed, "pin");
    const counted = ({ registry: { room } }) => [room.bytes, room.largestSources(9)];
    if (!service.store.replicas) await service.store.close();
    const next = await start({ db });
    expect(counted(next)[1]).toMatchObject([{ source: "10.0.0.1", tokens: 3 }]);
    await expect.poll(() => counted(service)).toEqual(counted(next));
    if (!service.store.replicas) return;
    await hoard(service, "10.0.0.1");
    await expect
      .poll(async () => (await mint(next, "10.0.0.1")).status, { timeout: 30_000 })
      .toBe(429);
  });

  test("their audit events have a share, beyond which only their own oldest go", async () => {
    const service = await start({ strangerRoom: 64 * 1024 });
    await service.newToken();
    const token = await keyless(service);
    for (let turn = 0; turn < 20; turn++)
      await token.order(turn % 2 ? "unpin" : "pin", { reason: `${turn} ${"why ".repeat(120)}` });
    await service.registry.room.trimEvents();
    await expect.poll(() => service.store.strangers.eventBytes()).toBeLessThan(16 * 1024);
    const { events } = await apiAs(service.origin, adminKey).get("/audit");
    expect(events[0].reason).toMatch(/^19 /);
    expect(events.filter(({ kind }) => kind === "created")).toMatchObject([{ actor: "admin" }]);
  });

  test("once it is crowded, a pin keeps no junk, and no token that has had a cluster goes", async () => {
    const service = await start();
    const [unused, formed, bloated, reset] = await Promise.all(
      [1, 2, 3, 4].map(() => keyless(service, "10.0.0.2")),
    );
    for (const token of [formed, bloated, reset]) await token.fill("a", "b", "c");
    await stuff(bloated, 20);
    await reset.order("reset", { force: true });
    const warns = async ({ api }) => {
      const { text } = await call(`${api}/preview`, { method: "POST", json: { order: "pin" } });
      return text.includes("a crowded service may still delete it");
    };
    const admins = await apiAs(service.origin, adminKey).make({});
    expect(await Promise.all([unused, formed, admins].map(warns))).toEqual([true, false, false]);
    for (const token of [unused, formed, bloated, reset]) await token.order("pin");
    const pins = () =>
      Promise.all(
        [unused, formed, bloated, reset].map(async (token) => (await token.show()).pinned),
      );
    await service.pass(8 * day);
    await service.sweep();
    expect(await service.stored(unused)).toBeDefined();

    const junk = await hoard(service, "10.0.0.1");
    for (const token of junk) await token.order("pin");
    await service.pass(8 * day);
    await service.sweep();
    expect(await pins()).toEqual([undefined, true, false, true]);
    await expect.poll(async () => (await strangers(service)).count).toBe(3);
  });

  test("the admin finds the largest, and deletes in bulk all that are not in use", async () => {
    const service = await start({ strangerRoom: 0 });
    const cluster = await madeUpCluster(await keyless(service));
    const dead = await madeUpCluster(await keyless(service));
    const [large, other, own] = [
      await keyless(service),
      await keyless(service, "2001:db8::5"),
      await service.newToken(),
    ];
    await stuff(large, 20);
    await Promise.all(Array.from({ length: 120 }, () => keyless(service)));
    await service.pass(2 * deadAfter);
    await cluster.beatAll();
    await service.review();
    const page = await strangers(service, "limit=1");
    // Among replicas, a count that ran beside a write is put right by the next.
    await expect.poll(async () => (await strangers(service)).count).toBe(124);
    expect(page).toMatchObject({ tokens: [{ url: large.url, source: "10.0.0.1" }] });
    expect((await strangers(service, `cursor=${page.next}&largerThan=9000`)).tokens).toHaveLength(
      2,
    );
    expect((await strangers(service, "source=2001:db8::9")).tokens).toMatchObject([
      { url: other.url },
    ]);

    const dry = await purge(service, { dryRun: true, source: "10.0.0.1" });
    expect(dry).toMatchObject({ tokens: 122, clusters: 1, spared: 1, next: null });
    await service.pass(1000);
    const later = await keyless(service);
    const { tokens, bytes } = dry;
    expect(await purge(service, { source: "10.0.0.1", madeBy: dry.at })).toMatchObject({
      tokens,
      bytes,
    });
    const remains = (...some) =>
      Promise.all(some.map(async (token) => !!(await service.stored(token))));
    expect(await remains(large, dead.token, cluster.token, other, later)).toEqual([
      false,
      false,
      true,
      true,
      true,
    ]);
    const { events } = await apiAs(service.origin, adminKey).get("/audit");
    expect(events.filter(({ kind }) => kind === "deleted")).toHaveLength(2);
    expect((await purge(service, { force: true })).tokens).toBe(3);
    expect(await remains(own)).toEqual([true]);
  });

  test("a purge spares a cluster that is down, if it has been monitored since before an upgrade", async () => {
    const service = await start();
    const { token } = await madeUpCluster(await keyless(service));
    await service.registry.apply(token.name, ({ tags }) => ({
      tags: { ...tags, stranger: { ...tags.stranger, isMonitored: true } },
    }));
    await service.pass(2 * deadAfter);
    await service.review();
    expect((await token.show()).health.status).toBe("down");
    expect(await purge(service, {})).toMatchObject({ tokens: 0, spared: 1 });
    expect(await purge(service, { force: true })).toMatchObject({ tokens: 1, clusters: 1 });
  });

  test("a purge spares agents that the service could not hear", async () => {
    const service = await start();
    await madeUpCluster(await keyless(service));
    await service.pass(2 * deadAfter);
    service.registry.listening.noteOutage();
    expect(await purge(service, {})).toMatchObject({ tokens: 0, spared: 1 });
  });

  test("a write that does not grow is never refused", () => {
    expect(refuseGrowth(undefined, 0, { limit: 1, all: 9, own: 9 })).toBeUndefined();
  });

  test("sizes are read as people type them", () => {
    const sizes = ["0", "256MiB", "2gb", "1.5 Ki", "10B", "256", "-1MB", "1Mx"].map(parseBytes);
    expect(sizes).toEqual([0, 256 * mebibyte, 2e9, 1536, 10, undefined, undefined, undefined]);
  });
});

test("a stranger's cluster is counted and listed, and is monitored once it is claimed", async () => {
  const service = await start();
  const admin = apiAs(service.origin, adminKey);
  const { token } = await madeUpCluster(await keyless(service));
  await (await keyless(service)).fill("a", "a");
  await service.pass(2 * deadAfter);
  expect(await admin.get("/prometheus")).toEqual([]);
  expect((await call(`${(await token.show()).readUrl}/prometheus`)).body).toHaveLength(3);
  const metrics = await allMetrics(service.origin);
  expect(metrics).not.toMatch(/^muster_cluster_/m);
  expect(metrics).toMatch(/^muster_unmonitored_clusters\{health="\w+"\} 1/m);
  expect(metrics).toContain("\nmuster_unmonitored_stuck_tokens 1");
  expect(metrics.match(/^muster_token_events_total(?!.*unmonitored).*/gm)).toBeNull();
  expect((await strangers(service, "unmonitored=true")).tokens).toMatchObject([{ url: token.url }]);

  await admin.order(token, "edit", { owner: "admin" });
  expect(await admin.get("/prometheus")).toHaveLength(3);
  expect(await allMetrics(service.origin)).not.toMatch(/^muster_unmonitored_clusters.* 1/m);
});

test.each(["kubernetesproduction", "etcd-cluster-production-eu-west-1"])(
  "hosts that are named after the token %s stay in Prometheus and in the read URL",
  async (name) => {
    const { origin } = await start();
    const token = tokenAt(`${origin}/v2/keys/${name}`);
    await call(`${token.url}/_config/size?value=1`, { method: "PUT", key: adminKey });
    await madeUpCluster(token, [`n1.${name}`]);
    const { readUrl } = await token.show();
    for (const url of [`${origin}/api/v1/prometheus`, readUrl, `${readUrl}/health`])
      expect((await call(url, { key: adminKey })).text).toContain(`n1.${name}.example:2379`);
  },
);
