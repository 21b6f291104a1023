import { expect, test } from "vitest";
import { limits } from "../../src/discovery/limits.ts";
import { adminKey, call, peer, tokenAt } from "../support/client.ts";
import { day, minute, startService } from "../support/service.ts";

async function formed(names = ["a", "b", "c"]) {
  const service = await startService();
  const token = await service.newToken(3);
  await token.fill(...names);
  return { service, token };
}

test("a rotation makes one successor, however often and however many ask", async () => {
  const { service, token } = await formed();
  const { clusterId } = await token.show();
  await token.order("pin");
  const answers = await Promise.all(
    Array.from({ length: 8 }, () => token.command("rotate?size=5")),
  );
  expect(new Set(answers.map(({ text }) => text)).size).toBe(1);
  const successor = tokenAt(answers[0].text, token.key);
  expect(successor.url).toMatch(new RegExp(`^${service.origin}/[0-9a-f]{32}$`));
  expect((await token.order("rotate")).body).toMatchObject({
    url: successor.url,
    diagnosis: { nodes: { length: 3 } },
  });
  expect(await successor.show()).toMatchObject({
    state: "unused",
    size: 5,
    pinned: true,
    lineage: [{ token: token.name, clusterId, endedBy: "rotation" }],
  });
  expect((await successor.order("unpin")).status).toBe(200);
  expect(await service.store.countByState()).toMatchObject({ rotated: 1, unused: 1 });
});

test("nothing that the old URL reaches without a key reveals its successor", async () => {
  const { token } = await formed();
  const successor = await token.rotate();
  const post = { method: "POST" };
  const answers = await Promise.all([
    ...["", "/_config/size", "/a", "?wait=true&recursive=true"].map((path) =>
      call(token.url + path),
    ),
    ...["", "/timeline", "/diagnosis"].map((path) => call(token.api + path)),
    ...["rotate", "reset", "check?kind=member&memberId=1&clusterId=2"].map((path) =>
      call(`${token.url}/${path}`, post),
    ),
    call(`${token.api}/rotate`, post),
    token.register("z"),
  ]);
  for (const { text, headers } of answers)
    expect(text + [...headers]).not.toContain(successor.name);
  expect(answers[0]).toMatchObject({
    status: 404,
    body: { errorCode: 100, cause: expect.stringContaining("was rotated at") },
  });
});

test("every order needs the token's key or the admin's", async () => {
  const { service, token } = await formed([]);
  const stranger = await service.newToken();
  const before = await token.show();
  const orders = [
    ...["rotate", "reset"].map((verb) => [`${token.url}/${verb}`, { method: "POST" }]),
    ...["rotate", "reset", "pin", "unpin"].map((verb) => [
      `${token.api}/${verb}`,
      { method: "POST" },
    ]),
    [`${token.api}/resize`, { method: "POST", json: { size: 5 } }],
    [token.api, { method: "DELETE" }],
    [`${service.origin}/api/v1/tokens`, {}],
  ];
  for (const [url, options] of orders) {
    for (const key of [undefined, "wrong", stranger.key]) {
      const { status, headers } = await call(url, { ...options, key });
      expect([status, headers.get("www-authenticate")], url).toEqual([401, "Bearer"]);
    }
  }
  expect(await token.show()).toEqual(before);
  expect((await call(`${token.url}/reset`, { method: "POST", key: adminKey })).text).toBe(
    token.url,
  );
});

test("a complete token is reset only by force, and each reset is a new life", async () => {
  const { token } = await formed();
  expect(await token.command("reset")).toMatchObject({
    status: 409,
    text: expect.stringContaining("silently corrupt"),
  });
  const refused = await token.order("reset");
  expect([refused.body.code, refused.headers.get("content-type")]).toEqual([
    "needs-force",
    "application/problem+json",
  ]);
  expect((await token.order("reset", { force: true })).body).toMatchObject({
    url: token.url,
    state: "unused",
    life: 2,
    members: [],
  });
  await token.register("a");
  expect((await token.command("reset")).status).toBe(200);
  expect(await token.show()).toMatchObject({ life: 3, members: [] });
});

test.each(["reset", "rotate"])("a %s ends watches, and outranks the 503", async (verb) => {
  const { token } = await formed(["a", "b"]);
  await token.remove("b");
  const watch = await fetch(token.watchUrl(5));
  await token.command(verb);
  expect(await watch.text()).toBe("");
  for (const url of [
    token.watchUrl(3),
    token.watchUrl(5),
    `${token.url}/${peer("a", token.url).id}?wait=true&waitIndex=2`,
  ]) {
    expect(await call(url)).toMatchObject({
      status: 400,
      body: { errorCode: 401, cause: expect.stringContaining("restart etcd") },
    });
  }
});

test("a reset revives an expired token, but not a rotated one", async () => {
  const { service, token } = await formed([]);
  await service.pass(8 * day);
  await service.sweep();
  expect((await token.command("reset")).status).toBe(200);
  expect((await token.register("a")).status).toBe(201);
  await token.rotate();
  expect((await token.command("reset?force=true")).status).toBe(409);
});

