import { expect, test } from "vitest";
import { adminKey, apiAs, call, newTeam, peer } from "../support/client.ts";
import { allMetrics, listed, madeUpCluster, shortOf } from "../support/fleet.ts";
import { grpcClient } from "../support/grpc.ts";
import { minute, startService } from "../support/service.ts";

const holders = ["none", "token", "owner", "other", "revoked", "admin"];
const [anyone, byUrl] = [holders, holders.filter((holder) => holder !== "revoked")];
const byKey = ["token", "owner", "admin"];
const fleet = ["owner", "other", "admin"];
const node = { name: "a", peerUrls: ["http://a.example:2380"] };
const member = { ...node, id: "a", clientUrls: [], isLearner: false };
const beat = {
  ...node,
  clientUrls: [],
  activity: "wait",
  detail: "",
  deadAfter: 1000,
  isRunning: false,
};
const one = "/api/v1/tokens/{token}";
const imported = { tokens: [] };

// Who gets through each route, and a body that it takes.
const routes = {
  "POST /api/v1/tokens": [fleet, {}],
  "GET /api/v1/tokens": [fleet],
  "POST /api/v1/imports": [fleet, imported],
  "GET /api/v1/audit": [fleet],
  "GET /api/v1/prometheus": [fleet],
  "POST /api/v1/keys": [["admin"], { name: "new" }],
  "GET /api/v1/strangers": [["admin"]],
  "POST /api/v1/strangers/purge": [["admin"], { dryRun: false }],
  "GET /api/v1/keys": [["admin"]],
  "DELETE /api/v1/keys/{name}": [["admin"]],
  [`GET ${one}`]: [anyone],
  [`GET ${one}/full`]: [anyone],
  [`GET ${one}/timeline`]: [anyone],
  [`GET ${one}/diagnosis`]: [anyone],
  [`POST ${one}/preview`]: [anyone, { order: "delete" }],
  [`POST ${one}/heartbeat`]: [anyone, beat],
  [`POST ${one}/pulse`]: [anyone, { ...shortOf(beat), knownStamp: "a" }, 409],
  [`POST ${one}/lease`]: [anyone, { holder: "a", duration: 1000 }],
  [`POST ${one}/leave`]: [byUrl, node],
  [`POST ${one}/rejoin`]: [byUrl, { name: "a" }],
  [`POST ${one}/drain`]: [byUrl, { name: "a", duration: 1000 }],
  [`DELETE ${one}/entries/{key}`]: [byUrl],
  [`POST ${one}/inquiries/holdings`]: [anyone],
  // It has no agent to ask, and nothing was asked.
  [`POST ${one}/inquiries/snapshot`]: [anyone, undefined, 409],
  [`POST ${one}/inquiries/verify`]: [anyone, undefined, 409],
  ...Object.fromEntries(
    ["holdings", "snapshot", "verify"].flatMap((kind) => [
      [`GET ${one}/inquiries/${kind}`, [anyone, undefined, 409]],
      [`POST ${one}/inquiries/${kind}/answers`, [anyone, { ...node, askedAt: 1 }, 409]],
    ]),
  ),
  [`POST ${one}/recovery`]: [byKey, { id: "a".repeat(16), nodes: [node], revisionFloor: 0 }],
  [`POST ${one}/recovery/cancel`]: [byKey],
  [`POST ${one}/recovery/reports`]: [byUrl, { ...node, id: "a".repeat(16), step: "stopped" }],
  [`GET ${one}/latest`]: [byKey],
  [`POST ${one}/rotate`]: [byKey],
  [`POST ${one}/reset`]: [byKey, { force: true }],
  [`POST ${one}/resize`]: [byKey, { size: 5 }],
  [`POST ${one}/adopt`]: [byKey, { clusterId: "c1", members: [member], raftIndex: 1 }],
  [`POST ${one}/pin`]: [byKey],
  [`POST ${one}/unpin`]: [byKey],
  [`POST ${one}/rollback`]: [byKey],
  [`POST ${one}/secure`]: [byKey, { secretId: "s".repeat(43) }],
  [`POST ${one}/read-url`]: [byKey],
  [`POST ${one}/rekey`]: [byKey],
  [`POST ${one}/edit`]: [byKey, { labels: { a: "b" } }],
  [`DELETE ${one}`]: [byKey],
  "GET /api/v1/read/{id}/health": [anyone],
  "GET /api/v1/read/{id}/prometheus": [anyone],
  // With no agents it has no endpoints to give.
  "GET /api/v1/read/{id}": [anyone, undefined, 503],
  "GET /new": [fleet],
  "PUT /v2/keys/chosen/{token}/_config/size?value=3": [fleet],
  "POST /{token}/rotate": [byKey],
  "POST /{token}/reset?force=true": [byKey],
  "POST /{token}/check?kind=member&memberId=a&clusterId=c": [anyone],
  "GET /{token}": [anyone],
  "PUT /{token}/_note?value=1": [anyone],
  "DELETE /{token}/{key}": [byUrl],
  "GET /metrics/clusters": [fleet],
  ...Object.fromEntries(
    [
      "/",
      "/health",
      "/metrics",
      "/robots.txt",
      "/check.sh",
      "/install.sh",
      "/api/v1/openapi.json",
    ].map((path) => [`GET ${path}`, [anyone]]),
  ),
};

