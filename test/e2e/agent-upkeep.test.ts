import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { agentCluster, etcdPidOf, rosterIs, runArgs, startAgent } from "../support/agents.ts";
import { etcdNodes, expectCluster } from "../support/etcd.ts";
import { grpcClient } from "../support/grpc.ts";
import { musterWords, serve } from "../support/muster.ts";
import { start, until } from "../support/processes.ts";
import { pathOf, testWith, versionsOr } from "../support/programs.ts";

const test = testWith("etcd-3.4", "etcd-3.7");
const quota = 16 * 1024 ** 2;
const smallQuota = `--quota-backend-bytes=${quota}`;
const value = randomBytes(50_000);

const clientOf = (node) => grpcClient(new URL(node.clientUrl).host);
const statusOf = async (node) =>
  JSON.parse(await node.ctlEventually("endpoint", "status", "-w", "json"))[0].Status;
const stepsOf = async (token, pattern) =>
  (await token.timeline()).filter(
    ({ kind, message }) => kind === "upkeep" && pattern.test(message),
  );
const retentionOf = (node) =>
  /auto-compaction-retention=(\w+)/.exec(readFileSync(`/proc/${etcdPidOf(node)}/cmdline`))?.[1];
const isKept = async (node, revision) =>
  (await node.tryCtl("get", "k", "--rev", String(revision))).code === 0;

/** Writes until etcd refuses for space. */
async function fill(node, keyOf) {
  const client = clientOf(node);
  for (let count = 0; count < 2000; count++)
    if (/space exceeded/.test((await client.put(keyOf(count), value)).message)) return;
  throw new Error("the db never filled");
}

test.for(versionsOr("3.4", "3.7"))(
  "on %s, with no flags but a small quota, a writer rewrites ten times that",
  { timeout: 240_000 },
  async (version, { annotate }) => {
    const token = await (await serve()).newToken(3);
    const nodes = await etcdNodes(version, 4);
    const run = (node) => {
      const words = runArgs(node, token.url).slice(0, 10);
      const etcd = ["--etcd", pathOf(`etcd-${version}`), "--", smallQuota];
      const [program, ...rest] = [...musterWords, ...words, ...etcd];
      node.process = start(program, rest, { tail: "stdout" });
    };
    const members = nodes.slice(0, 3);
    members.forEach(run);
    await rosterIs(token, members);
    run(nodes[3]);
    const { roster } = await token.show();
    const clients = members.map(clientOf);
    const refusals = [];
    let [written, longest, last] = [0, 0, performance.now()];
    const startedAt = last;
    for (let turn = 0; written < 10 * quota && refusals.length < 20; turn++) {
      const answer = await clients[turn % 3].put("k", value);
      if (!answer.header) refusals.push(answer.message);
      else written += value.length;
      longest = Math.max(longest, performance.now() - last);
      last = performance.now();
    }
    const sizes = await Promise.all(members.map(async (node) => (await statusOf(node)).dbSize));
    await annotate(
      `${Math.round(last - startedAt)} ms, longest pause ${Math.round(longest)} ms, dbs of ${sizes}`,
    );
    expect(refusals).toEqual([]);
    expect(members.map(retentionOf)).toEqual(Array(3).fill("36000000ms"));
    await expect.poll(() => stepsOf(token, /compacted history/)).not.toEqual([]);
    expect((await token.show()).roster.members).toEqual(roster.members);
    await expectCluster(members);
  },
);

test.for(versionsOr("3.4", "3.7"))(
  "on %s members defragment in turn, the leader last, and only while all serve",
  { timeout: 240_000 },
  async (version) => {
    const cluster = await agentCluster(version, 3, 3, { etcdFlags: [smallQuota] });
    const { nodes, token } = cluster;
    const leaderName = async () =>
      (await token.show()).health.members.find(({ role }) => role === "leader")?.name;
    const leader = await until(async () => {
      const name = await leaderName();
      return nodes.find((node) => node.name === name);
    });
    const away = nodes.find((node) => node !== leader);
    const client = clientOf(leader);
    for (let count = 0; count < 60; count++) await client.put(`big/${count}`, value);
    await away.process.stop();
    await leader.ctl("del", "--prefix", "big/");
    await leader.ctl("compact", "--physical", String((await statusOf(leader)).header.revision));
    await leader.process.logged(new RegExp(`waits to defragment, as ${away.name} does not serve`));
    await sleep(1000);
    expect(await stepsOf(token, /defragmented/)).toEqual([]);

    cluster.run(away);
    await expect.poll(() => stepsOf(token, /defragmented/), { timeout: 90_000 }).toHaveLength(3);
    const steps = await stepsOf(token, /defragmented/);
    expect(steps.at(-1).node).toBe(leader.name);
    for (const { message } of steps)
      expect(/with etcd stopped/.test(message)).toBe(version === "3.4");
    for (const node of nodes) expect((await statusOf(node)).dbSize).toBeLessThan(quota / 16);
    await cluster.expectWhole(nodes);
  },
);

