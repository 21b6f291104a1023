import { expect, test } from "vitest";
import { limits } from "../../src/discovery/limits.ts";
import { deriveClusterId } from "../../src/etcd/ids.ts";
import { call, etcdFlags, peer, tokenAt } from "../support/client.ts";
import { minute, startService } from "../support/service.ts";

const refusal = (cause) => ({
  status: 400,
  body: { errorCode: 209, cause: expect.stringContaining(cause) },
});

async function tokenWith(names, size = 3, options = {}) {
  const service = await startService(options);
  const token = await service.newToken(size);
  await token.fill(...names);
  return { service, token };
}

test("a token goes from unused to complete, and shows etcd's ids", async () => {
  const { token } = await tokenWith([], 2);
  const [a, b] = [peer("a", token.url), peer("b", token.url)];
  expect(await token.show()).toMatchObject({
    url: token.url,
    state: "unused",
    size: 2,
    clusterId: null,
    members: [],
  });
  await token.register(a);
  expect(await token.show()).toMatchObject({
    state: "forming",
    clusterId: null,
    members: [{ id: a.id, name: "a", peerUrls: [a.peerUrl] }],
  });
  await token.register(b);
  expect(await token.show()).toMatchObject({
    state: "complete",
    clusterId: deriveClusterId([a.id, b.id]),
  });
  expect((await token.timeline()).map(({ kind, node, source }) => [kind, node, source])).toEqual([
    ["created", null, "127.0.0.1"],
    ["registered", "a", "127.0.0.1"],
    ["registered", "b", "127.0.0.1"],
    ["completed", null, null],
  ]);
});

test("a node that restarts while waiting keeps its index, with no new event", async () => {
  const { token } = await tokenWith([]);
  const first = await token.register("a");
  await token.register("b");
  const again = await token.register("a");
  expect([again.status, again.text, again.headers.get("x-etcd-index")]).toEqual([
    201,
    first.text,
    "3",
  ]);
});

test("a founder may repeat itself during the grace period only", async () => {
  const { service, token } = await tokenWith(["a", "b", "c"]);
  expect((await token.register("a")).status).toBe(201);
  expect((await token.timeline()).at(-1)).toMatchObject({ kind: "warning", node: "a" });
  await service.pass(5 * minute);
  expect(await token.register("a")).toMatchObject({ status: 412, body: { errorCode: 105 } });
  expect((await token.timeline()).at(-1)).toMatchObject({
    kind: "refused",
    message: expect.stringContaining("lost its disk"),
  });
});

test("--grace 0 refuses a founder at once", async () => {
  const { token } = await tokenWith(["a"], 1, { policy: { grace: 0 } });
  expect((await token.register("a")).status).toBe(412);
});

test("one node's mistake is refused, and its slot stays free", async () => {
  const { token } = await tokenWith(["a"], 2);
  const a = peer("a", token.url);
  const mistakes = [
    [peer("a", token.url, "http://other:2380"), "own --name"],
    [{ id: "b", value: `b=http://b:1,b=${a.peerUrl}` }, "is taken by"],
    [{ id: a.id, value: `b=${a.peerUrl}` }, 'registered as "a"'],
    [peer("b", token.url, "http://:2380"), "no host"],
    [peer("b", token.url, "http://$private_ipv4:2380"), "never filled in"],
    [{ id: "b", value: "b" }, "NAME=PEER_URL"],
  ];
  for (const [node, cause] of mistakes)
    expect(await token.register(node)).toMatchObject(refusal(cause));
  expect((await token.timeline()).filter(({ kind }) => kind === "refused")).toHaveLength(
    mistakes.length,
  );
  expect((await token.register("b")).body.node.createdIndex).toBe(3);
  expect(await token.names()).toEqual(["a", "b"]);
});

test("a plain PUT may rename an entry, but not to a name in use", async () => {
  const { token } = await tokenWith(["a", "b"]);
  const a = peer("a", token.url);
  expect(await token.put({ ...a, value: `b=${a.peerUrl}` })).toMatchObject(refusal("own --name"));
  expect((await token.put({ ...a, value: `z=${a.peerUrl}` })).status).toBe(200);
  expect(await token.names()).toEqual(["b", "z"]);
});

