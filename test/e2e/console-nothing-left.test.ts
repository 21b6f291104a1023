import { expect } from "vitest";
import { openPage, pageOf } from "../support/browser.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { testWith } from "../support/programs.ts";
import { startService } from "../support/service.ts";

testWith("chromium")("it offers a reset only once every member's agent has nothing", async () => {
  const service = await startService();
  const token = await service.newToken(3);
  const cluster = await madeUpCluster(token);
  const empty = { hasStore: false, hasDataNearby: false };
  const lose = (name, changes) => cluster.standBy(name, { activity: "no-quorum", ...changes });
  await Promise.all([lose("a", { empty }), lose("b", { empty }), lose("c")]);
  const { page, sees, copy } = await openPage(pageOf(service, token));
  const advice = () => page.locator(".attention").innerText();
  await sees("muster recover");
  expect(await advice()).not.toContain("reset");

  await lose("c", { empty });
  await sees("not mounted yet");
  expect(await advice()).not.toContain("muster recover");
  expect(await copy("the command for no-quorum")).toContain(
    `muster token reset --force ${token.url} --key "$KEY"`,
  );
});