async function setUp() {
  const service = await startService({ isPrivate: true });
  const admin = apiAs(service.origin, adminKey);
  // The revoked key was the owner's own.
  const revoked = await newTeam(service.origin, "payments");
  await admin.send("DELETE", "/keys/payments");
  const [owner, other] = [
    await newTeam(service.origin, "payments"),
    await newTeam(service.origin, "search"),
  ];
  await newTeam(service.origin, "spare");
  return { service, admin, revoked, owner, other };
}

test("every route, with no key, a token's, its team's, another team's, a revoked one and the admin's", async () => {
  const { service, ...apis } = await setUp();
  const { paths } = await apis.admin.get("/openapi.json");
  const described = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  expect(described.filter((route) => !(route in routes))).toEqual([]);

  for (const [route, [allowed, json, usual]] of Object.entries(routes)) {
    for (const holder of holders) {
      const token = await apis.owner.make({ size: 1 });
      await token.fill("a");
      const before = await token.show();
      const [method, path] = route
        .replace("{token}", token.name)
        .replace("{key}", peer("a", token.url).id)
        .replace("{id}", before.readUrl.split("/").at(-1))
        .replace("{name}", "spare")
        .split(" ");
      const key = { ...apis, token }[holder]?.key;
      const { status, text } = await call(service.origin + path, { method, key, json });
      const what = `${route} as ${holder}: ${status} ${text.slice(0, 200)}`;
      if (allowed.includes(holder))
        expect(usual ? status === usual : status < 300, what).toBe(true);
      else expect([status, await token.show()], what).toEqual([401, before]);
    }
  }
});

test("over v3 too, only a team or the admin makes a token on a private service", async () => {
  const { service, admin, owner, revoked } = await setUp();
  const client = grpcClient(service.grpcEndpoint);
  const put = (name, key) =>
    client.put(`/_etcd/registry/${name}/_config/size`, "3", { token: key });
  expect((await put("a", "wrong")).header).toBeUndefined();
  expect((await put("b", revoked.key)).header).toBeUndefined();
  expect((await put("c", owner.key)).header).toBeDefined();
  expect((await admin.get("/tokens")).tokens).toMatchObject([{ token: "c", owner: "payments" }]);
});

