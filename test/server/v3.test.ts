import { status } from "@grpc/grpc-js";
import { expect, test } from "vitest";
import { limits } from "../../src/discovery/limits.ts";
import { adminKey, call, peer } from "../support/client.ts";
import { toolOf } from "../support/etcd.ts";
import { grpcClient, keyRange } from "../support/grpc.ts";
import { run } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { day, minute, startService } from "../support/service.ts";

async function setUp(options = {}, size = 3) {
  const service = await startService(options);
  const token = await service.newToken(size);
  const client = grpcClient(service.grpcEndpoint);
  const root = `/_etcd/registry/${token.name}`;
  const keyOf = (name) => `${root}/members/${peer(name, token.name).id}`;
  const members = keyRange(`${root}/members`, true);
  return {
    ...{ service, token, client, root, keyOf, members },
    register: (name) => client.put(keyOf(name), peer(name, token.name).value),
    names: async () =>
      (await client.call("Range", { ...members, sortTarget: 2 })).kvs.map(
        ({ value }) => value.toString()[0],
      ),
    etcdctl: (...args) =>
      run(toolOf("3.7", "etcdctl"), ["--endpoints", service.grpcEndpoint, ...args]),
  };
}

test("a member Put is a registration, with its guards, grace and timeline", async () => {
  const { service, token, client, root, register, names, keyOf } = await setUp({}, 2);
  await register("a");
  expect((await register("a")).header.revision).toBe("2");
  expect(await client.put(`${root}/members/b`, "a=http://b:1")).toMatchObject({
    code: status.FAILED_PRECONDITION,
    details: expect.stringContaining("own --name"),
  });
  for (const name of ["b", "c"]) await register(name);
  await client.call("DeleteRange", keyRange(keyOf("b")));
  expect(await names()).toEqual(["a", "b"]);
  await service.pass(5 * minute);
  expect(await names()).toEqual(["a"]);
  expect((await register("a")).details).toContain("lost its disk");
  expect((await token.timeline())[1]).toMatchObject({
    kind: "registered",
    node: "a",
    source: "127.0.0.1",
  });
});

test("a watch replays history, then follows, and reports progress no further than it has delivered", async () => {
  const { client, register, members, service } = await setUp({ settings: { pollTimeout: 50 } });
  await register("a");
  const watching = client.openStream();
  watching.watch(members, 2);
  await register("b");
  await expect
    .poll(() => watching.values())
    .toEqual(["a=http://a.example:2380", "b=http://b.example:2380"]);
  await expect
    .poll(() => watching.responses.at(-1))
    .toMatchObject({ header: { revision: "3" }, events: [] });
  watching.stream.write({ cancelRequest: { watchId: 0 } });
  await expect
    .poll(() => [watching.responses.at(-1).canceled, service.registry.watchers.total])
    .toEqual([true, 0]);
});

test.each([
  ["a removal", ({ client, keyOf }) => client.call("DeleteRange", keyRange(keyOf("a")))],
  ["a reset", ({ token }) => token.command("reset")],
  ["a rotation", ({ token }) => token.rotate()],
  ["a deletion", ({ token }) => call(token.api, { method: "DELETE", key: token.key })],
])(
  "after %s, a watch from before gets no further real member, even if it reconnects",
  async (_, act) => {
    const context = await setUp();
    const { client, register, members, service } = context;
    await register("a");
    const [open, late] = [client.openStream(), client.openStream()];
    open.watch(members, 3);
    await expect.poll(() => service.registry.watchers.total).toBe(1);
    await act(context);
    await register("b");
    late.watch(members, 3);
    for (const watching of [open, late]) {
      await expect.poll(() => watching.values().length).toBeGreaterThanOrEqual(3);
      expect(watching.values().filter((value) => !/^muster=.*restart etcd/.test(value))).toEqual(
        [],
      );
      expect(watching.responses.at(-1).events.at(-1).kv.modRevision).toBe("2");
    }
  },
);

test("a tombstone has no keys, drops a registration, and is not revived", async () => {
  const { service, client, root, register, token } = await setUp();
  await service.pass(8 * day);
  await service.sweep();
  expect((await register("a")).header).toBeDefined();
  expect((await client.put(`${root}/_config/size`, "3")).details).toContain("expired");
  expect([
    (await client.call("Range", keyRange(`${root}/`, true))).kvs,
    (await token.show()).members,
  ]).toEqual([[], []]);
});

test("nothing that spans tokens is read, watched or deleted", async () => {
  const { client, root, register, names, token } = await setUp();
  await register("a");
  const ranges = [
    ...["/", "/_etcd/registry/", "/_etcd/registry//", root, root.slice(0, -8), "/other/"].map(
      (prefix) => keyRange(prefix, true),
    ),
    { key: Buffer.from(`${root}/members`), rangeEnd: Buffer.from([0]) },
    { key: Buffer.from([0]), rangeEnd: Buffer.from([0]) },
    keyRange("foo"),
    { key: Buffer.from("/_etcd/registry/\xff/_config/size", "latin1") },
  ];
  const watching = client.openStream();
  for (const range of ranges) {
    for (const method of ["Range", "DeleteRange"]) {
      const { code, details } = await client.call(method, range);
      expect([code, details.includes(token.name)]).toEqual([status.INVALID_ARGUMENT, false]);
    }
    watching.watch(range, 1);
  }
  expect((await client.call("DeleteRange", keyRange(`${root}/members`, true))).code).toBe(
    status.INVALID_ARGUMENT,
  );
  await expect
    .poll(() => watching.responses)
    .toMatchObject(ranges.map(() => ({ canceled: true, events: [] })));
  expect(await names()).toEqual(["a"]);
});

