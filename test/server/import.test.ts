import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { limits } from "../../src/discovery/limits.ts";
import { deriveClusterId } from "../../src/etcd/ids.ts";
import { adminKey, apiAs, call, etcdFlags, newTeam, peer, tokenAt } from "../support/client.ts";
import { grpcClient, keyRange } from "../support/grpc.ts";
import { oldToken, postImport } from "../support/old-servers.ts";
import { day, startService } from "../support/service.ts";

const path = `/${"5c".repeat(16)}`;
const seed = `https://old.example${path}`;
const node = (name) => peer(name, seed);

async function setUp(options?) {
  const service = await startService(options);
  const send = async (...args) => (await postImport(service, ...args)).body.results;
  return { service, send, token: tokenAt(service.origin + path, adminKey) };
}

test("a formed token arrives whole in one write, and nobody can found it again", async () => {
  const { service, send, token } = await setUp();
  const seen = [];
  await service.registry.watch(path.slice(1), {
    onChange: (stored) => seen.push(stored?.entries.length),
    onStop() {},
  });
  const old = oldToken(path, 3, ["c", "a", "b", "late"]);
  old.entries.reverse();
  expect(await send([old])).toEqual([{ outcome: "imported", state: "complete" }]);
  // A watcher may be woken twice for one state.
  expect([...new Set(seen)]).toEqual([undefined, 4]);
  expect(await token.show()).toMatchObject({
    ...{ url: token.url, size: 3, seed, inGrace: false, overflow: [{ name: "late" }] },
    clusterId: deriveClusterId(["a", "b", "c"].map((name) => node(name).id)),
  });
  expect(await token.names()).toEqual(["c", "a", "b", "late"]);
  expect(await token.names(etcdFlags)).toEqual(["c", "a", "b"]);
  expect((await token.register(node("a"))).status).toBe(412);
});

test.each([5011, 9_000_000])(
  "a node that waits at the old index %i reads the list again",
  async (index) => {
    const { send, token } = await setUp();
    await send([oldToken(path, 3, ["a", "b"])]);
    expect((await call(token.watchUrl(index))).status).toBe(503);
    const own = await call(`${token.url}/${node("b").id}?wait=true&waitIndex=5010`);
    expect(own.body.node.value).toBe(node("b").value);
    const next = Number((await call(token.url)).headers.get("x-etcd-index")) + 1;
    expect((await token.register(node("a"))).status).toBe(201);
    await token.register(node("c"));
    expect((await call(token.watchUrl(next))).body.node.value).toBe(node("c").value);
    expect(await token.show()).toMatchObject({ state: "complete", seed });
    expect(
      (await token.diagnosis()).findings.filter(({ severity }) => severity !== "info"),
    ).toEqual([]);
  },
);

test("a waiting v3 node goes on from its old revision", async () => {
  const { service, send } = await setUp();
  await send([{ ...oldToken("/v2/keys/_etcd/registry/t", 3, ["a", "b"], "t"), protocol: "v3" }]);
  const client = grpcClient(service.grpcEndpoint);
  const stream = client.openStream();
  stream.watch(keyRange("/_etcd/registry/t/members", true), 5001);
  await client.put(`/_etcd/registry/t/members/${peer("c", "t").id}`, node("c").value);
  await expect.poll(stream.values).toEqual([node("b").value, node("c").value]);
});

test("claims no cluster id that the entries do not prove", async () => {
  const { send, token } = await setUp();
  const replaced = oldToken(path, 2, ["a", "b"]);
  replaced.entries[1].key = "1234567890abcdef";
  const elsewhere = { ...oldToken("/other", 1, ["a"]), seeds: ["https://wrong.example/other"] };
  expect(await send([replaced, elsewhere])).toMatchObject([
    { outcome: "imported", state: "complete", code: "cluster-unknown" },
    { outcome: "imported", state: "complete", code: "untraced" },
  ]);
  expect(await token.show()).toMatchObject({ clusterId: null, seed });
});