test.for(versionsOr("3.4", "3.7"))(
  "on %s etcd's own compaction flags win until NOSPACE, which is cleared if the live keys fit",
  { timeout: 240_000 },
  async (version) => {
    const etcdFlags = ["--quota-backend-bytes=4000000", "--auto-compaction-retention=100h"];
    const flags = ["--keep-history", "1s"];
    const cluster = await agentCluster(version, 3, 3, { flags, etcdFlags });
    const { nodes, token, service } = cluster;
    const [node] = nodes;
    await cluster.writer.stop();
    const isCleared = async () => {
      for (const each of nodes) if ((await statusOf(each)).dbSize > 2_000_000) return false;
      return (await node.tryCtl("put", "small", "1")).code === 0;
    };
    expect(retentionOf(node)).toBe("100h");

    await service.process.kill();
    await fill(node, () => "k");
    await until(async () => (await node.tryCtl("put", "small", "1")).code === 0, "a write", 90_000);
    await service.start();
    await until(isCleared, "small dbs", 90_000);
    for (const step of [/compacted all history/, /defragmented/, /cleared a NOSPACE alarm/])
      await expect.poll(() => stepsOf(token, step)).not.toEqual([]);

    const alarmOf = async () =>
      (await token.show()).health.problems.find(({ code }) => code === "alarm")?.message ?? "";
    let isFilling = true;
    const filling = (async () => {
      const client = clientOf(node);
      for (let count = 0; isFilling; count++)
        if (!(await client.put(`live/${count}`, value)).header) await sleep(200);
    })();
    await expect
      .poll(alarmOf, { timeout: 120_000 })
      .toMatch(/live keys alone take [\d.]+ MiB of a quota of 3.8 MiB.*--quota-backend-bytes=\d+/)
      .finally(() => {
        isFilling = false;
      });
    await filling;
    await until(async () => (await node.tryCtl("del", "--prefix", "live/")).code === 0);
    await until(isCleared, "room after the delete", 90_000);
    await expectCluster(nodes);
    expect(await node.keys("written/")).toEqual(
      expect.arrayContaining(cluster.writer.acknowledged),
    );
  },
);

test("a cluster that agents did not found keeps all its history, until it is told otherwise", async () => {
  const token = await (await serve()).newToken(1);
  const [old, joiner] = await etcdNodes("3.4", 2);
  old.start("--discovery", token.url);
  for (const text of ["1", "2", "3"]) await old.ctlEventually("put", "k", text);
  await old.process.stop();
  startAgent(old, token.url, [], [smallQuota]);
  await rosterIs(token, [old]);
  await token.order("resize", { size: 2 });
  startAgent(joiner, token.url, [], [smallQuota]);
  await rosterIs(token, [old, joiner]);
  expect([old, joiner].map(retentionOf)).toEqual([undefined, undefined]);
  expect(await isKept(old, 2)).toBe(true);

  await joiner.process.stop();
  await old.process.stop();
  for (const node of [old, joiner]) startAgent(node, token.url, ["--keep-history", "1s"]);
  await expect
    .poll(async () => (await old.tryCtl("get", "k", "--rev", "2")).stderr)
    .toContain("compacted");
});

test("a new cluster's limit on history holds for a later member, and without the service", async () => {
  const { nodes, token, service, run } = await agentCluster("3.7", 1, 2);
  await token.order("resize", { size: 2 });
  run(nodes[1]);
  await rosterIs(token, nodes);
  expect(retentionOf(nodes[1])).toBe("36000000ms");
  await service.process.kill();
  await nodes[1].process.stop();
  run(nodes[1]);
  await nodes[1].ctlEventually("put", "k", "1");
  expect(retentionOf(nodes[1])).toBe("36000000ms");
});
