import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { labelOf, nameOf } from "../../src/snapshots/label.ts";
import { decides, startAgent } from "../support/agents.ts";
import { grpcClient } from "../support/grpc.ts";
import { testWith, versionsOr } from "../support/programs.ts";
import { folderStore, recoverable } from "../support/recovery.ts";

const test = testWith("etcd-3.4", "etcd-3.5", "etcd-3.6", "etcd-3.7");
const slow = { timeout: 300_000 };
const clientOf = ({ clientUrl }) => grpcClient(new URL(clientUrl).host, 5000);

test("a snapshot is restored only by an etcd that starts on it", slow, async () => {
  const scene = await recoverable("3.7", { size: 1, spares: 2, store: folderStore() });
  const [n1, older, n3] = scene.nodes;
  await n1.ctlEventually("put", "k/1", "1");
  await scene.snapshot("save");
  await n1.kill();
  older.version = "3.6";
  // A new token knows nothing of the cluster's version.
  scene.token = await scene.service.newToken(3);
  scene.run(older, n3);
  await scene.heard(older, n3);
  const { code, stderr } = await scene.recover("--yes", "--wait", "60s");
  expect(stderr).toMatch(/the data needs etcd 3\.7.*No data was moved/s);
  expect(stderr).not.toContain("crashing");
  expect(code).toBe(0);
  await scene.expectRecovered([n3], ["k/1"]);
});

test("the token does not switch to a node whose etcd refuses its flags", slow, async () => {
  const scene = await recoverable("3.7", { size: 1, spares: 1, store: folderStore() });
  const [n1, n2] = scene.nodes;
  await n1.ctlEventually("put", "k/1", "1");
  await scene.snapshot("save");
  const { clusterId } = await scene.token.show();
  await n1.kill();
  startAgent(n2, scene.token.url, scene.flags, ["--enable-v2"]);
  await decides(n2, "no-quorum");
  const { code, stderr } = await scene.recover("--yes", "--wait", "30s");
  expect((await scene.token.show()).clusterId).toBe(clusterId);
  expect(stderr).toMatch(/no data was moved.*enable-v2/s);
  expect(code).toBe(1);
});

test("a db over the quota is not said to take writes", slow, async () => {
  const store = folderStore();
  const scene = await recoverable("3.4", { size: 1, spares: 1, store });
  const [n1, n2] = scene.nodes;
  await n1.ctlEventually("put", "k/1", "1");
  await clientOf(n1).put("big", "x".repeat(500_000));
  const { name } = await scene.snapshot("save");
  await n1.kill();
  startAgent(n2, scene.token.url, scene.flags, ["--quota-backend-bytes=200000"]);
  await decides(n2, "no-quorum");
  const { code, stdout, stderr } = await scene.recover("--yes", "--from", name);
  expect((await n2.tryCtl("put", "k/2", "2")).stderr).toContain("space exceeded");
  expect(code).toBe(1);
  expect(stdout).toMatch(/over\s+the\s+quota/);
  expect(stderr).toMatch(/refuses writes.*NOSPACE/s);
  expect(stderr).not.toContain("takes writes");
  expect(await n2.keys("k/")).toEqual(["k/1"]);
});

test("--from finds a snapshot beyond those that are listed", slow, async () => {
  const store = folderStore();
  const scene = await recoverable("3.4", { size: 1, spares: 1, store });
  const [n1, n2] = scene.nodes;
  await n1.ctlEventually("put", "k/1", "1");
  const { name } = await scene.snapshot("save");
  await n1.ctlEventually("put", "k/2", "2");
  const later = (await scene.snapshot("save")).name;
  await n1.kill();
  const label = labelOf(later);
  for (let count = 1; count <= 110; count++)
    cpSync(
      join(store.location, later),
      join(store.location, nameOf({ ...label, at: label.at + count })),
    );
  scene.run(n2);
  await decides(n2, "no-quorum");
  await scene.mustRecover("--yes", "--from", name);
  await scene.expectRecovered([n2], ["k/1"]);
});

test.for(versionsOr("3.7"))(
  "on %s a login from before a recovery is refused at once, by the founder and by a node that joins",
  slow,
  async (version) => {
    const flags = ["--user", "root:secret"];
    const scene = await recoverable(version, { size: 2, spares: 1, flags });
    const [n1, n2, n3] = scene.nodes;
    await n1.ctlEventually("put", "k/1", "1");
    // More than the new cluster's log grows by while this test runs.
    const client = clientOf(n1);
    await Promise.all(Array.from({ length: 1000 }, () => client.put("filler", "1")));
    for (const words of ["user add root:secret", "auth enable"]) await n1.ctl(...words.split(" "));
    for (const node of scene.nodes) node.ctlFlags = flags;
    const answer = await fetch(`${n1.clientUrl}/v3/auth/authenticate`, {
      method: "POST",
      body: JSON.stringify({ name: "root", password: "secret" }),
    });
    const { token } = await answer.json();
    expect((await client.put("filler", "2", { token })).header).toBeDefined();
    await n2.kill();
    scene.run(n3);
    await decides(n3, "no-quorum");
    await scene.mustRecover("--yes");
    for (const node of [n1, n3])
      expect((await clientOf(node).put("filler", "3", { token })).details).toMatch(
        /invalid auth token/,
      );
    await scene.kill(n1, n3);
    scene.run(n1, n3);
    await scene.expectRecovered([n1, n3], ["k/1"]);
  },
);