test("a second run overwrites nothing, and tells which side has changed", async () => {
  const { send, token } = await setUp();
  const [unused, formed] = [oldToken(path, 2), oldToken(path, 2, ["a", "b"])];
  await send([unused]);
  expect(await send([unused])).toEqual([{ outcome: "present", state: "unused" }]);
  expect(await send([formed])).toMatchObject([
    { outcome: "skipped", code: "changed", maySplit: true },
  ]);
  await token.fill(node("c"));
  expect(await send([unused])).toEqual([{ outcome: "present", state: "forming" }]);
  expect(await send([formed])).toMatchObject([{ code: "changed-on-both", maySplit: true }]);
  expect(await token.names()).toEqual(["c"]);
  await token.rotate();
  expect(await send([unused])).toEqual([{ outcome: "present", state: "rotated" }]);
});

test("a latecomer at the old server splits nothing, and a token made here stays", async () => {
  const { service, send } = await setUp();
  await send([oldToken(path, 1, ["a"])]);
  const own = await service.newToken(3);
  expect(await send([oldToken(path, 1, ["a", "late"]), oldToken(`/${own.name}`, 5)])).toMatchObject(
    [
      { outcome: "skipped", code: "changed", maySplit: false },
      { outcome: "skipped", code: "name-taken" },
    ],
  );
  expect((await own.show()).size).toBe(3);
});

test("lifetimes start at the import, and again at each run", async () => {
  const { service, send, token } = await setUp();
  await send([oldToken(path, 3)]);
  await send([oldToken("/pinned", 3)], { pin: true });
  const wait = async (days) => {
    await service.pass(days * day);
    await service.sweep();
  };
  await wait(6);
  await send([oldToken(path, 3)]);
  await wait(6);
  expect((await token.show()).state).toBe("unused");
  await wait(8);
  expect(await send([oldToken(path, 3), oldToken("/pinned", 3)])).toMatchObject([
    { outcome: "skipped", code: "expired" },
    { outcome: "present", state: "unused" },
  ]);
});

test("skips what it could not serve, each with its reason, and takes the rest", async () => {
  const { service, send } = await setUp();
  const holding = (...entries) => ({
    ...oldToken("/t", 3),
    entries: entries.map(([key, value]) => ({ key, value, index: 7 })),
  });
  const cases = [
    ...["api", "new", "health", "metrics", "v2", "install.sh"].map((name) => [
      oldToken(`/${name}`, 3),
      "itself",
    ]),
    ...["", "/", "/a/b", "/v2/keys/", "/v2/keys/a//b", "/v2/keys/a/_config"].map((bad) => [
      oldToken(bad, 3),
      "its path",
    ]),
    [oldToken("/v2/keys/a/../b", 3), '".."'],
    [oldToken("/a\u0000", 3), "control character"],
    [oldToken(`/${"a".repeat(257)}`, 3), "256 bytes"],
    ...[0, -1, 256, "", "three"].map((size) => [oldToken("/t", size), "1 to 255"]),
    [holding(["a/b", ""]), "no directories"],
    [holding(["a", "1"], ["a", "2"]), "twice"],
    [holding(["a", "x".repeat(4097)]), "4096 bytes"],
    [holding(...Array.from({ length: 1025 }, (_, key) => [String(key), ""])), "at most 1024"],
  ];
  expect(await send(cases.map(([old]) => old))).toEqual(
    cases.map(([, why]) => ({
      outcome: "skipped",
      state: null,
      code: "invalid",
      detail: expect.stringContaining(why),
    })),
  );
  const odd = holding(["a", ""], ["b", "no peer \u0000 \ud800"], ["_note", "kept"]);
  expect(await send([odd, oldToken("/v2/keys/_etcd/registry/new", 3)])).toMatchObject([
    { outcome: "imported", state: "forming" },
    { outcome: "imported", state: "unused" },
  ]);
  expect((await call(`${service.origin}/t/_note`)).body.node.value).toBe("kept");
  expect((await tokenAt(`${service.origin}/t`).show()).members).toHaveLength(2);
  expect((await call(`${service.origin}/api/v1/tokens/t/diagnosis`)).status).toBe(200);
});

