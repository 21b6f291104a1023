import { expect, test } from "vitest";
import { call } from "../support/client.ts";
import { until } from "../support/processes.ts";
import { startService } from "../support/service.ts";

/** A token of two with one node, and the open question whether it is full. */
async function asked(signal?) {
  const service = await startService();
  const token = await service.newToken(2);
  await token.register("a");
  const url = `${service.origin}/api/v1/tokens/${token.name}/full`;
  const answer = fetch(url, { signal }).then((response) => response.json());
  const watchesAre = (count) => until(() => service.registry.watchers.total === count);
  await watchesAre(1);
  return { service, token, url, answer, watchesAre };
}

test("the question is answered when the token fills, and from then on at once", async () => {
  const { token, url, answer, watchesAre } = await asked();
  await token.register("b");
  expect(await answer).toEqual({ isFull: true });
  expect((await call(url)).body).toEqual({ isFull: true });
  await watchesAre(0);
});

test("a token that empties is not full", async () => {
  const { token, answer } = await asked();
  await token.remove("a");
  expect(await answer).toEqual({ isFull: false });
});

test("a client that hangs up leaves no watch", async () => {
  const client = new AbortController();
  const { answer, watchesAre } = await asked(client.signal);
  const start = performance.now();
  client.abort();
  await expect(answer).rejects.toThrow();
  await watchesAre(0);
  expect(performance.now() - start).toBeLessThan(10_000);
});

test("a stop answers it", async () => {
  const { service, answer } = await asked();
  await service.stop();
  expect(await answer).toEqual({ isFull: false });
});
