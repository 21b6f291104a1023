import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { problemCodes } from "../../src/cluster/health/problems.ts";
import { doctor } from "../../src/index.ts";
import { causes, leaderless, start } from "../support/causes.ts";
import { adminKey, call, peer, tokenAt } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { allMetrics, deadAfter, listed, madeUpCluster, tick } from "../support/fleet.ts";
import { muster, musterWords, root } from "../support/muster.ts";
import { start as startProcess } from "../support/processes.ts";
import { freePort } from "../support/scratch.ts";
import { day, minute, startService } from "../support/service.ts";

async function setUp(options = {}) {
  const service = await startService(options);
  const token = await service.newToken(3);
  return { service, token, cluster: await madeUpCluster(token) };
}

/** Lets time pass in which these members stay in touch. */
async function passWith({ service, cluster }, time, ...names) {
  for (let left = time; left > 0; left -= 2 * tick) {
    await service.pass(Math.min(left, 2 * tick));
    await cluster.beatAll(...names);
  }
  await service.review();
}

const messages = async (token) =>
  (await token.timeline())
    .filter(({ kind }) => kind === "membership")
    .map(({ message }) => message);

test.each(problemCodes)(
  "%s shows on the token, in lists and in metrics, and then clears",
  async (code) => {
    const scene = await setUp();
    const { service, token, cluster } = scene;
    const [status, cause] = causes[code];
    expect(await cluster.health()).toMatchObject({
      status: "healthy",
      voters: 3,
      votersUp: 3,
      problems: [],
    });
    await cause(scene);
    const health = await cluster.health();
    expect([health.status, health.problems[0].code]).toEqual([status, code]);
    expect(await listed(service.origin, `health=${status}`)).toEqual([token.name]);
    const metrics = await allMetrics(service.origin);
    expect(metrics).toContain(`muster_clusters{health="${status}"} 1`);
    expect(metrics).toContain(`code="${code}"} 1`);
    expect(metrics).not.toContain(token.name);
    await token.order("recovery/cancel");

    await token.order("resize", { size: 3 });
    await service.pass(3 * tick);
    await cluster.beatAll();
    expect((await cluster.health()).status).toBe("healthy");
    expect(await allMetrics(service.origin)).toContain('muster_clusters{health="healthy"} 1');
    expect(readFileSync(join(root, "docs/troubleshooting.md"), "utf8")).toContain(
      `| \`${code}\` |`,
    );
  },
);

test("a member is late, then dead until it is back or replaced, and the timeline says so", async () => {
  const { service, token, cluster } = await setUp();
  const after = async (time) => {
    await passWith({ service, cluster }, time, "a", "b");
    return (await cluster.health()).members.map(({ state }) => state).join();
  };
  expect([
    await after(2 * tick),
    await after(tick),
    await after(deadAfter),
    await after(11 * deadAfter),
  ]).toEqual(["up,up,up", "up,up,late", "up,up,dead", "up,up,dead"]);
  await cluster.beat("c");
  await after(deadAfter);
  cluster.members[2] = cluster.memberOf("d");
  await cluster.beatAll("a", "b", "d");
  expect(await cluster.health()).toMatchObject({ status: "healthy", voters: 3 });
  expect(await messages(token)).toEqual([
    "c is dead",
    "c is back",
    "c is dead",
    "c is no longer a member",
    "d became a member",
  ]);
});

test("a founder that has waited for long is not dead when its token fills", async () => {
  const service = await startService();
  const token = await service.newToken(2);
  const json = {
    ...{
      name: "a",
      peerUrls: ["http://a.example:2380"],
      clientUrls: [],
      activity: "wait",
      detail: "",
    },
    ...{ deadAfter, isRunning: false, register: token.url },
  };
  const beat = () => call(`${token.api}/heartbeat`, { method: "POST", json });
  await beat();
  await service.pass(2 * deadAfter);
  await beat();
  await token.fill(peer("b", token.url, "http://b.example:2380"));
  const state = async () => (await token.show()).health.members[0].state;
  expect([await state(), await messages(token)]).toEqual(["starting", []]);
  await service.pass(deadAfter);
  expect(await state()).toBe("dead");
});

