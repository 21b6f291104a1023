import { randomBytes } from "node:crypto";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { readDb } from "../../src/etcd/data-dir/db/db.ts";
import { rosterIs } from "../support/agents.ts";
import { toolOf } from "../support/etcd.ts";
import { grpcClient } from "../support/grpc.ts";
import { output, until } from "../support/processes.ts";
import { testWith, versionsOr } from "../support/programs.ts";
import { folderStore, recoverable } from "../support/recovery.ts";
import { startS3 } from "../support/s3.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.4", "etcd-3.7", "minio");
const savesOf = (node) => node.process.stdout.split("saved a snapshot").length - 1;
const problemsOf = async (token) => (await token.show()).health.problems;

test.for(versionsOr("3.7"))(
  "on %s a follower saves one snapshot a period, and none if nothing has changed",
  async (version) => {
    const store = folderStore();
    const flags = ["--snapshot-every", "3s", "--snapshot-keep", "2"];
    const scene = await recoverable(version, { spares: 0, store, flags });
    const { nodes, token } = scene;
    const newest = async () => (await store.names()).filter((name) => name.endsWith(".db")).at(-1);
    const foreign = "20200101T000000.000Z_rev5_abc_life1_2-9-1.db";
    await until(newest);
    for (const name of [foreign, "0-mine.db"]) writeFileSync(join(store.location, name), "");
    await nodes[0].ctl("put", "k/1", "1");
    await until(async () => /_rev2_/.test(await newest()));
    const [before, saves] = [await newest(), nodes.map(savesOf)];
    await sleep(6500);
    expect(await newest()).toBe(before);

    await scene.service.process.kill();
    await nodes[0].ctl("role", "add", "reader");
    await until(async () => (await newest()) !== before);
    await expect.poll(store.names).toEqual(["0-mine.db", foreign, before, await newest()]);
    await scene.service.start();
    await expect.poll(async () => (await token.show()).health.snapshot?.revision).toBe(2);
    const leader = await until(async () =>
      (await token.show()).health.members.find(({ role }) => role === "leader"),
    );
    const place = nodes.findIndex(({ name }) => name === leader.name);
    expect(savesOf(nodes[place])).toBe(saves[place]);

    const path = join(store.location, await newest());
    expect(statSync(path).mode & 0o777).toBe(0o600);
    const tool = toolOf(version, version === "3.4" ? "etcdctl" : "etcdutl");
    await output(tool, ["snapshot", "restore", path, "--data-dir", join(scratchDir(), "data")]);
    const { snapshots } = await scene.snapshot("list");
    expect(snapshots[0]).toMatchObject({ revision: 2, size: statSync(path).size, isOwn: true });
    expect(snapshots.find(({ name }) => name === foreign).isOwn).toBe(false);
    expect((await scene.snapshot("list", "--snapshot-to", store.location)).snapshots).toEqual(
      snapshots,
    );
    const here = scratchDir();
    expect([(await scene.snapshot("save", "--snapshot-to", here)).name]).toEqual(readdirSync(here));
  },
);

test("an S3 server that refuses, dies or hangs in an upload shows in health, and delays no healing", {
  timeout: 240_000,
}, async () => {
  const store = await startS3({ isTapped: true });
  const scene = await recoverable("3.7", {
    size: 1,
    spares: 1,
    store,
    flags: ["--snapshot-every", "2s"],
  });
  const { token, nodes } = scene;
  const client = grpcClient(new URL(nodes[0].clientUrl).host);
  const isLatePart = ({ url }) => /partNumber=[2-9]/.test(url);
  const failure = () =>
    until(async () => (await problemsOf(token)).find(({ code }) => code === "snapshot-failing"));
  const expectAllWhole = async () => {
    for (const name of await store.names()) {
      const path = join(scratchDir(), name);
      writeFileSync(path, await store.read(name));
      expect(statSync(path).size % 512).toBe(32);
      await readDb(path);
    }
  };
  await until(async () => (await store.names()).length > 0);

  store.tap = (request) => isLatePart(request) && "refuse";
  for (let count = 0; count < 20; count++) await client.put(`big/${count}`, randomBytes(1e6));
  expect((await failure()).message).toContain("Access Denied");
  await expect(scene.snapshot("save")).rejects.toThrow(/backups.*Access Denied/);
  expect((await token.show()).health.status).toBe("degraded");
  await expect.poll(store.unfinishedUploads).toEqual([]);
  await expectAllWhole();

  store.tap = (request) => isLatePart(request) && store.process.kill();
  await store.process.exited;
  store.tap = () => {};
  await expect.poll(async () => (await failure()).message).not.toContain("Access Denied");
  await store.start();
  await expect.poll(() => problemsOf(token)).toEqual([]);
  expect((await store.names()).at(-1)).toContain("_rev21_");

  let release = () => {};
  const hanging = new Promise((resolve) => {
    release = resolve;
  });
  store.tap = (request) => isLatePart(request) && hanging;
  await client.put("k/1", "1");
  await token.order("resize", { size: 2 });
  scene.run(nodes[1]);
  await rosterIs(token, nodes);
  expect((await failure()).message).toContain("longer than a period");
  release();
  await expect.poll(() => problemsOf(token)).toEqual([]);
  await expectAllWhole();
});
