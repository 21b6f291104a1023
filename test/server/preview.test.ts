import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { spokenSpan } from "../../src/text/time.ts";
import { adminKey, apiAs, call, newTeam, peer, tokenAt } from "../support/client.ts";
import { deadAfter, madeUpCluster } from "../support/fleet.ts";
import { day, minute, startService } from "../support/service.ts";

const hour = 60 * minute;
const ask = (token, json) => call(`${token.api}/preview`, { method: "POST", json });
const preview = async (token, order, fields = {}) => (await ask(token, { order, ...fields })).body;
const codes = (list) => list.map(({ code }) => code);
const beat = (token, name, more = {}) =>
  call(`${token.api}/heartbeat`, {
    method: "POST",
    json: {
      ...{ name, peerUrls: [peer(name, token.url).peerUrl], clientUrls: [] },
      ...{ activity: "wait", detail: "", deadAfter: minute, isRunning: false, ...more },
    },
  });

const ordersOn = (token) => [
  ...["rotate", "reset", "pin", "unpin", "delete", "read-url", "rekey"].map((name) => [name, {}]),
  ["resize", { size: 5 }],
  ["edit", { labels: { a: "b" } }],
  ["remove-entry", { key: peer("a", token.url).id }],
];

function give(token, name, fields) {
  const { key } = token;
  if (name === "delete") return call(token.api, { method: "DELETE", key });
  if (name === "remove-entry")
    return call(`${token.api}/entries/${fields.key}`, { method: "DELETE" });
  return token.order(name, fields);
}

const states = {
  unused: async () => {},
  forming: (token) => token.fill("a"),
  "forming under an agent": (token) => beat(token, "a", { register: token.url }),
  complete: (token) => token.fill("a", "b"),
  async "complete under an agent"(token) {
    await token.fill("a", "b");
    await beat(token, "a");
  },
  rotated: (token) => token.rotate(),
  async expired(_token, service) {
    await service.pass(8 * day);
    await service.sweep();
  },
};

test.each(Object.keys(states))(
  "on a token that is %s, every order does what its preview says",
  async (state) => {
    const service = await startService();
    for (let index = 0; index < 10; index++) {
      const token = await service.newToken(2);
      await states[state](token, service);
      const [name, fields] = ordersOn(token)[index];
      const said = await preview(token, name, fields);
      const before = await token.timeline();
      const { status, body } = await give(token, name, fields);
      const refusal = said.obstacle?.code ?? (said.needsForce ? "needs-force" : undefined);
      expect(status < 300 ? undefined : body.code, name).toBe(refusal);
      if (said.needsForce) expect(said.dangers, name).toEqual(body.causes);
      const isUnchanged = refusal !== undefined || codes(said.effects).includes("nothing-changes");
      expect((await token.timeline())?.length === before.length, name).toBe(isUnchanged);
    }
  },
);

test("a preview stores nothing, is no use of the token, and tells no secret", async () => {
  const service = await startService();
  const admin = apiAs(service.origin, adminKey);
  await newTeam(service.origin, "payments");
  await admin.make({ name: "taken" });
  const [token, old] = [await service.newToken(), await service.newToken()];
  await token.fill("a");
  const successor = await old.rotate();
  await service.pass(day);
  const stored = async () => [
    await token.show(),
    await token.timeline(),
    await admin.get("/audit"),
  ];
  const before = await stored();
  for (const each of [token, old])
    for (const [order, fields] of ordersOn(each)) {
      const { status, text } = await ask(each, { order, ...fields });
      expect([status, text]).toEqual([200, expect.not.stringMatching(/[0-9a-f]{20}/)]);
      expect(text).not.toContain(successor.name.slice(0, 8));
    }
  expect(await stored()).toEqual(before);
  expect(await preview(token, "edit", { name: "taken", owner: "payments" })).toEqual(
    await preview(token, "edit", { name: "free", owner: "nobody" }),
  );
  for (const json of [{ order: "explode" }, { order: "resize" }, { order: "pin", size: 1 }])
    expect((await ask(token, json)).status).toBe(400);
});

test("agents that only wait for a token to fill need no force, and any other does", async () => {
  const service = await startService();
  const token = await service.newToken();
  await beat(token, "a", { register: token.url });
  await beat(token, "b", { activity: "register" });
  expect(await preview(token, "reset")).toMatchObject({ needsForce: false, dangers: [] });
  expect((await token.order("reset")).status).toBe(200);
  // As a standby does that knows of a cluster which a restored service has forgotten.
  await beat(token, "c");
  for (const order of ["reset", "rotate"])
    expect((await token.order(order)).body.causes).toMatchObject([{ code: "second-cluster" }]);
});

