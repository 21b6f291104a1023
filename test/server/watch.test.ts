import { expect, test } from "vitest";
import { limits } from "../../src/discovery/limits.ts";
import { call, etcdFlags, peer } from "../support/client.ts";
import { minute, startService } from "../support/service.ts";

test("one registration wakes every watcher with the same event", async () => {
  const token = await (await startService()).newToken();
  const watches = await Promise.all(
    [token.watchUrl(2), `${token.url}?wait=true&recursive=true`].map((url) => fetch(url)),
  );
  const { text } = await token.register("a");
  expect(await Promise.all(watches.map((watch) => watch.text()))).toEqual([text, text]);
});

test("an idle watch ends with an empty 200, and is then forgotten", async () => {
  const service = await startService({ settings: { pollTimeout: 100 } });
  const token = await service.newToken();
  expect(await call(token.watchUrl(2))).toMatchObject({ status: 200, text: "" });
  expect(service.registry.watchers.total).toBe(0);
});

test("a watcher that hangs up frees its place under the cap", async () => {
  const service = await startService({ capacity: { ...limits, openWatches: 1 } });
  const token = await service.newToken();
  const { id } = peer("a", token.url);
  await token.register("a");
  const watch = await fetch(token.watchUrl(3));
  expect((await call(token.watchUrl(3))).status).toBe(503);
  expect((await call(`${token.url}/${id}?wait=true&waitIndex=2`)).status).toBe(200);
  await watch.body.cancel();
  await expect.poll(() => service.registry.watchers.total).toBe(0);
});

test.each([
  ["deleted", (token) => token.remove("a")],
  ["overwritten", (token) => token.put("a")],
])("when an entry is %s, waiters are made to read the list again", async (_, edit) => {
  const token = await (await startService()).newToken();
  await token.fill("a", "b");
  const watch = await fetch(token.watchUrl(4));
  await edit(token);
  expect([watch.status, await watch.text()]).toEqual([200, ""]);
  for (const index of [2, 4]) expect((await call(token.watchUrl(index))).status).toBe(503);
  const { text } = await token.register("c");
  expect((await call(token.watchUrl(5))).text).toBe(text);
});

test("the watch after a registration is answered even if the entry has gone", async () => {
  const token = await (await startService()).newToken();
  const { text } = await token.register("a");
  await token.remove("a");
  expect((await call(`${token.url}/${peer("a", token.url).id}?wait=true&waitIndex=2`)).text).toBe(
    text,
  );
});

test("edits of a complete token reach watchers only after the grace period", async () => {
  const service = await startService({ settings: { pollTimeout: 100 } });
  const token = await service.newToken(2);
  await token.register("a");
  const [founder, removal] = [await token.register("b"), await token.remove("b")];
  expect((await call(token.watchUrl(3))).text).toBe(founder.text);
  expect((await call(token.watchUrl(4))).text).toBe("");
  await service.pass(5 * minute);
  expect((await call(token.watchUrl(4))).text).toBe(removal.text);
});

test("founders stay in the history however much is written after them", async () => {
  const service = await startService({ policy: { grace: 0 } });
  const token = await service.newToken(1);
  const founder = await token.register("a");
  for (let count = 0; count < limits.pastEntries + 5; count++) await token.put("a");
  expect((await call(token.watchUrl(1))).text).toBe(founder.text);
  expect((await call(token.watchUrl(3))).body.errorCode).toBe(401);
  expect((await call(token.watchUrl(100))).body.node.modifiedIndex).toBe(100);
  expect((await service.stored(token)).token.past).toHaveLength(limits.pastEntries);
});

test("a stop ends watches, and tells etcd to retry", async () => {
  const service = await startService({ drainTime: 500 });
  const token = await service.newToken();
  const watch = await fetch(token.watchUrl(2));
  const stopped = service.stop();
  expect(await watch.text()).toBe("");
  const [poll, list, registration] = await Promise.all([
    call(token.watchUrl(9)),
    call(`${token.url}?${etcdFlags}`),
    token.register("a"),
  ]);
  expect([poll.status, list.status, registration.status]).toEqual([503, 503, 201]);
  await stopped;
});
