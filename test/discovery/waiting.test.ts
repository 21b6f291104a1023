import { expect, test } from "vitest";
import { adminKey, call, peer, tokenAt } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { grpcClient, keyRange } from "../support/grpc.ts";
import { testWith } from "../support/programs.ts";
import { minute, startService } from "../support/service.ts";
import { waitersOn } from "../support/waiters.ts";

const localhost = "http://localhost:2380";

async function setUp({ size = 3, settings = {}, ...options } = {}) {
  const service = await startService({
    ...options,
    settings: { trustProxy: "x-forwarded-for", ...settings },
  });
  const token = await service.newToken(size);
  return {
    service,
    token,
    node: waitersOn(service, token),
    waiting: async () => (await token.show()).members.map(({ isWaiting }) => isWaiting),
    problems: async () =>
      (await token.diagnosis()).findings.filter(
        ({ severity, code }) => severity !== "info" && code !== "token-forming",
      ),
    async beat(source, name, peerUrl = `http://${source}:2380`) {
      const json = {
        ...{ name, peerUrls: [peerUrl], clientUrls: [], activity: "wait", detail: "" },
        ...{ deadAfter: minute, isRunning: false, register: token.url },
      };
      const headers = { "X-Forwarded-For": source };
      return (await call(`${token.api}/heartbeat`, { method: "POST", json, headers })).body;
    },
  };
}

test("a node waits from its registration until its watch closes, or never opens", async () => {
  const { service, token, node, waiting, problems } = await setUp({ size: 5 });
  const [a, b] = [node("10.0.0.1", "a"), node("10.0.0.2", "b")];
  await token.put("script");
  await a.start();
  await b.register();
  expect([await waiting(), await problems()]).toEqual([[null, true, true], []]);
  await service.pass(minute);
  expect(await waiting()).toEqual([null, true, false]);
  await a.kill();
  await b.start();
  expect(await waiting()).toEqual([null, false, true]);
  expect(await problems()).toMatchObject([
    { entryKey: a.id, message: expect.stringContaining(`DELETE ${token.url}/${a.id}`) },
  ]);
});

test("a node has not stopped between long polls, or while it rests after a 503", async () => {
  const { service, token, node, waiting } = await setUp({ settings: { pollTimeout: 30 } });
  const a = node("10.0.0.1", "a");
  await a.start();
  await expect.poll(() => service.registry.watchers.total).toBe(0);
  expect(await waiting()).toEqual([true]);
  await token.put("script");
  await token.remove("script");
  expect(await a.watch(3)).toBe(503);
  await service.pass(4 * minute);
  expect(await waiting()).toEqual([null]);
  await service.pass(minute);
  expect(await waiting()).toEqual([false]);
});

test("once a node has come back from a closed watch, the next one proves nothing", async () => {
  const { node, waiting } = await setUp();
  const a = node("10.0.0.1", "a");
  await a.start();
  await a.kill();
  await a.watch();
  await a.kill();
  expect(await waiting()).toEqual([null]);
});

test("a watch from an unknown address may be anyone's", async () => {
  const { service, node, waiting } = await setUp();
  await node("10.0.0.1", "a").register();
  await node("10.0.0.9", "a").watch();
  await service.pass(10 * minute);
  expect(await waiting()).toEqual([null]);
});

test("after a restart of the service, nodes get the time that etcd can rest", async () => {
  const db = await emptyDatabase("sqlite");
  const { service, token, node } = await setUp({ db });
  await node("10.0.0.1", "a").start();
  await service.stop();
  await service.store.close();
  let now = Date.UTC(2030, 0, 2);
  const again = tokenAt(`${(await startService({ db, clock: () => now })).origin}/${token.name}`);
  expect((await again.show()).members[0].isWaiting).toBeNull();
  now += 5 * minute;
  expect((await again.show()).members[0].isWaiting).toBe(false);
});

