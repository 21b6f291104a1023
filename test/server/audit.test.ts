import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { withClient } from "../../src/store/postgres/pool.ts";
import { openDatabase } from "../../src/store/sqlite/driver.ts";
import { adminKey, apiAs, call, newTeam } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { day, startService } from "../support/service.ts";

async function setUp(options = {}) {
  const service = await startService(options);
  const admin = apiAs(service.origin, adminKey);
  const events = async (query = "") =>
    (await admin.get(`/audit?limit=200&${query}`)).events.toReversed();
  return { service, admin, events };
}

test("every order is recorded with who gave it and why, and the record outlives the token", async () => {
  const { service, admin, events } = await setUp();
  const team = await newTeam(service.origin, "payments");
  const first = await team.make({ name: "prod", reason: "launch" });
  const { clusterId, members } = await madeUpCluster(first);
  await first.order("resize", { size: 5, reason: "load" });
  await admin.order(first, "pin", { reason: "audit season" });
  await admin.order(first, "pin");
  for (const verb of ["unpin", "read-url", "rollback"]) await team.order(first, verb);
  await team.order(first, "edit", { labels: { env: "prod" } });
  await team.order(first, "adopt", { clusterId, members, raftIndex: 9 });
  const byUrl = apiAs(service.origin, undefined);
  await byUrl.order(first, "drain", { name: "a", duration: 1000, reason: "kernel" });
  await team.order(first, "drain", { name: "a", duration: 0 });
  await byUrl.order(first, "leave", { name: "c", peerUrls: members[2].peerUrls });
  await byUrl.order(first, "rejoin", { name: "c" });
  await first.remove("b");
  expect((await byUrl.order(first, "reset", { force: true })).status).toBe(401);
  await first.command("reset?force=true&reason=by+curl");
  const token = await first.rotate();
  await first.rotate();
  await team.order(token, "rekey");
  await admin.send("DELETE", `/tokens/${token.name}?reason=done`);
  await admin.send("DELETE", "/keys/payments?reason=reorg");

  const all = await events();
  expect(
    all.map(({ kind, actor, reason }) => [kind, actor, reason ?? ""].join(" ").trim()),
  ).toEqual([
    ...[
      "key-created admin",
      "created payments launch",
      "resized token load",
      "pinned admin audit season",
    ],
    ...[
      "unpinned payments",
      "read-url-replaced payments",
      "rolled-back payments",
      "edited payments",
    ],
    ...["adopted payments", "drained anonymous kernel", "undrained payments", "left anonymous"],
    ...["rejoined anonymous", "entry-removed anonymous", "reset token by curl", "rotated token"],
    ...["created token", "rekeyed payments", "deleted admin done", "key-revoked admin reorg"],
  ]);
  for (const event of all)
    expect(event).toMatchObject({
      at: "2030-01-01T00:00:00.000Z",
      source: "127.0.0.1",
      owner: "payments",
    });
  expect(await events("name=Prod")).toEqual(all.slice(1, -1));
  for (const reference of [token.name, token.name.slice(0, 8)])
    expect(await events(`token=${reference}`)).toEqual(all.slice(1, -1));
  const logged = service.logLines.map((line) => JSON.parse(line));
  expect(logged.filter(({ msg }) => msg === "audit").map(({ kind }) => kind)).toEqual(
    all.map(({ kind }) => kind),
  );
  expect(logged).toContainEqual(
    expect.objectContaining({ msg: "created", name: "prod", token: token.name.slice(0, 8) }),
  );

  const pages = [await admin.get("/audit?limit=7")];
  while (pages.at(-1).next)
    pages.push(await admin.get(`/audit?limit=7&cursor=${pages.at(-1).next}`));
  expect(pages.flatMap((page) => page.events).toReversed()).toEqual(all);
});

test("no record or log line holds a key or a whole token, even if the reason does", async () => {
  const { service, admin, events } = await setUp();
  const team = await newTeam(service.origin, "payments");
  const [token, another] = [await team.make({}), await service.newToken()];
  const chosen = `${service.origin}/v2/keys/discovery/secret-name`;
  await call(`${chosen}/_config/size?value=3`, { method: "PUT" });
  // What etcd's guide to v3 discovery makes tokens of.
  const uuid = randomUUID();
  const secrets = [token.name, token.key, another.name, team.key, adminKey, "secret-name", uuid];
  const reason = `${token.url} ${token.key} ${another.url} --key=${team.key} ${adminKey} ${chosen} ${uuid}\n\u0000<b>`;
  expect((await admin.order(token, "rotate", { reason })).status).toBe(200);
  await admin.send("DELETE", `/tokens/discovery%2Fsecret-name?reason=${chosen}`);
  const text = JSON.stringify(await events()) + service.logLines.join();
  expect(secrets.filter((secret) => text.includes(secret))).toEqual([]);
  expect((await events("token=discovery/secret-name")).map(({ kind }) => kind)).toEqual([
    "created",
    "deleted",
  ]);
});

