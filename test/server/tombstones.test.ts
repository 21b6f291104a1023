import { expect, test } from "vitest";
import { adminKey, apiAs, call, newTeam, peer, tokenAt } from "../support/client.ts";
import { etcdNode } from "../support/etcd.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { grpcClient } from "../support/grpc.ts";
import { testWith } from "../support/programs.ts";
import { day, startService } from "../support/service.ts";

async function setUp() {
  const service = await startService();
  const writeSize = ({ url }, size = 1) =>
    call(`${url}/_config/size?value=${size}`, { method: "PUT" });
  return {
    ...{ service, writeSize },
    admin: apiAs(service.origin, adminKey),
    async atPath(path, size = 1) {
      const token = tokenAt(`${service.origin}/v2/keys/${path}`, adminKey);
      await writeSize(token, size);
      return token;
    },
    async passYears() {
      for (const days of [91, 366, 366]) {
        await service.pass(days * day);
        await service.sweep();
      }
    },
  };
}

testWith("etcd-3.4")(
  "no second cluster forms on a name or a path whose first formed years ago",
  async () => {
    const { admin, atPath, writeSize, passYears } = await setUp();
    const [named, chosen] = [
      await admin.make({ name: "prod", size: 1 }),
      await atPath("etcd/prod"),
    ];
    for (const { url } of [named, chosen]) {
      const node = await etcdNode("3.4", "n1");
      node.start("--discovery", url);
      await node.ctlEventually("put", "a", "1");
      await node.stop();
    }
    await passYears();
    expect((await admin.ask({ name: "prod", size: 1 })).status).toBe(410);
    expect((await writeSize(chosen)).status).toBe(404);
    const second = (await etcdNode("3.4", "n2")).start("--discovery", chosen.url);
    expect(await second.exited).not.toBe(0);
  },
);

test("a team's name and a v3 token stay taken until they are deleted", async () => {
  const { service, atPath, passYears } = await setUp();
  const team = await newTeam(service.origin, "payments");
  const [named, chosen] = [
    await team.make({ name: "prod", size: 1 }),
    await atPath("_etcd/registry/prod"),
  ];
  await named.fill("a");
  await chosen.fill("a");
  await passYears();
  const askBoth = async () => [
    (await team.ask({ name: "Prod" })).status,
    (await grpcClient(service.grpcEndpoint).put("/_etcd/registry/prod/_config/size", "1")).details,
  ];
  expect(await askBoth()).toEqual([410, expect.stringMatching(/expired.*may still run/)]);
  for (const { api } of [named, chosen]) await call(api, { method: "DELETE", key: adminKey });
  expect(await askBoth()).toEqual([201, undefined]);
});

test("a token that was reset or rotated keeps its name or path, and the ids of its cluster", async () => {
  const { admin, atPath, writeSize, passYears } = await setUp();
  const paths = [await atPath("reset"), await atPath("rotated")];
  const named = [
    await admin.make({ name: "reset", size: 1 }),
    await admin.make({ name: "rotated", size: 1 }),
  ];
  const ids = [];
  for (const token of [...named, ...paths]) {
    await token.fill("a");
    ids.push((await token.show()).clusterId);
  }
  for (const [reset] of [named, paths]) await admin.order(reset, "reset", { force: true });
  await admin.order(paths[1], "rotate");
  const { url } = (await admin.order(named[1], "rotate")).body;
  await passYears();
  for (const token of paths) expect((await writeSize(token)).status).toBe(404);
  expect([
    (await admin.ask({ name: "reset" })).body,
    (await admin.ask({ name: "rotated" })).body,
  ]).toMatchObject([
    { url: named[0].url, lineage: [{ clusterId: null }, { clusterId: ids[0] }] },
    { url, lineage: [{ clusterId: null }, { clusterId: ids[1] }] },
  ]);
});

test("a random token stays taken if a script writes its size, as that would make it again", async () => {
  const { service, passYears } = await setUp();
  const token = await service.newToken(1);
  const writeSize = () =>
    grpcClient(service.grpcEndpoint).put(`/_etcd/registry/${token.name}/_config/size`, "1");
  await writeSize();
  await token.fill("a");
  await passYears();
  expect((await writeSize()).details).toContain("expired");
});

test("an import does not make a token again that formed its cluster at Muster", async () => {
  const { service, admin, passYears } = await setUp();
  const path = `/${"ab".repeat(16)}`;
  const old = { path, size: "1", protocol: "v2", seeds: [], entries: [] };
  const runImport = async () =>
    (await admin.send("POST", "/imports", { tokens: [old] })).body.results;
  await runImport();
  await tokenAt(service.origin + path).fill("a");
  await passYears();
  expect(await runImport()).toMatchObject([{ outcome: "skipped", code: "expired" }]);
});

test("what is kept for good is small, tells of its cluster, and can be rotated or reset", async () => {
  const { service, admin, atPath, passYears } = await setUp();
  const names = Array.from({ length: 15 }, (_, place) => `n${place}`);
  const tokens = [await admin.make({ name: "prod", size: 15 }), await atPath("prod", 15)];
  const clusterIds = [];
  for (const token of tokens) clusterIds.push((await madeUpCluster(token, names)).clusterId);
  await passYears();
  for (const [place, token] of tokens.entries()) {
    const stored = await service.store.get((await token.show()).token);
    expect(JSON.stringify(stored).length).toBeLessThan(1200);
    expect(await token.show()).toMatchObject({
      ...{ state: "expired", clusterId: clusterIds[place] },
      ...{ endedAt: "2030-04-02T00:00:00.000Z", expiresAt: null },
    });
    expect((await token.diagnosis()).findings).toContainEqual(
      expect.objectContaining({ code: "token-expired" }),
    );
  }
  expect((await admin.order(tokens[0], "rotate")).body).toMatchObject({
    name: "prod",
    lineage: [{ clusterId: clusterIds[0] }],
  });
  expect((await admin.order(tokens[1], "reset")).status).toBe(409);
  await admin.order(tokens[1], "reset", { force: true });
  expect((await tokens[1].register(peer("a", tokens[1].url))).status).toBe(201);
});

test("tokens go that cannot recur, never had a cluster, or gave up their name", async () => {
  const { service, admin, atPath, passYears } = await setUp();
  const named = await admin.make({ name: "prod", size: 1 });
  await admin.make({ name: "idle" });
  for (const token of [named, await service.newToken(1), await atPath("forming", 3)])
    await token.fill("a");
  await passYears();
  expect((await service.store.countByState()).expired).toBe(1);
  await admin.order(named, "edit", { name: null });
  await passYears();
  expect((await service.store.countByState()).expired).toBe(0);
});