test("a standby that has waited for long is not dead when it is added", async () => {
  const { service, token, cluster } = await setUp();
  await cluster.standBy("d");
  await service.pass(2 * deadAfter);
  await cluster.beatAll();
  await cluster.standBy("d");
  const earlier = await messages(token);
  cluster.members.push(cluster.memberOf("d", { name: "", clientUrls: [], isLearner: true }));
  await cluster.beat("a");
  expect([await cluster.codes(), await messages(token)]).toEqual([[], earlier]);
  await passWith({ service, cluster }, deadAfter);
  expect(await messages(token)).toEqual([...earlier, "d is dead"]);
});

test("the command for a dead member is one that can help", async () => {
  const { service, token, cluster } = await setUp();
  const next = async () => {
    const [{ next, note }] = (await cluster.health()).problems;
    return `${next} | ${note}`;
  };
  await passWith({ service, cluster }, deadAfter, "a", "b");
  expect(await next()).toMatch(/^muster run .* or on a new machine/);
  await token.order("drain", { name: "c", duration: 30 * minute });
  expect(await next()).toMatch(
    /^muster run .* on c again, with any --name, --data-dir and URL flags that it had$/,
  );
  await cluster.beat("c", { ...leaderless, isRunning: false });
  expect(await next()).toBe("sudo muster doctor | on c");
});

test("a member whose agent is heard is not called silent", async () => {
  const { service, cluster } = await setUp();
  await service.pass(1);
  await cluster.beat("c", { ...leaderless, isRunning: false });
  expect((await cluster.health()).problems).toMatchObject([
    { code: "member-silent", message: expect.stringMatching(/^c does not serve/) },
  ]);
});

test("`muster token show` counts voters by name, and in an outage leads to the status", async () => {
  const { service, token } = await setUp();
  const shown = async () => (await muster(["token", "show", token.url])).stdout;
  expect(await shown()).not.toMatch(/^Next/m);
  await service.pass(deadAfter);
  expect(await shown()).toMatch(/^State +complete, 0 of 3 voters up, life 1$/m);
  expect(await shown()).toMatch(new RegExp(`^Next +muster status ${token.url}$`, "m"));
});

test("`muster status --wait` is not content with the heartbeats from before it began", async () => {
  const { service, token, cluster } = await setUp();
  const [program, ...words] = musterWords;
  const waiting = startProcess(program, [...words, "status", token.url, "--wait", "60s"]);
  await waiting.logged(/must confirm/);
  await passWith({ service, cluster }, 3 * tick, "a", "b");
  await waiting.logged(/c is silent/);
  await cluster.beat("c");
  expect(await waiting.logged(/is healthy: 3 of 3/)).toBeTruthy();
});

test("a cluster whose agents all fall silent goes down with no heartbeat to tell", async () => {
  const { service, token } = await setUp();
  await service.pass(3 * tick);
  expect(await listed(service.origin, "health=down")).toEqual([token.name]);
  await service.pass(deadAfter);
  await expect.poll(() => messages(token)).toEqual(["a is dead", "b is dead", "c is dead"]);
});

test("a doctor that reaches no member goes by the agents' word", async () => {
  const service = await startService();
  const token = await service.newToken(3);
  const cluster = await madeUpCluster(token, undefined, await freePort());
  const examined = async () =>
    (await doctor({ url: token.url })).findings.filter(({ code }) => code === "cluster-problem");
  expect(await examined()).toEqual([]);
  await passWith({ service, cluster }, deadAfter, "a", "b");
  expect(await examined()).toContainEqual({
    code: "cluster-problem",
    severity: "error",
    message: expect.stringContaining("c is dead"),
  });
});