test("taking the name of a deleted entry warns that its node must be stopped", async () => {
  const { token } = await tokenWith(["a"]);
  await token.remove("a");
  await token.register(peer("a", token.url, "http://new.example:2380"));
  expect((await token.timeline()).at(-1)).toMatchObject({
    kind: "warning",
    message: expect.stringContaining("stop it"),
  });
});

test("loopback and wildcard URLs only warn", async () => {
  const { token } = await tokenWith([]);
  for (const [name, url] of [
    ["a", "http://localhost:2380"],
    ["b", "http://0.0.0.0:2380"],
  ]) {
    expect((await token.register(peer(name, token.url, url))).status).toBe(201);
    expect((await token.timeline()).at(-1)).toMatchObject({ kind: "warning", node: name });
  }
});

test("only a provable disagreement on the URL's spelling is refused", async () => {
  const { token } = await tokenWith(["a"]);
  const spellings = [
    `${token.url}/`,
    token.url.replace("http:", "https:"),
    token.url.replace("127.0.0.1", "localhost"),
    token.url.replace(token.name, `/${token.name}`),
    token.url.replace(token.name, `v2/keys/_etcd/registry/${token.name}`),
  ];
  for (const spelling of spellings) {
    expect(await token.register(peer("b", spelling))).toMatchObject(
      refusal(`"${spelling}" but "a" spells it "${token.url}"`),
    );
  }
  expect((await token.register(peer("b", "http://unknown.example/x"))).status).toBe(201);
  expect((await token.register({ id: "by-hand", value: "c=http://c.example:2380" })).status).toBe(
    201,
  );
  const derived = ["a", "b", "c"].map((name) => peer(name, token.url).id);
  expect((await token.show()).clusterId).toBe(deriveClusterId(derived));
});

test("nodes that all add a slash agree, and the cluster id follows them", async () => {
  const { token } = await tokenWith([], 2);
  const nodes = [peer("a", `${token.url}/`), peer("b", `${token.url}/`)];
  await token.fill(...nodes);
  expect((await token.show()).clusterId).toBe(deriveClusterId(nodes.map(({ id }) => id)));
});

test("made-up keys give no cluster id", async () => {
  const { token } = await tokenWith([{ id: "a", value: "a=http://a:1" }], 1);
  expect(await token.show()).toMatchObject({
    state: "complete",
    clusterId: null,
    members: [{ id: null }],
  });
});

test("overflow is accepted, and never promoted", async () => {
  const { service, token } = await tokenWith(["a", "b"], 2);
  const late = await token.register("c");
  expect(late.status).toBe(201);
  const ownWatch = `${token.url}/${peer("c", token.url).id}?wait=true&waitIndex=${late.body.node.createdIndex}`;
  expect((await call(ownWatch)).text).toBe(late.text);
  expect(await token.show()).toMatchObject({
    members: [{ name: "a" }, { name: "b" }],
    overflow: [{ name: "c" }],
  });
  await service.pass(5 * minute);
  await token.remove("a");
  await token.put("c");
  expect([await token.names(), await token.names(etcdFlags)]).toEqual([["b", "c"], ["b"]]);
});

test("scripts may edit a complete token, but etcd sees the founders until the grace period ends", async () => {
  const { service, token } = await tokenWith(["a", "b", "c"]);
  const { clusterId } = await token.show();
  await token.remove("c");
  expect(await token.register("d")).toMatchObject(refusal("member add"));
  expect((await token.put("d")).status).toBe(201);
  expect([await token.names(), await token.names(etcdFlags)]).toEqual([
    ["a", "b", "d"],
    ["a", "b", "c"],
  ]);
  await service.pass(5 * minute);
  expect(await token.names(etcdFlags)).toEqual(["a", "b", "d"]);
  expect(await token.show()).toMatchObject({
    state: "complete",
    clusterId,
    founders: [{ name: "a" }, { name: "b" }, { name: "c" }],
  });
});