test("a reset tells which agents will found the next cluster by themselves", async () => {
  const token = await (await startService()).newToken(2);
  await token.fill("a", "b");
  await beat(token, "a", { memberId: peer("a", token.url).id, activity: "no-quorum" });
  for (const name of ["b", "spare"]) await beat(token, name, { activity: "no-quorum" });
  await beat(token, "gone", { activity: "left" });
  const { effects } = await preview(token, "reset");
  expect(effects.filter(({ nodes }) => nodes)).toMatchObject([
    { code: "must-wipe", nodes: ["a"] },
    { code: "cluster-runs-on", nodes: ["a"] },
    {
      code: "agents-register",
      nodes: ["b", "spare"],
      text: expect.stringContaining("forms at once"),
    },
  ]);
});

test("giving up a cluster that is down is the first danger, also when no agent is left", async () => {
  const service = await startService();
  const cluster = await madeUpCluster(await service.newToken(), ["n10", "n2", "n1"]);
  const { token } = cluster;
  const firstDangers = () =>
    Promise.all(
      ["rotate", "reset", "delete", "pin"].map(
        async (order) => (await preview(token, order)).dangers[0]?.code,
      ),
    );
  await cluster.beatAll();
  expect(await firstDangers()).not.toContain("cluster-down");
  expect((await preview(token, "rotate")).effects[1]).toMatchObject({
    code: "must-wipe",
    nodes: ["n1", "n2", "n10"],
  });
  await service.pass(2 * deadAfter);
  expect(await firstDangers()).toEqual([...Array(3).fill("cluster-down"), undefined]);
  await token.rotate();
  expect((await preview(token, "delete")).dangers).toEqual([]);
});

test("the removal of a founder's entry, or of the last, is a danger", async () => {
  const token = await (await startService()).newToken(2);
  await token.fill("a", "b");
  const dangersOf = async (name) =>
    codes((await preview(token, "remove-entry", { key: peer(name, token.url).id })).dangers);
  expect(await dangersOf("a")).toEqual(["entry-of-founder"]);
  await token.remove("a");
  expect(await dangersOf("b")).toEqual(["last-entry"]);
});

test("an order with an id is carried out once, and another's is never taken for it", async () => {
  const service = await startService();
  for (const name of ["reset", "rotate"]) {
    const token = await service.newToken();
    const { lifeId } = await token.show();
    const [mine, theirs] = [1, 2].map(() => ({ lifeId, orderId: randomUUID() }));
    const first = await token.order(name, theirs);
    const code = name === "reset" ? "other-life" : "token-gone";
    const refused = await token.order(name, mine);
    expect(refused.body.code).toBe(code);
    if (name === "rotate") expect(refused.text).not.toContain(first.body.token);
    expect(await preview(token, name, mine)).toMatchObject({
      isCarriedOut: false,
      obstacle: { code },
    });
    expect(await preview(token, name, theirs)).toMatchObject({
      isCarriedOut: true,
      obstacle: null,
    });
    const { token: id, life } = first.body;
    expect((await token.order(name, theirs)).body).toMatchObject({ token: id, life });
    if (name === "rotate")
      expect((await tokenAt(token.url, "wrong").order(name, theirs)).status).toBe(401);
  }
  const token = await service.newToken();
  const pin = { orderId: randomUUID() };
  await token.order("pin", pin);
  await token.order("unpin");
  expect((await token.order("pin", pin)).body.pinned).toBe(false);
  // An id that was used for one kind of order neither skips another kind nor stands for its key.
  expect((await tokenAt(token.url, "wrong").order("reset", pin)).status).toBe(401);
  expect((await token.order("resize", { ...pin, size: 5 })).body.size).toBe(5);
  const rekey = { orderId: randomUUID() };
  const admin = apiAs(service.origin, adminKey);
  await admin.order(token, "rekey", rekey);
  const { key } = (await admin.order(token, "rekey", rekey)).body;
  expect((await tokenAt(token.url, key).order("pin")).status).toBe(200);
});

test("a refused key has its cause as a code", async () => {
  const service = await startService();
  const admin = apiAs(service.origin, adminKey);
  const [team, revoked] = [await newTeam(service.origin, "a"), await newTeam(service.origin, "b")];
  await admin.send("DELETE", "/keys/b");
  const token = await admin.make({});
  const answers = {
    "key-missing": tokenAt(token.url).order("pin"),
    "key-wrong": tokenAt(token.url, "x").order("pin"),
    "key-revoked": revoked.order(token, "pin"),
    "not-allowed": team.order(token, "pin"),
    "needs-fleet-key": token.order("edit", { name: "x" }),
    "needs-admin-key": team.send("GET", "/keys"),
  };
  for (const [code, answer] of Object.entries(answers))
    expect((await answer).body).toMatchObject({
      code: "unauthorized",
      causes: [{ code, text: expect.not.stringContaining("Bearer") }],
    });
});

test("a lifetime is told exactly", async () => {
  const token = await (await startService({ policy: { minAge: 36 * hour } })).newToken();
  await token.order("pin");
  expect((await preview(token, "unpin")).effects[0].text).toContain("after 36 hours without use");
  expect([0, 1500, 90 * minute, day, 84 * hour, 7 * day].map(spokenSpan)).toEqual([
    ...["0 seconds", "1.5 seconds", "1 hour 30 minutes", "1 day", "3 days 12 hours", "7 days"],
  ]);
});