test("the service's own outage is no member's silence", async () => {
  const db = await emptyDatabase();
  const { service, token, cluster } = await setUp({ db });
  await passWith({ service, cluster }, deadAfter, "a", "b");
  await service.stop();
  await service.store.close();
  // Replicas go by the database's clock.
  if (service.store.replicas) await new Promise((resolve) => setTimeout(resolve, 3100));

  let now = start + day;
  const again = tokenAt(`${(await startService({ db, clock: () => now })).origin}/${token.name}`);
  const states = async () => (await again.show()).health.members.map(({ state }) => state).join();
  expect(await states()).toBe("unknown,unknown,dead");
  now += 3 * tick;
  expect(await states()).toBe("late,late,dead");
  expect(await messages(again)).toEqual(["c is dead"]);
});

test("without agents a cluster is unknown, and a member without one keeps it so", async () => {
  const service = await startService();
  const plain = await service.newToken(3);
  await plain.fill("x", "y", "z");
  expect((await plain.show()).health).toMatchObject({
    status: "unknown",
    voters: 3,
    votersUp: 0,
    problems: [],
  });
  const cluster = await madeUpCluster(await service.newToken(3));
  cluster.members.push(cluster.memberOf("d"));
  await cluster.beatAll();
  expect(await cluster.health()).toMatchObject({ status: "unknown", voters: 4, votersUp: 3 });
  await service.newToken(3);
  expect((await listed(service.origin, "health=unknown")).sort()).toEqual(
    [plain.name, cluster.token.name].sort(),
  );
  expect(await allMetrics(service.origin)).toContain('muster_clusters{health="unknown"} 2');
});

test("two leaders at once are a second cluster, and a change of leader is not", async () => {
  const { service, cluster } = await setUp();
  const bLeads = { vitals: { leaderId: cluster.memberOf("b").id, term: 3 } };
  for (const _ of [1, 2]) await service.pass(1000).then(() => cluster.beat("b", bLeads));
  expect(await cluster.codes()).toEqual([]);
  await cluster.beat("a");
  expect(await cluster.codes()).toEqual(["second-cluster"]);
});

test("a read URL gives the working voters, hides the token, survives a rotation and can be replaced", async () => {
  const { service, token, cluster } = await setUp();
  const { readUrl } = await token.show();
  cluster.members.push(cluster.memberOf("d", { isLearner: true }));
  await cluster.beatAll("a", "d");
  await cluster.beat("c", { ...leaderless, isRunning: false, crash: `cannot use ${token.url}` });
  expect((await call(readUrl)).text).toBe("http://a.example:2379,http://b.example:2379");
  expect(
    (await call(`${readUrl}/prometheus`)).body.map(
      ({ targets, labels }) => `${labels.member} ${targets}`,
    ),
  ).toEqual(["a", "b", "c", "d"].map((name) => `${name} ${name}.example:2379`));
  const health = await call(`${readUrl}/health`);
  expect(health.body).toMatchObject({ status: "degraded", voters: 3, votersUp: 2 });
  expect(readUrl + health.text).not.toContain(token.name);
  const fleet = (key?) => call(`${service.origin}/api/v1/prometheus`, { key });
  expect([(await fleet()).status, (await fleet(adminKey)).body.length]).toEqual([401, 4]);
  expect((await call(`${service.origin}/metrics/clusters`)).status).toBe(401);

  const successor = await token.rotate("?force=true");
  expect([(await token.show()).readUrl, (await successor.show()).readUrl]).toEqual([null, readUrl]);
  expect((await call(readUrl)).body).toMatchObject({
    status: 503,
    detail: "the cluster has not formed yet",
  });
  await madeUpCluster(successor, ["x", "y", "z"]);
  expect((await call(readUrl)).text).toContain("x.example");
  expect((await call(`${successor.api}/read-url`, { method: "POST" })).status).toBe(401);
  const replaced = (await successor.order("read-url")).body.readUrl;
  expect([(await call(readUrl)).status, (await call(replaced)).status]).toEqual([404, 200]);
});