test("expiry is recorded, and records go after --keep-audit", async () => {
  const { service, events } = await setUp({ policy: { keepAudit: 30 * day } });
  await service.newToken();
  await service.pass(8 * day);
  await service.sweep();
  expect(await events()).toMatchObject([
    { kind: "created" },
    { kind: "expired", actor: "service", source: null },
  ]);
  await service.pass(23 * day);
  await service.sweep();
  expect(await events()).toMatchObject([{ kind: "expired" }]);
});

test("an order whose record cannot be stored is not carried out", async () => {
  const db = await emptyDatabase();
  const { service, admin } = await setUp({ db });
  const token = await service.newToken();
  if (service.store.replicas) {
    await withClient(db, (client) =>
      client.query("ALTER TABLE muster_audit ADD CHECK (false) NOT VALID"),
    );
  } else {
    openDatabase(db)
      .exec("CREATE TRIGGER fail BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'no'); END")
      .close();
  }
  const orders = [
    await token.order("rotate"),
    await admin.send("DELETE", `/tokens/${token.name}`),
    await admin.ask({}),
    await admin.send("POST", "/keys", { name: "payments" }),
  ];
  expect(orders.map(({ status }) => status)).toEqual([503, 503, 503, 503]);
  expect((await admin.get("/tokens")).tokens).toMatchObject([
    { token: token.name, state: "unused" },
  ]);
  expect((await admin.get("/keys")).keys).toEqual([]);
});

test("a made-up key blanks nothing out of a record", async () => {
  const { service, events } = await setUp();
  const token = await service.newToken();
  await token.fill("victim");
  const [{ key }] = (await token.show()).members;
  await call(`${token.url}/${key}`, { method: "DELETE", key: "victim" });
  expect((await events()).at(-1)).toMatchObject({
    actor: "anonymous",
    detail: expect.stringMatching(/^victim: /),
  });
});

test("a record is found under the name and the owner that a token has left", async () => {
  const { service, admin, events } = await setUp();
  const team = await newTeam(service.origin, "payments");
  const token = await team.make({ name: "prod" });
  await team.order(token, "edit", { name: "old-prod", reason: "replaced" });
  await admin.order(token, "edit", { owner: "admin", labels: { next: "secret" } });
  expect(await events("name=prod")).toMatchObject([
    { kind: "created" },
    { kind: "edited", reason: "replaced", name: "prod", detail: "it was renamed old-prod" },
    { kind: "edited", reason: "replaced", name: "old-prod" },
    { kind: "edited", owner: "payments" },
    { kind: "edited", owner: null },
  ]);
  expect((await team.get("/audit")).events[0]).toMatchObject({
    actor: "admin",
    detail: "it went to another owner",
  });
  expect(await events("owner=Admin")).toMatchObject([{ owner: null, name: "old-prod" }]);
  expect((await team.send("GET", "/audit?owner=admin")).status).toBe(401);
  expect((await admin.get("/audit?owner=paymnts")).detail).toContain("no team paymnts");
});

test("without a team's key or the admin's, one address cannot fill the log", async () => {
  const { service, admin } = await setUp({ mintRate: 2, settings: { trustProxy: "x-real-ip" } });
  const token = await service.newToken();
  const order = async (verb, key = token.key, address = "10.0.0.1") =>
    (await call(`${token.api}/${verb}`, { method: "POST", key, headers: { "x-real-ip": address } }))
      .status;
  // A refusal leaves no record, so it costs a neighbour nothing.
  expect(await order("read-url", "wrong")).toBe(401);
  for (let turn = 0; turn < 5; turn++) {
    const statuses = await Promise.all(Array.from({ length: 51 }, () => order("read-url")));
    expect(statuses).toEqual(Array(51).fill(200));
  }
  expect(await order("read-url")).toBe(429);
  expect(await order("read-url", token.key, "10.0.0.2")).toBe(200);
  expect(await order("read-url", admin.key)).toBe(200);
});
