import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { defaultStoreOf } from "../../src/snapshots/location.ts";
import { decides } from "../support/agents.ts";
import { call } from "../support/client.ts";
import { muster } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { pathOf, testWith, versionsOr } from "../support/programs.ts";
import { folderStore, recoverable } from "../support/recovery.ts";
import { startS3 } from "../support/s3.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.4", "etcd-3.5", "etcd-3.6", "etcd-3.7", "minio");

function damaged(bytes) {
  const copy = Buffer.from(bytes);
  copy[copy.length - 100] ^= 1;
  return copy;
}

async function verify({ token }, words = [], env = {}) {
  const { code, stdout, stderr } = await muster(
    ["snapshot", "verify", token.url, "--json", ...words],
    { env },
  );
  return { code, stderr, ...JSON.parse(stdout || "{}") };
}

test.for(versionsOr("3.4"))(
  "on %s verify counts the keys behind users, by an agent while the cluster is down, and from a file",
  async (version) => {
    const env = { TMPDIR: scratchDir() };
    const scene = await recoverable(version, { size: 2, spares: 0, flags: ["--user", "root:pw"] });
    const [n1, n2] = scene.nodes;
    for (const key of ["a", "b", "c", "a", "d"]) await n1.ctlEventually("put", key, "1");
    for (const words of ["del b", "del d", "compact 8", "user add root:pw", "auth enable"])
      await n1.ctl(...words.split(" "));
    const { name } = await scene.snapshot("save");
    const pathOn = ({ dataDir }) => join(defaultStoreOf(dataDir), name);
    const holder = scene.nodes.find((node) => existsSync(pathOn(node)));
    await (holder === n1 ? n2 : n1).kill();
    await decides(holder, "no-quorum");

    const whole = { code: 0, name, restores: true, keys: 2, revision: 8 };
    expect(await verify(scene)).toMatchObject({ ...whole, node: holder.name });
    const etcd = ["--etcd", pathOf(`etcd-${version}`)];
    const copy = join(scratchDir(), "saved by hand");
    writeFileSync(copy, readFileSync(pathOn(holder)));
    expect(await verify(scene, [copy, ...etcd], env)).toMatchObject({
      ...whole,
      name: "saved by hand",
    });
    expect(readdirSync(env.TMPDIR)).toEqual([]);

    writeFileSync(pathOn(holder), damaged(readFileSync(copy)));
    const damage = { code: 1, restores: false, damage: "it does not match the hash at its end" };
    expect(await verify(scene, [name])).toMatchObject(damage);
    expect((await scene.snapshot("list")).snapshots[0]).toMatchObject({ name, isDamaged: true });

    // Whoever has the URL can name nothing but what the store lists.
    const to = { name: holder.name, peerUrls: [holder.peerUrl] };
    const api = `${scene.token.api}/inquiries/verify`;
    await call(api, { method: "POST", json: { named: `../${name}`, to } });
    const answer = await until(async () => (await (await fetch(api)).json()).answers[0]);
    expect(answer.failure).toContain("is not in");
  },
);

test("an agent finds its newest snapshot damaged, says so, and takes another though nothing has changed", async () => {
  const store = await startS3();
  const flags = ["--snapshot-every", "2s"];
  const scene = await recoverable("3.7", { size: 1, spares: 0, store, flags });
  await scene.nodes[0].ctlEventually("put", "k/1", "1");
  const name = await until(async () => (await store.names()).find((each) => /_rev2_/.test(each)));
  const etcd = ["--etcd", pathOf("etcd-3.7")];
  const whole = { code: 0, keys: 1, revision: 2 };
  expect(await verify(scene, [`${store.location}/${name}`, ...etcd], store.env)).toMatchObject(
    whole,
  );
  const health = async () => (await scene.token.show()).health;
  const codes = async () => (await health()).notices.map(({ code }) => code);
  expect(await codes()).not.toContain("snapshot-damaged");
  const before = (await health()).snapshot;

  await store.write(name, damaged(await store.read(name)));
  await expect.poll(codes).toContain("snapshot-damaged");
  await expect.poll(async () => (await health()).snapshot?.at > before.at).toBe(true);
  const here = ["--snapshot-to", store.location, ...etcd];
  const next = await verify(scene, here, store.env);
  expect(next).toMatchObject(whole);
  expect(next.name).not.toBe(name);
  expect(await verify(scene, [name, ...here], store.env)).toMatchObject({
    code: 1,
    restores: false,
  });
});

test.for(versionsOr("3.7"))(
  "on %s a snapshot that etcd denies does not blame the store",
  async (version) => {
    const store = folderStore();
    const scene = await recoverable(version, { size: 1, spares: 0, store });
    const [n1] = scene.nodes;
    await n1.ctlEventually("user", "add", "root:pw");
    for (const words of ["user add reader:pw", "auth enable"]) await n1.ctl(...words.split(" "));
    const { stderr } = await muster([
      ...["snapshot", "save", scene.token.url, "--snapshot-to", store.location],
      ...["--user", "reader:pw"],
    ]);
    expect(stderr).toMatch(/^muster: etcd at \S+ gives no snapshot: .*root role/);

    await n1.kill();
    scene.flags.push("--user", "reader:pw", "--snapshot-every", "1s");
    scene.run(n1);
    const problem = await until(async () =>
      (await scene.token.show()).health.problems.find(({ code }) => code === "snapshot-failing"),
    );
    expect(problem.message).toMatch(/^n1 cannot take a snapshot: etcd at .*root role/);
    expect(JSON.stringify(problem)).not.toMatch(/store|snapshots/);
  },
);
