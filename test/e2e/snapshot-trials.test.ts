import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { defaultStoreOf } from "../../src/snapshots/location.ts";
import { saveSnapshot } from "../../src/snapshots/save.ts";
import { withStore } from "../../src/snapshots/with-store.ts";
import { etcdPidOf } from "../support/agents.ts";
import { call } from "../support/client.ts";
import { grpcClient } from "../support/grpc.ts";
import { muster, musterWords } from "../support/muster.ts";
import { start, until } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { recoverable } from "../support/recovery.ts";
import { scratchDir } from "../support/scratch.ts";
import { operatedCluster } from "../support/secret-cluster.ts";

const test = testWith("etcd-3.4", "etcd-3.6", "etcd-3.7");

const hasStarted = (folder) =>
  readdirSync(folder).some((name) => existsSync(join(folder, name, "data/client:0")));

test("verify works with a cluster's secret, and not without", async () => {
  const { token, nodes, command } = await operatedCluster("3.6");
  await nodes[0].ctlEventually("put", "k", "1");
  const { name } = JSON.parse(await command("snapshot", "save", token.url, "--json"));
  expect(await command("snapshot", "verify", token.url, name)).toMatch(
    /restores: 1 key at revision 2.*\nA trial etcd 3\.6\.\d+ on n\d has started/,
  );
  const json = { named: name, to: { name: nodes[0].name, peerUrls: [nodes[0].peerUrl] } };
  const { status } = await call(`${token.api}/inquiries/verify`, { method: "POST", json });
  expect([401, 403]).toContain(status);
});

test("an agent does not take the room that its etcd may grow into", async () => {
  const etcdFlags = [`--quota-backend-bytes=${1e14}`];
  const scene = await recoverable("3.4", { size: 1, spares: 0, etcdFlags });
  await scene.nodes[0].process.logged(/saved a snapshot/);
  await expect(scene.snapshot("verify")).rejects.toThrow(/free, and a trial needs .* left to etcd/);
});

test("what verify finds damaged is replaced at once, and the cluster's etcd runs on", async () => {
  const scene = await recoverable("3.7", { size: 1, spares: 0 });
  const [n1] = scene.nodes;
  const client = grpcClient(new URL(n1.clientUrl).host);
  for (let count = 0; count < 1500; count += 50)
    await Promise.all(Array.from({ length: 50 }, (_, at) => client.put(`k/${count + at}`, "1")));
  const { name } = await scene.snapshot("save");
  const [path, pid] = [join(defaultStoreOf(n1.dataDir), name), etcdPidOf(n1)];
  writeFileSync(path, readFileSync(path).subarray(0, 8192));
  expect(await muster(["snapshot", "verify", scene.token.url])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/on n1 is damaged: .*cut short/),
  });
  await expect
    .poll(async () => (await muster(["status", scene.token.url])).stdout, { interval: 500 })
    .toContain("damaged snapshot");
  await expect.poll(async () => (await scene.snapshot("list")).snapshots[0].name).not.toBe(name);
  expect(await scene.snapshot("verify")).toMatchObject({ keys: 1500, revision: 1501 });
  expect(etcdPidOf(n1)).toBe(pid);
});

test("a trial that is cut off or cannot be made leaves nothing, and calls nothing damaged", async () => {
  const env = { TMPDIR: scratchDir() };
  const scene = await recoverable("3.7", { size: 1, spares: 0 });
  const [n1] = scene.nodes;
  await n1.ctlEventually("put", "k", "1");
  const { name } = await scene.snapshot("save");
  const path = join(defaultStoreOf(n1.dataDir), name);
  const words = (...more) => ["snapshot", "verify", scene.token.url, ...more];
  const startVerify = (...more) =>
    start(musterWords[0], [...musterWords.slice(1), ...words(...more)], { env });
  for (const [more, code, cause] of [
    [[path, "--etcd", pathOf("etcd-3.4")], 1, "the data needs etcd 3.7"],
    [[path, "--etcd", "/nowhere/etcd"], 2, "give its path with --etcd"],
    [[`${path}x`], 1, "no such file"],
    [["other.db"], 1, "no running agent has other.db"],
  ])
    expect(await muster(words(...more), { env })).toMatchObject({
      ...{ code, stdout: "" },
      stderr: expect.stringContaining(cause),
    });

  const here = startVerify(path, "--etcd", pathOf("etcd-3.7"));
  await until(() => readdirSync(env.TMPDIR).length > 0);
  process.kill(here.pid, "SIGINT");
  expect(await here.exited).toBe(1);
  expect([here.log, readdirSync(env.TMPDIR)]).toEqual([expect.stringContaining("interrupted"), []]);

  await n1.kill();
  n1.env = env;
  scene.run(n1);
  await n1.ctlEventually("get", "k");
  const asking = startVerify(name);
  await until(() => hasStarted(env.TMPDIR));
  await Promise.all([n1.kill(), asking.kill()]);
  scene.run(n1);
  await n1.ctlEventually("get", "k");
  expect(await scene.snapshot("verify", name)).toMatchObject({ keys: 1 });
  expect(readdirSync(env.TMPDIR)).toEqual([]);
});

test.for([
  ["SIGKILL", /^etcd at \S+ gives no snapshot: /],
  ["SIGSTOP", /^etcd at \S+ gives no snapshot: nothing has moved/],
])("an etcd that gets %s in a snapshot is blamed, and not the store", async ([signal, message]) => {
  const scene = await recoverable("3.7", { size: 1, spares: 0, flags: ["--snapshot-to", "off"] });
  const [n1] = scene.nodes;
  const client = grpcClient(new URL(n1.clientUrl).host);
  for (let count = 0; count < 40; count++) await client.put(`k/${count}`, randomBytes(1e6));
  const [folder, pid] = [scratchDir(), etcdPidOf(n1)];
  const owner = { clusterId: (await scene.token.show()).clusterId, lifeId: "a" };
  async function* interrupting(chunks) {
    let count = 0;
    for await (const chunk of chunks) {
      if (count++ === 0) process.kill(pid, signal);
      yield chunk;
    }
  }
  const saving = withStore(folder, (store) => {
    const save = (name, bytes, ended) => store.save(name, interrupting(bytes), ended);
    return saveSnapshot({ url: n1.clientUrl, access: {}, owner }, { save }, { isAsked: true });
  });
  await expect(saving).rejects.toThrow(message);
  expect(readdirSync(folder)).toEqual([]);
});
