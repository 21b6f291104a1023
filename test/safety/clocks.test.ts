import { mkdirSync, readdirSync, renameSync, rmdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { rosterIs, startAgent } from "../support/agents.ts";
import { adminKey, call } from "../support/client.ts";
import { etcdNodes } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { folderStore, recoverable } from "../support/recovery.ts";
import { hour, wrongClock } from "../support/wrong-clock.ts";

const test = testWith("etcd-3.7");
const period = 2000;

/** A cluster of as many nodes as there are clocks, which share a store. */
async function clusterBy(clocks, keep) {
  const [store, service] = [folderStore(), await serve()];
  const [token, nodes] = [
    await service.newToken(clocks.length),
    await etcdNodes("3.7", clocks.length),
  ];
  const flags = [
    "--snapshot-to",
    store.location,
    "--snapshot-every",
    "2s",
    "--snapshot-keep",
    keep,
  ];
  for (const [place, node] of nodes.entries())
    startAgent(Object.assign(node, { env: clocks[place].env }), token.url, flags);
  await rosterIs(token, nodes);
  let revision = 1;
  const stored = async () =>
    (await store.names())
      .flatMap((name) => /_rev(\d+)_.*\.db$/.exec(name)?.[1] ?? [])
      .map(Number)
      .sort((a, b) => a - b);
  const write = async () => {
    revision = JSON.parse(await nodes[0].ctlEventually("put", "k", "v", "-w", "json")).header
      .revision;
    return revision;
  };
  /** Resolves to the write's revision once a snapshot holds it. */
  const writeAndAwait = async (timeout = 30_000) => {
    await write();
    await expect.poll(stored, { timeout }).toContain(revision);
    return revision;
  };
  return { token, nodes, stored, write, writeAndAwait };
}

/** The age and the revision of the last snapshot, as `muster status` prints them on a machine with a clock. */
async function shownLast(token, clock = wrongClock()) {
  const { stdout } = await muster(["status", token.url], { env: clock.env });
  const [, count, unit, revision] =
    /Last snapshot: (\d+)(\w) ago, at revision (\d+)/.exec(stdout) ?? [];
  return { seconds: unit === "s" ? Number(count) : Infinity, revision: Number(revision) };
}

test("after a clock that was ahead is corrected, snapshots go on and the future-dated ones go first", async () => {
  const clock = wrongClock(12 * period);
  const { stored, write, writeAndAwait, token } = await clusterBy([clock], 14);
  for (let count = 0; count < 12; count++) await writeAndAwait();
  clock.set(0);
  const revisions = [];
  for (let count = 0; count < 5; count++) revisions.push(await writeAndAwait(6 * period));
  await expect.poll(async () => (await stored()).length).toBe(14);
  expect((await stored()).slice(-5)).toEqual(revisions);
  const last = await write();
  await expect.poll(async () => (await shownLast(token)).revision).toBe(last);
});

test("nodes whose clocks are hours apart keep the newest snapshots, one a period, and status has their age", async () => {
  const clocks = [5 * hour + 700, -5 * hour, 1300].map((offset) => wrongClock(offset));
  const { token, nodes, stored, write, writeAndAwait } = await clusterBy(clocks, 3);
  const saves = () =>
    nodes.flatMap((node) => node.process.stdout.match(/saved a snapshot/g) ?? []).length;
  await writeAndAwait();
  const [before, start] = [saves(), performance.now()];
  while (performance.now() - start < 8 * period) await write();
  expect(saves() - before).toBeLessThanOrEqual(1.5 * ((performance.now() - start) / period) + 1);

  for (const offset of [9 * hour, -9 * hour]) {
    for (const clock of clocks) clock.set(offset);
    const revisions = [await writeAndAwait(), await writeAndAwait()];
    await expect.poll(async () => (await shownLast(token)).revision).toBe(revisions[1]);
    await sleep(3000);
    const { seconds } = await shownLast(token, wrongClock(-offset));
    expect(seconds).toBeGreaterThanOrEqual(2);
    expect(seconds).toBeLessThan(100);
    expect((await stored()).at(-1)).toBe(revisions[1]);
  }
});

test("a dead member is replaced after the service's clock steps back, and a step forward leaves the read URL working", async () => {
  const clock = wrongClock();
  const service = await serve([], { env: { DISC_ADMIN_KEY: adminKey, ...clock.env } });
  const [token, nodes] = [await service.newToken(3), await etcdNodes("3.7", 4)];
  for (const node of nodes.slice(0, 3)) startAgent(node, token.url);
  await rosterIs(token, nodes.slice(0, 3));
  await until(async () => (await token.show()).health.status === "healthy");
  const { readUrl } = await token.show();

  await nodes[2].kill();
  clock.set(-5 * hour);
  startAgent(nodes[3], token.url);
  await rosterIs(token, [nodes[0], nodes[1], nodes[3]]);

  await until(async () => (await token.show()).health.status === "healthy");
  clock.set(5 * hour);
  expect((await call(readUrl)).status).toBe(200);
});

test("a snapshot folder that is no longer mounted is a failure, also after a restart, and nothing is written in its place", async () => {
  const store = folderStore();
  const scene = await recoverable("3.7", {
    size: 1,
    spares: 0,
    store,
    flags: ["--snapshot-every", "1s"],
  });
  const {
    token,
    nodes: [node],
  } = scene;
  const codes = async () => (await token.show()).health.problems.map(({ code }) => code);
  const hasRevision = async (revision) =>
    (await store.names()).some((name) => name.includes(`_rev${revision}_`) && name.endsWith(".db"));
  await scene.snapshot("save");

  await node.kill();
  renameSync(store.location, `${store.location}.away`);
  mkdirSync(store.location);
  scene.run(node);
  await node.ctlEventually("put", "k/1", "1");
  await expect.poll(codes, { timeout: 20_000 }).toEqual(["snapshot-failing"]);
  await expect(scene.snapshot("list")).rejects.toThrow("Mount it");
  rmdirSync(store.location);
  await expect(scene.snapshot("save")).rejects.toThrow("Mount it");

  renameSync(`${store.location}.away`, store.location);
  await until(() => hasRevision(2));
  await expect.poll(codes).toEqual([]);

  // To remove every snapshot is not to unmount the folder.
  for (const name of readdirSync(store.location))
    if (name.endsWith(".db")) rmSync(join(store.location, name));
  await until(() => hasRevision(2));
});