test("is outside the mint's rate, but within the cap on tokens", async () => {
  const { send } = await setUp({ mintRate: 1, capacity: { ...limits, storedTokens: 30 } });
  const batch = Array.from({ length: 32 }, (_, number) => oldToken(`/t${number}`, 3));
  const verdicts = async () => (await send(batch)).map(({ outcome, code }) => code ?? outcome);
  expect(await verdicts()).toEqual([...Array(30).fill("imported"), "full", "full"]);
  expect(await verdicts()).toEqual([...Array(30).fill("present"), "full", "full"]);
});

test("needs a key, gives a team what it imports, and records each token once", async () => {
  const { service, send, token } = await setUp();
  const api = `${service.origin}/api/v1`;
  const newKey = async (name) =>
    (await call(`${api}/keys`, { method: "POST", key: adminKey, json: { name } })).body.key;
  const [red] = [await newKey("red"), await newKey("blue")];
  const batch = [oldToken(path, 1, ["a"])];
  for (const [terms, key] of [
    [{}, ""],
    [{}, (await service.newToken()).key],
    [{ owner: "blue" }, red],
  ])
    expect((await postImport(service, batch, terms, key)).status).toBe(401);
  expect(await send(batch, { dryRun: true }, red)).toMatchObject([{ outcome: "imported" }]);
  expect((await call(token.url)).status).toBe(404);

  const terms = { labels: { from: "old" }, reason: "moving in" };
  const runs = await Promise.all([send(batch, terms, red), send(batch, terms, red)]);
  expect(
    runs
      .flat()
      .map(({ outcome }) => outcome)
      .sort(),
  ).toEqual(["imported", "present"]);
  await send([oldToken("/second", 3)], { owner: "blue" });
  expect((await call(`${api}/tokens`, { key: red })).body.tokens).toMatchObject([
    { url: token.url, owner: "red", labels: terms.labels },
  ]);
  const audit = await call(`${api}/audit`, { key: adminKey });
  expect(audit.body.events.filter(({ kind }) => kind === "imported")).toMatchObject([
    { actor: "admin", owner: "blue" },
    { actor: "red", owner: "red", reason: "moving in" },
  ]);
  expect(audit.text + service.logLines.join()).not.toMatch(new RegExp(`${token.name}|second`));
});

test("any name that it takes has a URL that works, and its records are found by it", async () => {
  const { service, send } = await setUp();
  const admin = apiAs(service.origin, adminKey);
  const names = [randomUUID(), `${"a".repeat(32)} 100%?#`, "short"];
  await send(names.map((name) => oldToken(`/${name}`, 3)));
  for (const name of names) {
    const { url } = await admin.get(`/tokens/${encodeURIComponent(name)}`);
    expect((await call(url)).status, name).toBe(200);
    expect((await admin.get(`/audit?token=${encodeURIComponent(name)}`)).events).toHaveLength(1);
  }
});

test("a name that no URL can spell is skipped, and breaks nobody's list", async () => {
  const { service, send } = await setUp();
  const entries = [{ key: "\ud800", value: "", index: 7 }];
  const results = await send([oldToken("/v2/keys/\ud800", 3), { ...oldToken("/t", 3), entries }]);
  expect((await apiAs(service.origin, adminKey).send("GET", "/tokens")).status).toBe(200);
  expect(results).toMatchObject([{ code: "invalid" }, { code: "invalid" }]);
});

test("a later run with pin pins the key's own tokens, and tells what else it has not applied", async () => {
  const { service, send, token } = await setUp();
  const [red, blue] = [await newTeam(service.origin, "red"), await newTeam(service.origin, "blue")];
  const batch = [oldToken(path, 3)];
  await send(batch, {}, red.key);
  const notApplied = (what) => [
    { outcome: "present", code: "not-applied", detail: expect.stringMatching(what) },
  ];
  expect(await send(batch, { pin: true }, blue.key)).toMatchObject(notApplied(/pin.*owner/));
  await send(batch, { pin: true, dryRun: true }, red.key);
  expect((await token.show()).pinned).toBe(false);
  expect(await send(batch, { pin: true }, red.key)).toEqual([
    { outcome: "present", state: "unused" },
  ]);
  expect(await send(batch, { labels: { a: "b" } })).toMatchObject(notApplied(/labels/));
  expect(await token.show()).toMatchObject({ pinned: true, owner: "red" });
  expect((await red.get("/audit")).events[0]).toMatchObject({ kind: "pinned", actor: "red" });
});
