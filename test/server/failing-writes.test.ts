import { expect, test, vi } from "vitest";
import { storeFailure } from "../../src/store/failure.ts";
import { adminKey, apiAs } from "../support/client.ts";
import { allMetrics, deadAfter, listed, madeUpCluster } from "../support/fleet.ts";
import { startService } from "../support/service.ts";

test("while writes fail, nothing shows a dead cluster as healthy", async () => {
  const service = await startService();
  const { origin, store } = service;
  const cluster = await madeUpCluster(await service.newToken());
  const page = () => apiAs(origin, adminKey).get("/tokens");
  const failing = vi.spyOn(store, "update").mockRejectedValue(storeFailure(new Error("full")));
  await service.pass(2 * deadAfter);
  const { clusters, tokens } = await page();
  expect(clusters).toEqual({ healthy: 0, degraded: 0, down: 0, unknown: 1 });
  expect(tokens[0].health.status).not.toBe("healthy");
  expect(await listed(origin, "health=healthy")).toEqual([]);
  expect(await allMetrics(origin)).not.toMatch(/health="healthy".*\} [1-9]/);

  failing.mockRestore();
  await cluster.beatAll();
  expect((await page()).clusters.healthy).toBe(1);
});
