import { expect, test, vi } from "vitest";
import { call, etcdFlags, tokenAt } from "../support/client.ts";
import { day, minute, recordsOf, startService } from "../support/service.ts";

async function statesAfter(service, time, tokens) {
  await service.pass(time);
  await service.sweep();
  return Promise.all(tokens.map(async (token) => (await token.show()).state));
}

test("each state has its own lifetime, and a tombstone lasts a year", async () => {
  const service = await startService();
  const tokens = [await service.newToken(), await service.newToken(), await service.newToken(1)];
  await Promise.all(tokens.slice(1).map((token) => token.register("a")));
  const { clusterId, expiresAt } = await tokens[2].show();
  expect(expiresAt).toBe("2030-04-01T00:00:00.000Z");
  expect(await statesAfter(service, 7 * day - 1, tokens)).toEqual([
    "unused",
    "forming",
    "complete",
  ]);
  expect(await statesAfter(service, 1, tokens)).toEqual(["expired", "expired", "complete"]);
  expect(await statesAfter(service, 83 * day, tokens)).toEqual(["expired", "expired", "expired"]);
  expect(await tokens[2].show()).toMatchObject({
    clusterId,
    founders: [{ name: "a" }],
    endedAt: expiresAt,
  });
  expect(await statesAfter(service, 300 * day, tokens)).toEqual([undefined, undefined, "expired"]);
});

test("--keep-complete 0 is forever", async () => {
  const service = await startService({ policy: { keepComplete: 0 } });
  const token = await service.newToken(1);
  await token.register("a");
  expect(await statesAfter(service, 5000 * day, [token])).toEqual(["complete"]);
  expect((await token.show()).expiresAt).toBeNull();
});

test("an expired token says when and why, and writing its size does not revive it", async () => {
  const service = await startService();
  const token = tokenAt(`${service.origin}/v2/keys/prod`);
  const writeSize = () => call(`${token.url}/_config/size?value=3`, { method: "PUT" });
  await writeSize();
  await statesAfter(service, 8 * day, []);
  for (const answer of [
    await writeSize(),
    await call(token.url),
    await token.register("a"),
    await call(token.watchUrl(2)),
  ]) {
    expect(answer).toMatchObject({
      status: 404,
      body: { errorCode: 100, cause: expect.stringContaining("expired at 2030-01-09") },
    });
  }
});

test("reads count as use, without a write each", async () => {
  const service = await startService();
  const token = await service.newToken();
  await service.pass(6 * day);
  const update = vi.spyOn(service.store, "update");
  for (let count = 0; count < 20; count++) await call(token.url);
  expect(update).toHaveBeenCalledTimes(1);
  expect(await statesAfter(service, 6 * day, [token])).toEqual(["unused"]);
});

test("a token does not expire while a node waits on it", async () => {
  const service = await startService();
  const token = await service.newToken();
  await token.register("a");
  await fetch(token.watchUrl(3));
  expect(await statesAfter(service, 30 * day, [token])).toEqual(["forming"]);
});

test("the timeline notes who read a full token, once", async () => {
  const service = await startService();
  const token = await service.newToken(1);
  await token.register("a");
  await token.names(etcdFlags);
  await service.pass(minute);
  for (let count = 0; count < 5; count++) await token.names(etcdFlags);
  await service.pass(0);
  expect((await token.timeline()).filter(({ kind }) => kind === "read-while-full")).toMatchObject([
    { source: "127.0.0.1", count: 1, at: "2030-01-01T00:01:00.000Z" },
  ]);
});

test("requests are answered in the middle of a large sweep", async () => {
  const service = await startService();
  const save = (name) =>
    service.store.update(name, () => ({
      records: recordsOf(name, {}, 0),
    }));
  for (let batch = 0; batch < 20; batch++)
    await Promise.all(Array.from({ length: 100 }, (_, number) => save(`t${batch}-${number}`)));
  const swept = service.sweep();
  await service.newToken();
  expect((await service.store.countByState()).expired).toBeLessThan(2000);
  await swept;
  expect(await service.store.countByState()).toMatchObject({ unused: 1, expired: 2000 });
});
