import { expect, test } from "vitest";
import { adminKey, call, peer, tokenAt } from "../support/client.ts";
import { day, policy, startService } from "../support/service.ts";

const otherLife = { status: 409, body: { code: "other-life" } };
const cluster = {
  clusterId: "abc",
  raftIndex: 1,
  members: [{ id: "a1", name: "a", peerUrls: ["http://a:1"], clientUrls: [], isLearner: false }],
};

async function formed(size = 3, options = {}) {
  const service = await startService(options);
  const token = await service.newToken(size);
  await token.fill(..."abcde".slice(0, size));
  return { service, token, lifeId: (await token.show()).lifeId };
}

const remove = (token, path, key = token.key) =>
  call(`${token.api}${path}`, { method: "DELETE", key });

test("an order for another life does nothing", async () => {
  const { token, lifeId } = await formed();
  await token.command("reset?force=true");
  await token.register("a");
  const before = await token.timeline();
  const bodies = { resize: { size: 3 }, adopt: cluster };
  for (const verb of ["rotate", "reset", "resize", "adopt", "pin", "unpin", "rollback"])
    expect(await token.order(verb, { ...bodies[verb], lifeId })).toMatchObject(otherLife);
  for (const path of ["", `/entries/${peer("a", token.url).id}`])
    expect(await remove(token, `${path}?lifeId=${lifeId}`)).toMatchObject(otherLife);
  for (const verb of ["rotate", "reset"])
    expect((await token.command(`${verb}?lifeId=${lifeId}`)).status).toBe(409);
  expect(await token.timeline()).toEqual(before);
});

test("a retried reset begins no further life, and still needs the key", async () => {
  const { token, lifeId } = await formed();
  const order = { force: true, lifeId };
  const first = await token.order("reset", order);
  await token.register("a");
  expect((await token.order("reset", order)).body).toMatchObject({
    lifeId: first.body.lifeId,
    members: [{ name: "a" }],
  });
  expect((await tokenAt(token.url, "wrong").order("reset", order)).status).toBe(401);
  expect(await token.order("rotate", order)).toMatchObject(otherLife);
  await token.command("reset");
  expect(await token.order("reset", order)).toMatchObject(otherLife);
});

test("a retried adoption, rotation or deletion has the same result", async () => {
  const { token, lifeId } = await formed();
  const adopted = (await token.order("adopt", { ...cluster, lifeId })).body;
  expect((await token.order("adopt", { ...cluster, lifeId })).body).toEqual(adopted);
  expect(await token.order("adopt", { ...cluster, clusterId: "f", lifeId })).toMatchObject(
    otherLife,
  );
  expect(await token.order("reset", { force: true, lifeId })).toMatchObject(otherLife);
  const order = { lifeId: adopted.lifeId };
  const { url } = (await token.order("rotate", order)).body;
  expect((await token.order("rotate", order)).body.url).toBe(url);
  for (const _ of [1, 2]) expect((await remove(token, `?lifeId=${order.lifeId}`)).status).toBe(204);
  expect((await remove(token, "")).status).toBe(404);
});

test("asking a tombstone for its successor never rotates a name that was made again", async () => {
  const service = await startService();
  const token = tokenAt(`${service.origin}/v2/keys/discovery/prod`, adminKey);
  const make = () => call(`${token.url}/_config/size`, { method: "PUT", form: { value: "3" } });
  await make();
  await token.rotate();
  const { lifeId } = await token.show();
  await remove(token, "");
  await make();
  expect(await token.order("rotate", { lifeId })).toMatchObject(otherLife);
  expect((await token.show()).state).toBe("unused");
});

test("an order needs no body, and one that is not understood is never ignored", async () => {
  const { token } = await formed();
  const pin = async (body, type) =>
    (
      await fetch(`${token.api}/pin`, {
        method: "POST",
        body,
        headers: { Authorization: `Bearer ${token.key}`, "Content-Type": type },
      })
    ).status;
  const [json, form] = ["application/json", "application/x-www-form-urlencoded"];
  expect([await pin('{"a":1}', json), await pin('{"lifeId":"x"}', json)]).toEqual([400, 409]);
  expect([await pin('{"lifeId":"x"}', form), await pin("lifeId=x", form)]).toEqual([415, 415]);
  expect((await token.show()).pinned).toBe(false);
  expect([await pin("", json), await pin("", form)]).toEqual([200, 200]);
  for (const verb of ["pin", "unpin", "rollback", "read-url"])
    expect((await token.order(verb)).status).toBe(200);
  expect((await token.order("inquiries/holdings")).status).toBe(204);
});

test("the URL alone removes an entry, and a retry succeeds", async () => {
  const service = await startService();
  const token = await service.newToken();
  await token.fill("a", { id: "by%20hand", value: "b=http://b:1" });
  const { lifeId, members } = await token.show();
  const path = `/entries/${encodeURIComponent(members[1].key)}?lifeId=${lifeId}`;
  for (const _ of [1, 2])
    expect(await remove(token, path, null)).toMatchObject({
      status: 200,
      body: { members: [{ name: "a" }] },
    });
  expect((await remove(token, "/entries/never", null)).body.code).toBe("key-not-found");
  expect((await call(token.watchUrl(3))).status).toBe(503);
});

test.each(["rotate", "reset"])(
  "after a %s, the sizes are what was last asked for",
  async (verb) => {
    const restart = async (size, target) => {
      const { token } = await formed(size);
      await token.order("resize", { size: target });
      return tokenAt((await token.order(verb, { force: true })).body.url, token.key);
    };
    const shrunk = await restart(5, 3);
    expect((await call(`${shrunk.url}/_config/size`)).body.node.value).toBe("3");
    await shrunk.fill("a", "b", "c");
    expect(await shrunk.show()).toMatchObject({ state: "complete", size: 3, targetSize: 3 });

    const grown = await restart(3, 5);
    expect(await grown.show()).toMatchObject({ size: 3, targetSize: 5 });
    await grown.register("a");
    expect((await grown.order("resize", { size: 5 })).status).toBe(409);
    await grown.remove("a");
    expect((await grown.order("resize", { size: 5 })).body).toMatchObject({
      size: 5,
      targetSize: 5,
    });
  },
);

test("a forming token can drop the target that it inherited", async () => {
  const { token } = await formed();
  await token.order("resize", { size: 5 });
  const next = await token.rotate();
  await next.register("a");
  expect((await next.order("resize", { size: 3 })).body).toMatchObject({ size: 3, targetSize: 3 });
});

test("a token says whether unpinning lets it expire", async () => {
  const { service, token } = await formed(1, { policy: { keepComplete: 0 } });
  const unused = await service.newToken();
  for (const each of [token, unused]) await each.order("pin");
  expect((await token.show()).expiresAfter).toBeNull();
  expect(await unused.show()).toMatchObject({ expiresAt: null, expiresAfter: policy.minAge });
  for (const each of [token, unused]) await each.order("unpin");
  expect((await token.timeline()).at(-1).message).toContain("does not expire");
  expect((await unused.timeline()).at(-1).message).toContain("expires if");
  await service.pass(8 * day);
  await service.sweep();
  expect(await unused.show()).toMatchObject({ state: "expired", expiresAfter: null });
});