test("deleting every entry of a complete token begins its next life", async () => {
  const { token } = await tokenWith(["a", "b"], 2);
  const { clusterId } = await token.show();
  await token.remove("a");
  expect((await token.remove("b")).body.action).toBe("delete");
  expect(await token.show()).toMatchObject({
    state: "unused",
    life: 2,
    clusterId: null,
    lineage: [{ clusterId, members: [{ name: "a" }, { name: "b" }] }],
  });
  expect((await token.register("a")).status).toBe(201);
});

test("hidden keys hold anything and are no peers", async () => {
  const { token } = await tokenWith([{ id: "_state", value: "started" }], 1);
  expect((await call(`${token.url}/_state`)).body.node.value).toBe("started");
  expect([await token.names(), (await token.show()).state]).toEqual([[], "unused"]);
});

test("careless scripts are served and never redirected", async () => {
  const { service, token } = await tokenWith([]);
  const sloppy = `${service.origin}//${token.name}//a/`;
  expect(
    (await call(sloppy, { method: "PUT", body: Buffer.from("value=a=http://a:1") })).status,
  ).toBe(201);
  expect((await call(`${token.url}/b?value=b%3Dhttp://b:1`, { method: "PUT" })).status).toBe(201);
  expect(await tokenAt(`${token.url}/`).names()).toEqual(["a", "b"]);
});

test("bad input gets a 4xx that names the cause, and changes nothing", async () => {
  const { service, token } = await tokenWith(["a"]);
  const before = (await call(token.url)).text;
  const put = (body) => ({ method: "PUT", body, duplex: "half" });
  const oversized = `value=${"x".repeat(limits.bodyBytes)}`;
  const cases = [
    [`${token.url}/b`, put(`value=${"b".repeat(limits.valueBytes)}=http://b:1`), 400, "4096 bytes"],
    [`${token.url}/b`, put(oversized), 413, "65536 bytes"],
    [`${token.url}/b`, put(new Blob([oversized]).stream()), 413, "65536 bytes"],
    [`${token.url}/b`, put("value=b%zz=http://b:1"), 400, "broken % escape"],
    [`${token.url}/b%ff`, put("value=b=http://b:1"), 400, "broken % escape"],
    [`${token.url}?wait=%`, {}, 400, "broken % escape"],
    [`${token.url}/b`, put("value=b=http://b:1&ttl=60"), 400, "ttl"],
    [`${token.url}/b/c`, put("value=b=http://b:1"), 400, "no directories"],
    [
      `${token.url}/${"b".repeat(limits.nameBytes + 1)}`,
      put("value=b=http://b:1"),
      400,
      "256 bytes",
    ],
    [`${token.url}%0D`, {}, 400, "carriage return"],
    [`${service.origin}/${"0".repeat(32)}/b`, put("value=b=http://b:1"), 404, "no such token"],
    [`${service.origin}/new?size=%`, {}, 400, "broken % escape"],
    [`${service.origin}/api/v1/tokens/%zz`, {}, 400, "broken % escape"],
    [`${service.origin}/api/v1/tokens/%00`, {}, 400, "control character"],
    [`${service.origin}/api/v1/tokens/unknown`, {}, 404, "no such token"],
  ];
  for (const [url, options, status, cause] of cases) {
    expect(await call(url, options), url).toMatchObject({
      status,
      text: expect.stringContaining(cause),
    });
  }
  expect((await call(token.url)).text).toBe(before);
  expect(await service.store.countByState()).toMatchObject({ unused: 0, forming: 1 });
});

test("a token takes a value of exactly the limit, and no more entries than the limit", async () => {
  const { service, token } = await tokenWith([], 1);
  expect(
    (await token.put({ id: "a", value: "=http://a:1".padStart(limits.valueBytes, "a") })).status,
  ).toBe(201);
  const [entry] = (await service.stored(token)).token.entries;
  const entries = Array.from({ length: limits.entriesPerToken - 1 }, (_, number) => ({
    ...entry,
    key: `k${number}`,
    value: "n=http://n:1",
  }));
  await service.plant(token, () => ({ token: { entries } }));
  expect((await token.register("last")).status).toBe(201);
  expect(await token.register("extra")).toMatchObject(refusal("at most 1024 entries"));
});
