import { request } from "node:http";
import { expect, test } from "vitest";
import { limits } from "../../src/discovery/limits.ts";
import { Keyring } from "../../src/fleet/keyring.ts";
import { Mint } from "../../src/service/mint.ts";
import { adminKey, call, tokenAt } from "../support/client.ts";
import { startService } from "../support/service.ts";

const sizeOf = async (url) => (await call(`${url}/_config/size`)).body.node.value;
const writeSize = (url, value, options = {}) =>
  call(`${url}/_config/size`, { method: "PUT", form: { value }, ...options });

test("/new takes the size from a query or any kind of form", async () => {
  const { origin } = await startService();
  const multipart = new FormData();
  multipart.set("size", "7");
  const cases = [
    ["/new", {}, "3"],
    ["/new?size=", {}, "3"],
    ["//new/?size=1", {}, "1"],
    ["/new?size=255", { method: "PUT" }, "255"],
    ["/new", { method: "POST", form: { size: "5" } }, "5"],
    ["/new", { method: "PUT", body: Buffer.from("size=9\r\n") }, "9"],
    ["/new", { method: "POST", body: multipart }, "7"],
  ];
  for (const [path, options, size] of cases) {
    const { text, headers } = await call(origin + path, options);
    expect(text).toMatch(new RegExp(`^${origin}/[0-9a-f]{32}$`));
    expect(headers.get("x-muster-key")).toMatch(/^\w{32}$/);
    expect(await sizeOf(text)).toBe(size);
  }
});

test("a bad size, and HEAD, make no token", async () => {
  const { origin, store } = await startService();
  for (const size of ["0", "-1", "256", "3.5", "1e1", "0x3", "three", "9".repeat(400)]) {
    expect(await call(`${origin}/new?size=${size}`)).toMatchObject({
      status: 400,
      text: expect.stringContaining("1 to 255"),
    });
    expect((await writeSize(`${origin}/v2/keys/a`, size)).body.errorCode).toBe(209);
  }
  expect((await call(`${origin}/new/5`)).status).toBe(404);
  expect((await call(`${origin}/new`, { method: "POST", json: { size: 5 } })).status).toBe(400);
  expect((await call(`${origin}/new`, { method: "HEAD" })).status).toBe(200);
  expect((await store.countByState()).unused).toBe(0);
});

test.each(["", "discovery/", "_etcd/registry/", "deis/discovery/"])(
  "a token under /v2/keys/%s",
  async (prefix) => {
    const { origin } = await startService();
    const token = tokenAt(`${origin}/v2/keys/${prefix}6C007A14-prod`);
    const made = await writeSize(token.url, "2");
    expect(made).toMatchObject({
      status: 201,
      body: { action: "set", node: { key: `/${prefix}6C007A14-prod/_config/size`, value: "2" } },
    });
    expect(made.headers.has("x-muster-key")).toBe(true);
    await token.fill("a", "b");

    const again = await writeSize(token.url, "2");
    expect([again.status, again.headers.has("x-muster-key")]).toEqual([200, false]);
    expect((await writeSize(token.url, "5")).body.cause).toContain("size is 2");
    expect(
      (await call(`${token.url}/_config/size?prevExist=false&value=2`, { method: "PUT" })).body
        .errorCode,
    ).toBe(105);
    expect(await token.show()).toMatchObject({
      url: token.url,
      state: "complete",
      size: 2,
      clusterId: expect.any(String),
    });
    expect((await call(token.url)).body.node.nodes[0].key).toMatch(
      new RegExp(`^/${prefix}6C007A14-prod/\\w+$`),
    );

    const above = await call(`${origin}/v2/keys/${prefix}?recursive=true`);
    expect(above.status).toBe(404);
    expect(above.text).not.toContain("6C007A14");
  },
);

test("one name under two prefixes is two tokens", async () => {
  const { origin } = await startService();
  const urls = ["prod", "a/prod", "_etcd/registry/prod"].map((path) => `${origin}/v2/keys/${path}`);
  for (const [index, url] of urls.entries()) await writeSize(url, index + 1);
  expect(await Promise.all(urls.map(sizeOf))).toEqual(["1", "2", "3"]);
  expect((await call(`${origin}/api/v1/tokens/%2Fprod`)).body.size).toBe(1);
});

test("--host sets the URLs, and its path works stripped or not", async () => {
  const { origin } = await startService({ settings: { baseUrl: "https://example.com/etcd" } });
  const { text } = await call(`${origin}/etcd/new`);
  const [, name] = /^https:\/\/example.com\/etcd\/(\w{32})$/.exec(text);
  expect([await sizeOf(`${origin}/${name}`), await sizeOf(`${origin}/etcd/${name}`)]).toEqual([
    "3",
    "3",
  ]);
});

test("a Host header that is no host name never reaches a URL", async () => {
  const { origin } = await startService();
  const answer = await new Promise((resolve) =>
    request(`${origin}/new`, { headers: { Host: "a$(id)" } }, resolve).end(),
  );
  expect(answer.resume().statusCode).toBe(400);
});

test("--private guards every way to make a token, and nothing else", async () => {
  const { origin, newToken } = await startService({ isPrivate: true });
  const url = `${origin}/v2/keys/prod`;
  expect((await call(`${origin}/new`)).status).toBe(401);
  expect((await call(`${origin}/new`, { key: "wrong" })).status).toBe(401);
  expect((await writeSize(url, "3")).status).toBe(401);
  expect((await writeSize(url, "3", { key: adminKey })).status).toBe(201);
  expect((await writeSize(url, "3")).status).toBe(200);
  expect((await (await newToken()).register("a")).status).toBe(201);
});

test("the mint rate is for each address, and never touches a node", async () => {
  const { origin } = await startService({
    mintRate: 2,
    settings: { trustProxy: "x-forwarded-for" },
  });
  const mint = (address) => call(`${origin}/new`, { headers: { "X-Forwarded-For": address } });
  const token = tokenAt((await mint("192.0.2.1")).text);
  await mint("192.0.2.1");
  const limited = await mint("198.51.100.9, 192.0.2.1");
  expect([limited.status, limited.headers.get("retry-after")]).toEqual([429, "60"]);
  expect((await mint("192.0.2.2")).status).toBe(200);
  for (const name of ["a", "b", "c"]) expect((await token.register(name)).status).toBe(201);
});

test("the cap on stored tokens stops minting only, and strangers have their own", async () => {
  const { origin, newToken } = await startService({ capacity: { ...limits, storedTokens: 2 } });
  const [token] = [await newToken(), await newToken()];
  const statuses = [];
  for (const key of [adminKey, undefined, undefined, undefined])
    statuses.push((await call(`${origin}/new`, { key })).status);
  expect(statuses).toEqual([503, 200, 200, 503]);
  expect((await token.register("a")).status).toBe(201);
});

test("mints beyond those in progress are told to come back", async () => {
  const { registry } = await startService({ capacity: { ...limits, pendingMints: 2 } });
  const mint = new Mint({
    registry,
    keyring: new Keyring({ store: registry.store.keys }),
    isPrivate: false,
    rate: 0,
  });
  const results = await Promise.allSettled(
    [1, 2, 3].map(() => mint.create({ size: 3 }, { source: "a" })),
  );
  expect(results.map(({ reason }) => reason?.code)).toEqual([undefined, undefined, "unavailable"]);
  expect((await mint.create({ size: 3 }, { source: "a" })).token.size).toBe(3);
});
