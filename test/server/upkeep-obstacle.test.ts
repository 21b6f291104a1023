import { expect, test } from "vitest";
import { madeUpCluster } from "../support/fleet.ts";
import { startService } from "../support/service.ts";

test("NOSPACE is explained by the agent that is stuck, and not by one that awaits its turn", async () => {
  const cluster = await madeUpCluster(await (await startService()).newToken());
  const vitals = { alarms: ["NOSPACE"] };
  await cluster.beat("a", { vitals, upkeep: { obstacle: "c goes first", awaitsTurn: true } });
  await cluster.beat("b", { vitals, upkeep: { obstacle: "its keys fill the quota" } });
  const alarm = (await cluster.health()).problems.find(({ code }) => code === "alarm");
  expect(alarm.message).toContain("On b, its keys fill the quota");
});