test("nothing of another's tokens shows in a team's lists, counts, searches, metrics or audit events", async () => {
  const { service, admin, owner, other } = await setUp();
  const fill = async (api) => {
    const tokens = [];
    for (const name of ["prod", "prod-forming", "prod-unused"]) {
      tokens.push(await api.make({ name, labels: { env: "prod" } }));
      await service.pass(1);
    }
    await madeUpCluster(tokens[0]);
    await tokens[1].fill("a");
    return tokens;
  };
  const [mine, theirs, admins] = [await fill(owner), await fill(other), await fill(admin)];
  const [complete, forming, unused] = mine.map(({ name }) => name);
  const find = (query) => listed(service.origin, query, owner.key);
  expect(await find("")).toEqual([forming, complete, unused]);
  expect(await find("health=healthy")).toEqual([complete]);
  expect(await find("name=PROD")).toEqual([complete]);
  expect(await find("state=unused")).toEqual([unused]);
  expect(await find(`search=${complete.slice(0, 6)}`)).toEqual([complete]);
  expect(await find(`search=${theirs[0].name}`)).toEqual([]);
  expect((await find("search=a.example")).sort()).toEqual([complete, forming].sort());
  for (const query of ["search=prod", "label=env", "label=env%3Dprod"])
    expect((await find(query)).sort()).toEqual([complete, forming, unused].sort());
  expect(await owner.get("/tokens")).toMatchObject({
    team: "payments",
    counts: { complete: 1, forming: 1, unused: 1 },
    clusters: { healthy: 1, unknown: 0 },
  });
  expect(await listed(service.origin, "owner=payments")).toEqual([forming, complete, unused]);
  expect((await owner.send("GET", "/tokens?owner=search")).status).toBe(401);
  expect((await owner.send("GET", "/audit?owner=search")).status).toBe(401);
  expect((await owner.get(`/audit?token=${theirs[0].name}`)).events).toEqual([]);

  const metrics = await allMetrics(service.origin, owner.key);
  expect(metrics).toMatch(
    /muster_cluster_voters\{cluster="prod",cluster_id="\w+",owner="payments"\} 3/,
  );
  const seen =
    metrics + JSON.stringify([await owner.get("/prometheus"), await owner.get("/audit")]);
  for (const token of [...theirs, ...admins]) {
    expect(seen).not.toContain(token.name.slice(0, 8));
    expect(seen).not.toContain((await token.show()).clusterId ?? "search");
  }
  expect(await owner.get("/prometheus")).toMatchObject(
    Array(3).fill({ labels: { cluster: "prod", __meta_muster_label_env: "prod" } }),
  );

  await service.pass(6 * minute);
  expect([await find("stuck=true"), (await owner.get("/tokens")).stuck]).toEqual([[forming], 1]);
  // A cursor from elsewhere leads to nothing but the team's own.
  for (const query of ["", "&search=prod", "&label=env", "&owner=search"]) {
    const { next } = await admin.get(`/tokens?limit=1${query}`);
    const page = await owner.get(`/tokens?cursor=${next}`);
    expect(page.tokens.filter((token) => token.owner !== "payments")).toEqual([]);
  }
});

test("a team has one key at a time, and its next key has its tokens", async () => {
  const { service, admin, owner } = await setUp();
  const token = await owner.make({ name: "prod" });
  expect((await admin.send("POST", "/keys", { name: "Payments" })).body.code).toBe("name-taken");
  for (const name of ["admin", "Anonymous", "two words", ""])
    expect((await admin.send("POST", "/keys", { name })).status).toBe(400);
  await admin.send("DELETE", "/keys/payments");
  expect((await admin.send("DELETE", "/keys/payments")).status).toBe(200);
  expect((await admin.send("DELETE", "/keys/nobody")).status).toBe(404);
  expect((await owner.get("/tokens")).detail).toContain("was revoked at");
  const next = await newTeam(service.origin, "PAYMENTS");
  expect((await next.ask({ name: "prod" })).body).toMatchObject({
    url: token.url,
    owner: "payments",
  });
  const { keys } = await admin.get("/keys");
  expect(
    keys.filter(({ name }) => name === "payments").map(({ revokedAt }) => revokedAt !== null),
  ).toEqual([true, true, false]);
  expect(JSON.stringify([keys, await service.store.keys.list()])).not.toContain(next.key);
});

test("a new key ends the old one, also for the tokens that it was rotated from", async () => {
  const { admin, owner, other } = await setUp();
  const first = await owner.make({});
  const token = await first.rotate();
  const { readUrl } = await token.show();
  const { body } = await owner.order(token, "rekey");
  expect(body).toMatchObject({ url: token.url, readUrl });
  expect((await token.order("pin")).status).toBe(401);
  expect((await first.command("rotate")).status).toBe(401);
  expect((await call(`${token.api}/pin`, { method: "POST", key: body.key })).status).toBe(200);

  expect((await owner.order(token, "edit", { owner: "search" })).status).toBe(401);
  await admin.order(token, "edit", { owner: "search" });
  expect((await owner.order(first, "rotate")).status).toBe(401);
  expect((await other.order(token, "unpin")).status).toBe(200);
});

test("the admin lists one owner's tokens or those of none, and a misspelled owner is refused", async () => {
  const { admin, owner } = await setUp();
  const [own, teams] = [await admin.make({}), await owner.make({})];
  const tokensOf = async (name) =>
    (await admin.get(`/tokens?owner=${name}`)).tokens.map(({ token }) => token);
  expect([await tokensOf("admin"), await tokensOf("Payments")]).toEqual([[own.name], [teams.name]]);
  expect((await admin.send("GET", "/tokens?owner=paymnets")).status).toBe(400);
  expect((await owner.send("GET", "/tokens?owner=admin")).status).toBe(401);
});

test("a bad label key is refused in the words of its own rule", async () => {
  const { admin } = await setUp();
  expect((await admin.send("POST", "/tokens", { labels: { "9x": "1" } })).text).toMatch(
    /labels\.9x: a label's key must/,
  );
});