test("bad and oversized writes store nothing", async () => {
  const { service, client, root, names } = await setUp();
  const answers = await Promise.all([
    client.put(`${root}/members/a`, "x".repeat(limits.bodyBytes)),
    client.put(`${root}/members/a`, `${"a".repeat(limits.valueBytes)}=http://a:1`),
    client.put("/anything", "1"),
    client.put("/_etcd/registry/new/_config/size", "0"),
    client.call("Put", {
      key: Buffer.from(`${root}/members/a`),
      value: Buffer.from("a=http://a:1"),
      lease: 1,
    }),
    client.put("/_etcd/registry/unknown/members/a", "a=http://a:1"),
  ]);
  expect(answers.map(({ code }) => status[code])).toEqual([
    "RESOURCE_EXHAUSTED",
    ...Array(4).fill("INVALID_ARGUMENT"),
    "NOT_FOUND",
  ]);
  expect([await names(), (await service.store.countByState()).unused]).toEqual([[], 1]);
});

test("a stream holds a bounded number of watches", async () => {
  const { client, members, service } = await setUp();
  const watching = client.openStream();
  for (let count = 0; count <= limits.watchesPerStream; count++) watching.watch(members);
  await expect.poll(() => watching.responses.at(-1)?.cancelReason).toContain("at most 16");
  expect(service.registry.watchers.total).toBe(limits.watchesPerStream);
  watching.stream.cancel();
  await expect.poll(() => service.registry.watchers.total).toBe(0);
});

test("too many streams or watches are told to retry, and their places come free", async () => {
  const { client, members, service } = await setUp({ capacity: { ...limits, openWatches: 1 } });
  const first = client.openStream();
  first.watch(members);
  await expect.poll(() => service.registry.watchers.total).toBe(1);
  const second = client.openStream();
  await expect.poll(() => second.error?.details).toContain("too many streams");
  first.watch(members);
  await expect
    .poll(() => first.error)
    .toMatchObject({
      code: status.UNAVAILABLE,
      details: expect.stringContaining("too many watches"),
    });
  const third = client.openStream();
  third.watch(members);
  await expect.poll(() => service.registry.watchers.total).toBe(1);
  expect(third.error).toBeUndefined();
});

test("the API hands out no v3 settings that could not work", async () => {
  const { service, token } = await setUp({
    settings: { grpcHost: "https://discovery.example:443" },
  });
  expect((await token.show()).setup.v3.flags).toBe(
    `--discovery-token=${token.name} --discovery-endpoints=https://discovery.example:443 --discovery-insecure-transport=false`,
  );
  await call(`${service.origin}/v2/keys/other/it's/_config/size?value=3`, { method: "PUT" });
  const { setup } = (await call(`${service.origin}/api/v1/tokens/other%2Fit's`)).body;
  expect(setup).toMatchObject({
    v2: { flags: `--discovery='${service.origin}/v2/keys/other/it'\\''s'` },
    v3: null,
  });
});

testWith("etcd-3.7")(
  "etcdctl makes, reads and edits a token, and is told what else there is not",
  async () => {
    const { etcdctl, service } = await setUp({ isPrivate: true, mintRate: 2 });
    const root = "/_etcd/registry/prod";
    const admin = ["--user", `admin:${adminKey}`];
    expect((await etcdctl("put", `${root}/_config/size`, "3", "--user", "a:b")).stderr).toContain(
      "--user admin:ADMIN_KEY",
    );
    expect((await etcdctl("put", `${root}/_config/size`, "3", ...admin)).stdout).toBe("OK\n");
    expect((await etcdctl("put", `${root}2/_config/size`, "3", ...admin)).stderr).toContain(
      "2 tokens a minute",
    );
    await etcdctl("put", `${root}/members/a`, "a=http://a:1");
    expect((await etcdctl("get", "--prefix", `${root}/`)).stdout).toBe(
      `${root}/_config/size\n3\n${root}/members/a\na=http://a:1\n`,
    );
    expect((await call(`${service.origin}/api/v1/tokens/prod`)).body).toMatchObject({
      state: "forming",
      setup: { v3: { token: "prod" } },
    });
    expect([
      (await etcdctl("del", `${root}/members/a`)).stdout,
      (await etcdctl("del", `${root}/members/a`)).stdout,
    ]).toEqual(["1\n", "0\n"]);
    for (const args of [
      "member list",
      "lease grant 5",
      "endpoint status",
      "compaction 1",
      "user list",
    ]) {
      expect((await etcdctl(...args.split(" "))).stderr).toMatch(
        /Unimplemented desc = this is Muster/,
      );
    }
  },
);

test("a watcher of a deleted token gets nothing from a new one of that name", async () => {
  const { service, client } = await setUp();
  const root = "/_etcd/registry/prod";
  await client.put(`${root}/_config/size`, "5");
  const { header } = await client.put(`${root}/members/a`, "a=http://a:1");
  await call(`${service.origin}/api/v1/tokens/prod`, { method: "DELETE", key: adminKey });
  await service.pass(1000);
  await client.put(`${root}/_config/size`, "3");
  for (const name of ["b", "c", "d"])
    await client.put(`${root}/members/${name}`, `${name}=http://${name}:1`);
  const watching = client.openStream();
  watching.watch(keyRange(`${root}/members`, true), Number(header.revision) + 1);
  await expect
    .poll(() => watching.values())
    .toEqual(Array(limits.maxSize).fill(expect.stringContaining("made anew")));
});

test("a node whose entry went before it read the list is told to restart", async () => {
  const { client, register, token, members } = await setUp();
  await register("a");
  await token.command("reset");
  const watching = client.openStream();
  watching.watch(members, Number((await client.call("Range", members)).header.revision) + 1);
  await expect
    .poll(() => watching.values())
    .toEqual(Array(3).fill(expect.stringContaining("restart etcd")));
});