test("a resize changes an unused token, is refused while forming, and only sets a target later", async () => {
  const { token } = await formed([]);
  expect((await token.order("resize", { size: 2 })).body).toMatchObject({ size: 2, targetSize: 2 });
  await token.register("a");
  expect((await token.order("resize", { size: 1 })).status).toBe(409);
  await token.register("b");
  expect((await token.order("resize", { size: 5 })).body).toMatchObject({
    state: "complete",
    size: 2,
    targetSize: 5,
  });
  expect((await call(`${token.url}/_config/size`)).body.node.value).toBe("2");
});

test("a pinned token never expires, and a deleted one is gone", async () => {
  const { service, token } = await formed([]);
  expect((await token.order("pin")).body.expiresAt).toBeNull();
  await service.pass(999 * day);
  await service.sweep();
  const watch = await fetch(token.watchUrl(2));
  expect([
    watch.status,
    (await call(token.api, { method: "DELETE", key: token.key })).status,
  ]).toEqual([200, 204]);
  expect([
    await watch.text(),
    (await call(token.watchUrl(2))).status,
    (await call(token.api)).status,
  ]).toEqual(["", 404, 404]);
});

test("a token under /v2/keys takes the same orders", async () => {
  const { origin } = await startService();
  const url = `${origin}/v2/keys/discovery/prod`;
  const token = tokenAt(
    url,
    (await call(`${url}/_config/size?value=3`, { method: "PUT" })).headers.get("x-muster-key"),
  );
  expect((await token.command("reset")).text).toBe(url);
  expect((await token.order("rotate")).body.lineage[0].token).toBe("/discovery/prod");
});

test("bad orders change nothing", async () => {
  const { service, token } = await formed([]);
  const raw = (body, type) =>
    call(`${token.api}/rotate`, {
      method: "POST",
      key: token.key,
      body,
      headers: { "Content-Type": type },
    });
  const answers = [
    await token.command("rotate?size=0"),
    await token.command("reset?force=maybe"),
    await token.order("rotate", { size: 256 }),
    await token.order("rotate", { sise: 5 }),
    await token.order("rotate?size=5"),
    await token.order("resize"),
    await raw("{", "application/json"),
    await raw("size=5", "application/x-www-form-urlencoded"),
    await raw(" ".repeat(limits.bodyBytes + 1), "application/json"),
    await call(`${service.origin}/api/v1/tokens?cursor=x`, { key: adminKey }),
  ];
  expect(answers.map(({ status }) => status)).toEqual([
    400, 400, 400, 400, 400, 400, 400, 415, 413, 400,
  ]);
  expect(await token.show()).toMatchObject({ state: "unused", life: 1 });
});

test("lineage is bounded, and forgets formed clusters last", async () => {
  const { token } = await formed();
  for (let count = 0; count < limits.ancestors + 3; count++)
    await token.command("reset?force=true");
  const { lineage } = await token.show();
  expect([lineage.length, lineage.at(-1).life]).toEqual([limits.ancestors, 1]);
});

test("the list pages through every token, the longest stuck first", async () => {
  const service = await startService();
  const tokens = [];
  for (const names of [[], ["a"], ["a", "b"], ["a"], []]) {
    await service.pass(minute);
    const { body } = await call(`${service.origin}/api/v1/tokens`, {
      method: "POST",
      json: { size: 2 },
    });
    tokens.push(tokenAt(body.url, body.key));
    await tokens.at(-1).fill(...names);
  }
  await call(`${service.origin}/v2/keys/team/prod/_config/size?value=3`, { method: "PUT" });
  const list = async (query, cursor = "") => {
    const { body } = await call(`${service.origin}/api/v1/tokens?limit=2&${query}${cursor}`, {
      key: adminKey,
    });
    return [
      ...body.tokens.map(({ token }) => token),
      ...(body.next ? await list(query, `&cursor=${body.next}`) : []),
    ];
  };
  const names = (...indexes) => indexes.map((index) => tokens[index].name);
  expect(await list("")).toEqual([...names(1, 3, 2, 4), "/team/prod", ...names(0)]);
  expect(await list("state=unused&search=te")).toEqual(["/team/prod"]);
  expect(await list("state=forming")).toEqual(names(1, 3));
  expect(await list(`search=${tokens[2].name.slice(0, 8)}`)).toEqual(names(2));
  expect([
    await list("search=team"),
    await list("search=team/p"),
    await list("search=team&state=complete"),
    await list("search=%25"),
  ]).toEqual([["/team/prod"], ["/team/prod"], [], []]);
});

test("the OpenAPI document describes every route", async () => {
  const { origin } = await startService();
  const { paths, components } = (await call(`${origin}/api/v1/openapi.json`)).body;
  const below = ["", "/timeline", "/diagnosis", "/rotate", "/reset", "/resize", "/pin", "/unpin"];
  expect(Object.keys(paths)).toEqual(
    expect.arrayContaining([
      "/api/v1/tokens",
      ...below.map((path) => `/api/v1/tokens/{token}${path}`),
    ]),
  );
  expect(Object.keys(components.schemas)).toEqual(
    expect.arrayContaining(["Token", "Diagnosis", "Problem"]),
  );
});