test("a v3 node waits while its stream is open, and is told the command in its own terms", async () => {
  const { service, token, waiting } = await setUp();
  const client = grpcClient(service.grpcEndpoint);
  const members = `/_etcd/registry/${token.name}/members`;
  const [a, twin] = [peer("a", token.name), peer("a", token.name, "http://other:2380")];
  await client.put(`${members}/${a.id}`, a.value);
  const stream = client.openStream();
  stream.watch(keyRange(members, true));
  await expect.poll(() => service.registry.watchers.total).toBe(1);
  await service.pass(minute);
  expect(await waiting()).toEqual([true]);
  expect((await client.put(`${members}/${twin.id}`, twin.value)).details).toContain(
    `etcdctl --endpoints ${service.grpcEndpoint} del ${members}/${a.id}`,
  );
  stream.stream.cancel();
  await expect.poll(waiting).toEqual([false]);
});

test("a founder that had stopped stays visible until it registers again", async () => {
  const { service, token, node, waiting, problems } = await setUp({ size: 2 });
  const a = node("10.0.0.1", "a");
  await a.start();
  await a.kill();
  await node("10.0.0.2", "b").register();
  expect((await token.timeline()).at(-1)).toMatchObject({ kind: "absent", node: "a" });
  await service.pass(minute);
  expect(await waiting()).toEqual([false, undefined]);
  expect((await node("10.0.0.1", "renamed").register()).cause).toContain("restore its --name");
  expect(await problems()).toMatchObject([
    {
      code: "founder-missing",
      message: expect.stringContaining("a (http://10.0.0.1:2380) had stopped waiting"),
    },
    { code: "registration-refused" },
  ]);
  await a.register();
  expect([await waiting(), await problems()]).toEqual([[undefined, undefined], []]);
});

test("a token that filled without a founder is stuck, until that is seen to", async () => {
  const { service, token, node } = await setUp({ size: 2 });
  const a = node("10.0.0.1", "a");
  await a.start();
  await a.kill();
  await node("10.0.0.2", "b").register();
  const stuck = async () => {
    const { body } = await call(`${service.origin}/api/v1/tokens?stuck=true`, { key: adminKey });
    return [body.stuck, body.tokens.length, (await token.show()).isStuck];
  };
  expect(await stuck()).toEqual([0, 0, false]);
  await service.pass(6 * minute);
  expect(await stuck()).toEqual([1, 1, true]);
  await call(`${token.url}/${(await token.show()).members[0].id}`, { method: "DELETE" });
  expect(await stuck()).toEqual([0, 0, false]);
});

test("of nodes behind one address, it tells how many have stopped and not which", async () => {
  const { node, waiting, problems } = await setUp();
  const [a, b, c] = ["a", "b", "c"].map((name) => node("10.0.0.1", name, `http://${name}:2380`));
  await a.start();
  await b.start();
  await a.kill();
  expect(await waiting()).toEqual([null, null]);
  const [found] = await problems();
  expect([found.entryKey, found.message]).toEqual([undefined, expect.stringMatching(/^1 of a /)]);
  await c.register();
  expect(await problems()).toMatchObject([{ message: expect.stringContaining("token filled") }]);
  await a.register();
  expect(await problems()).toEqual([]);
});

test.each([
  ["its name", ["default"], ["n1"], 0],
  ["its name, at a host name", ["default", "http://n1:2380"], ["n1", "http://n1:2380"], 0],
  ["a localhost URL", ["n1", localhost], ["n1"], 0],
  ["both at once", ["default", localhost], ["n1"], 0],
  ["localhost to a host name, after a while", ["n1", localhost], ["n1", "http://n1:2380"], 5],
])("a node corrects %s, and waiters read the list again", async (_, before, after, minutes) => {
  const { service, token, node, problems } = await setUp();
  const [old, other] = [node("10.0.0.1", ...before), node("10.0.0.2", "n2")];
  await old.start();
  await other.start();
  await old.kill();
  await service.pass(minutes * minute);
  const fixed = node("10.0.0.1", ...after);
  expect((await fixed.start()).status).toBe(201);
  expect((await token.show()).members).toMatchObject([{ name: "n2" }, { key: fixed.id }]);
  expect([await other.watch(4), await problems()]).toEqual([503, []]);
});