test("endpoints leave out a member's loopback, and fall back on one that serves between crashes", async () => {
  const { token, cluster } = await setUp();
  const { readUrl } = await token.show();
  cluster.members[0].clientUrls.unshift("http://127.0.0.1:2379", "unix://etcd:0");
  await cluster.beat("a", { crash: "panic" });
  expect((await call(readUrl)).text).toBe("http://b.example:2379,http://c.example:2379");
  for (const name of ["b", "c"]) await cluster.beat(name, { crash: "panic" });
  expect((await call(readUrl)).text).toBe(
    "http://a.example:2379,http://b.example:2379,http://c.example:2379",
  );
  expect((await call(`${readUrl}/prometheus`)).body[0].targets).toEqual(["a.example:2379"]);
});

test("a search finds tokens by their nodes and by any part of their path, each once", async () => {
  const { service, token, cluster } = await setUp();
  const other = await service.newToken(5);
  await other.fill("Infra-1", "infra-2", "infra-3");
  await call(`${service.origin}/v2/keys/discovery/prod-eu/_config/size?value=3`, { method: "PUT" });
  cluster.members[2] = cluster.memberOf("infra-9", { peerUrls: ["https://[fd00::9]:2380"] });
  await cluster.beat("a");
  const find = (text, more = "") =>
    listed(service.origin, `search=${encodeURIComponent(text)}${more}`);
  expect(await find("INFRA")).toEqual([other.name, token.name]);
  expect(await find("infra", "&state=complete")).toEqual([token.name]);
  expect(await find("infra", "&health=unknown")).toEqual([token.name]);
  for (const text of ["fd00::9", "https://[fd00::9]:2380/", "b.example:2379", "c.example"])
    expect(await find(text)).toEqual([token.name]);
  for (const text of ["prod-eu", "PROD", "discovery", "/discovery/prod"])
    expect(await find(text)).toEqual(["/discovery/prod-eu"]);
  await other.remove("infra-2");
  await call(token.api, { method: "DELETE", key: adminKey });
  expect([await find("infra-2"), await find("infra-9")]).toEqual([[], []]);
});

test("a search finds a cluster by the labels that its alerts have", async () => {
  const { origin } = await startService();
  const url = `${origin}/v2/keys/discovery/prod-eu`;
  await call(`${url}/_config/size?value=3`, { method: "PUT", key: adminKey });
  await madeUpCluster(tokenAt(url));
  const [, cluster, id] = /cluster="(\w+)",cluster_id="(\w+)"/.exec(await allMetrics(origin));
  for (const label of [cluster, id])
    expect(await listed(origin, `search=${label}`)).toEqual(["/discovery/prod-eu"]);
});

test("a rotated cluster whose nodes never came back is stuck, as a forming one is", async () => {
  const { service, token } = await setUp();
  const successor = await token.rotate("?force=true");
  await service.pass(minute);
  const forming = await service.newToken(3);
  await forming.fill("x");
  await service.newToken(3);
  expect(await listed(service.origin, "stuck=true")).toEqual([]);
  await service.pass(6 * minute);
  expect(await listed(service.origin, "stuck=true")).toEqual([successor.name, forming.name]);
  expect(await listed(service.origin, "search=b.example&state=unused")).toEqual([successor.name]);
  expect((await call(`${service.origin}/api/v1/tokens`, { key: adminKey })).body.stuck).toBe(2);
});

test("an alarm is left to the agents only if each member has one that does upkeep", async () => {
  const { token, cluster } = await setUp();
  const alarmWith = async (...upgraded) => {
    for (const name of upgraded)
      await cluster.beat(name, { upkeep: {}, vitals: { alarms: ["NOSPACE"] } });
    return (await token.show()).health.problems.find(({ code }) => code === "alarm").message;
  };
  expect(await alarmWith("a", "b")).not.toContain("The agents");
  expect(await alarmWith("c")).toContain("The agents compact");
});
