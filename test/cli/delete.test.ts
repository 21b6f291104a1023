import { expect, test } from "vitest";
import { deadAfter, madeUpCluster } from "../support/fleet.ts";
import { muster } from "../support/muster.ts";
import { startService } from "../support/service.ts";

test("after a deletion it says what agents have lost, and does not advise to keep the token", async () => {
  const service = await startService();
  const cluster = await madeUpCluster(await service.newToken());
  const { url, key } = cluster.token;
  await cluster.beatAll();
  await service.pass(2 * deadAfter);
  await cluster.standBy("spare");
  expect((await cluster.health()).status).toBe("down");
  const { stderr } = await muster(["token", "delete", url, "--key", key]);
  expect(stderr).toMatch(/^warning: Without this token, the agents of spare/);
  expect(stderr).not.toContain("muster recover");
});