test.each([
  ["still waits", "10.0.0.1", ["a"], ["b"], false],
  ["is on another machine, with its URL", "10.0.0.2", ["a"], ["b", "http://10.0.0.1:2380"], true],
  ["is on another machine, with its name", "10.0.0.2", ["a", localhost], ["a"], true],
  ["may be behind the same NAT", "10.0.0.1", ["a", "http://x:1"], ["a", "http://y:1"], true],
  ["may only be resting behind it", "10.0.0.1", ["a", localhost], ["b", localhost], true],
])("a node that %s is not displaced", async (_, source, before, after, isKilled) => {
  const { service, token, node, problems } = await setUp();
  const [old, rival] = [node("10.0.0.1", ...before), node(source, ...after)];
  await old.start();
  if (isKilled) await old.kill();
  const { cause } = await rival.register();
  expect(cause).toContain(`(${rival.peerUrl})`);
  expect(cause).toContain(`curl -fsS -X DELETE ${token.url}/${old.id}`);
  expect((await token.show()).members).toMatchObject([{ name: "a", key: old.id }]);
  expect((await token.timeline()).at(-1)).toMatchObject({ peerUrls: [rival.peerUrl] });
  const refusal = (await problems()).at(-1);
  expect(refusal.message).toContain(rival.peerUrl);
  expect([refusal.entryKey, refusal.message.includes("DELETE")]).toEqual(
    isKilled ? [old.id, true] : [undefined, false],
  );
  expect(service.logLines.join()).not.toContain(token.name);
  await token.remove(old);
  expect((await problems()).filter(({ code }) => code === "registration-refused")).toEqual([]);
});

test("a container that waits is not displaced by a namesake on its host", async () => {
  const { token, node } = await setUp({ size: 5 });
  const stopped = node("10.0.0.1", "b", "http://10.0.0.1:2390");
  await node("10.0.0.1", "a", localhost).start();
  await stopped.start();
  await stopped.kill();
  expect((await node("10.0.0.1", "a").register()).cause).toContain("own --name");
  expect(await token.names()).toEqual(["a", "b"]);
});

test("a correction that is refused leaves the old entry", async () => {
  const { token, node } = await setUp();
  const old = node("10.0.0.1", "a");
  await old.start();
  await node("10.0.0.2", "b").start();
  await old.kill();
  expect((await node("10.0.0.1", "b").register()).cause).toContain("own --name");
  expect(await token.names()).toEqual(["a", "b"]);
});

testWith("postgres")(
  "a replica says only what it sees, and still lets a machine correct itself",
  async () => {
    const { service, token, node, waiting } = await setUp({ db: await emptyDatabase("postgres") });
    const [a, b] = [node("10.0.0.1", "a"), node("10.0.0.2", "b", "http://b:2380")];
    for (const each of [a, b]) await each.start();
    expect(await waiting()).toEqual([true, true]);
    for (const each of [a, b]) await each.kill();
    await service.pass(10 * minute);
    expect(await waiting()).toEqual([null, null]);
    await node("10.0.0.1", "a2").register();
    await node("10.0.0.2", "b2", "http://b:2380").register();
    expect(await token.names()).toEqual(["b", "a2"]);
  },
);

test("renamed agents do not fill the token around their own old entry", async () => {
  const { service, token, beat, waiting, problems } = await setUp();
  const sources = ["10.0.0.1", "10.0.0.2", "10.0.0.3"];
  for (const source of sources) await beat(source, "default");
  for (let round = 0; round < 4; round++) {
    expect((await token.show()).state).toBe("forming");
    await service.pass(4000);
    for (const index of [0, 1, 2]) await beat(sources[index], `n${index}`);
  }
  expect((await token.show()).founders.map(({ name }) => name)).toEqual(["n1", "n0", "n2"]);
  expect([await waiting(), await problems()]).toEqual([[undefined, undefined, undefined], []]);
});

test("an agent waits by its heartbeats, and keeps its entry while they come", async () => {
  const { service, beat, waiting, problems } = await setUp({ size: 2 });
  await beat("10.0.0.1", "a");
  await service.pass(10_000);
  expect((await beat("10.0.0.1", "twin")).refusal).toContain("curl -fsS -X DELETE");
  await service.pass(1000);
  await beat("10.0.0.1", "a");
  expect(await waiting()).toEqual([true]);
  await service.pass(20_000);
  expect(await waiting()).toEqual([false]);
  await beat("10.0.0.2", "b");
  expect(await problems()).toMatchObject([{ message: expect.stringContaining("its agent") }]);
  await service.pass(1000);
  await beat("10.0.0.1", "a");
  expect(await problems()).toEqual([]);
});
