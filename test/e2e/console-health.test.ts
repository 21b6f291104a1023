import { expect } from "vitest";
import { openPage, pageOf } from "../support/browser.ts";
import { call } from "../support/client.ts";
import { deadAfter, madeUpCluster } from "../support/fleet.ts";
import { testWith } from "../support/programs.ts";
import { minute, startService } from "../support/service.ts";
import { waitersOn } from "../support/waiters.ts";

const test = testWith("chromium");
const green = (page) => page.locator(".good").count();
const health = (page, status) => page.locator(`[data-health="${status}"]`).first().waitFor();
const attention = (page) => page.locator(".attention");
const cellsOf = (page, name) =>
  page
    .locator("tbody tr", { has: page.getByText(name, { exact: true }) })
    .locator("td")
    .allTextContents();

async function formingToken(size) {
  const service = await startService({ settings: { trustProxy: "x-forwarded-for" } });
  const token = await service.newToken(size);
  return { service, token, node: waitersOn(service, token) };
}

test("a cluster is green only while it is healthy, and the service answers", async () => {
  const service = await startService();
  const token = await service.newToken();
  await token.fill("n1", "n2", "n3");
  const { page, errors, sees, copy, inspect } = await openPage(pageOf(service, token));
  await health(page, "unknown");
  expect([await green(page), await copy("the status command")]).toEqual([
    0,
    `muster status ${token.url}`,
  ]);

  const cluster = await madeUpCluster(token, ["n1", "n2", "n3"]);
  Object.assign(cluster.vitals, { dbSize: 25e6, dbQuota: 2e9 });
  await cluster.beatAll();
  await sees("23.8 MiB");
  await health(page, "healthy");
  expect([await green(page), await attention(page).count()]).toEqual([1, 0]);

  await service.pass(deadAfter);
  // Ages count from the service's time, however wrong the viewer's clock is.
  await page.clock.setFixedTime(service.registry.moment().now + 120 * minute);
  await cluster.beatAll("n1", "n2");
  await sees("2 of 3 voters up");
  await page.locator('[data-problem="member-dead"]').waitFor();
  await health(page, "degraded");
  expect((await cellsOf(page, "n1")).slice(1, 7).join()).toBe(
    "leader,up,3.6.1,<0.2.0,23.8 MiB,just now",
  );
  expect((await cellsOf(page, "n3")).slice(2, 7).join()).toBe(
    "dead,3.6.1,<0.2.0,23.8 MiB,5 minutes ago",
  );
  expect(await copy("the command for member-dead")).toBe(`muster run ${token.url}`);
  expect(await green(page)).toBe(0);
  await inspect("degraded");

  await cluster.beat("n3", { vitals: { alarms: ["NOSPACE"] } });
  await health(page, "down");
  await cluster.beatAll();
  await health(page, "healthy");
  expect([await attention(page).count(), errors]).toEqual([0, []]);

  // Requests that hang are worse than those that fail: nothing tells the page.
  await page.route("**/api/**", () => {});
  await sees("may be out of date");
  await health(page, "unknown");
  expect([await green(page), (await cellsOf(page, "n1"))[2]]).toEqual([0, "unknown"]);
  expect(await page.title()).toMatch(/^Out of date/);
});

test("a node that stopped waiting is named, can be removed, and is missed if the token fills", async () => {
  const { service, token, node } = await formingToken(3);
  const [a, b] = [node("10.0.0.1", "default"), node("10.0.0.2", "b")];
  for (const each of [a, b]) await each.start();
  await a.kill();
  await node("10.0.0.3", "default").register();
  const { page, sees, press, copy, inspect } = await openPage(pageOf(service, token));
  await sees("A registered node has stopped");
  await sees("of this node (http://10.0.0.3:2380) is taken");
  expect(await page.locator(".slot .badge").allTextContents()).toEqual([
    "stopped waiting",
    "waiting",
  ]);
  expect(await copy("the command that removes")).toBe(`curl -fsS -X DELETE ${token.url}/${a.id}`);
  await inspect("stopped");

  await press("Remove entry of b");
  await sees("b is still waiting");
  await press("Cancel");
  await attention(page).getByRole("button", { name: "Remove entry of default" }).first().click();
  await press("Remove");
  await sees("The cluster is forming");
  expect([await token.names(), await attention(page).count()]).toEqual([["b"], 0]);

  const renamed = node("10.0.0.4", "a");
  await renamed.start();
  await renamed.kill();
  await service.pass(5 * minute);
  await node("10.0.0.3", "c").register();
  await sees("The token filled, but a founder had stopped");
  expect([await green(page), await page.getByText("Remove entry").count()]).toEqual([0, 0]);
});

test("nodes that correct their names and URLs leave no ghost, and nothing to attend to", async () => {
  const { service, token, node } = await formingToken(3);
  const first = [node("10.0.0.1", "default"), node("10.0.0.2", "b", "http://localhost:2380")];
  for (const each of first) await each.start();
  await node("10.0.0.3", "default").register();
  const { page, sees } = await openPage(pageOf(service, token));
  const slots = () => page.locator(".slot:not(.free)").allTextContents();
  await sees("was refused");
  for (const each of first) await each.kill();
  await node("10.0.0.1", "a").start();
  await node("10.0.0.2", "b").start();
  await expect
    .poll(slots)
    .toEqual([
      expect.stringMatching(/^awaiting.*10.0.0.1:2380/),
      expect.stringMatching(/^bwaiting.*10.0.0.2:2380/),
    ]);
  await sees("which the same machine registered");
  await node("10.0.0.3", "c").register();
  await sees("All founders have registered");
  await attention(page).waitFor({ state: "detached" });
  expect(await page.locator(".slot h3").allTextContents()).toEqual(["a", "b", "c"]);
});

test("attention ends when others take the places, and a lost disk is not for keeping", async () => {
  const { service, token: first } = await formingToken(2);
  await first.fill("a", "retired");
  const token = await first.rotate();
  const node = waitersOn(service, token);
  const a = node("10.0.0.1", "a");
  await a.start();
  await node("10.0.0.9", "a").register();
  const { page, sees } = await openPage(pageOf(service, token));
  await sees("was refused");
  await sees("Wipe (1)");
  await node("10.0.0.2", "b").register();
  await sees("All founders have registered");
  await attention(page).waitFor({ state: "detached" });

  await service.pass(10 * minute);
  await a.register();
  await sees("Rejoin (1)");
  const namesUnder = (name) =>
    page.getByRole("region", { name }).locator(".names li").allTextContents();
  expect([await namesUnder("Rejoin"), await namesUnder("Keep"), await green(page)]).toEqual([
    ["a"],
    ["b"],
    0,
  ]);
  const cliWords = /run this again with|then run this|--offline/i;
  expect(await attention(page).textContent()).not.toMatch(cliWords);
  await token.rotate();
  await sees("This token was rotated");
  expect(await attention(page).textContent()).not.toMatch(cliWords);
});

test("the admin sees what needs attention, filters by it, and finds nodes and paths", async () => {
  const service = await startService();
  const old = await service.newToken(2);
  await old.fill("gone-1", "gone-2");
  const abandoned = await old.rotate();
  await call(`${service.origin}/v2/keys/discovery/prod-eu/_config/size`, {
    method: "PUT",
    form: { value: "3" },
  });
  await service.pass(10 * minute);
  const well = await madeUpCluster(await service.newToken(), ["a", "b", "founder"]);
  well.members[2] = well.memberOf("heir");
  await well.beatAll("a", "b", "heir");
  const full = await madeUpCluster(await service.newToken(), ["db-1", "db-2", "db-3"]);
  await full.beat("db-1", { vitals: { alarms: ["NOSPACE"] } });
  const small = await madeUpCluster(await service.newToken(), ["x", "y", "z"]);
  await small.token.order("resize", { size: 5 });

  const { page, sees, enterKey, inspect } = await openPage(`${service.origin}/#/tokens`);
  const shows = (...names) =>
    expect.poll(() => page.locator("tbody a").allTextContents()).toEqual(names);
  await enterKey();
  await sees("Needs attention: 1 down, 1 degraded, 1 stuck");
  await page.getByRole("link", { name: "Home" }).click();
  await shows(full.token.name, small.token.name, abandoned.name);
  await sees("Not back: gone-1 and gone-2");
  await inspect("fleet");

  await page.getByRole("link", { name: "1 stuck" }).click();
  await shows(abandoned.name);
  await page.getByRole("radio", { name: "healthy 1" }).check();
  await page.reload();
  await shows(well.token.name);
  await sees("a, b and heir");
  await page.getByRole("radio", { name: "all" }).check();
  for (const [text, name] of [
    ["heir", well.token.name],
    ["http://db-2.example:2379", full.token.name],
    ["prod-eu", "/discovery/prod-eu"],
    [`ETCD_DISCOVERY='${small.token.url}'`, small.token.name],
  ]) {
    await page.getByLabel("Find a token").fill(text);
    await shows(name);
  }
  await page.locator("tbody a").click();
  await sees("The cluster is degraded");
  await page.goBack();
  await shows(small.token.name);

  await page.getByRole("link", { name: "Home" }).click();
  await page.getByLabel("Discovery URL").fill("heir");
  await page.keyboard.press("Enter");
  await shows(well.token.name);
  expect(await green(page)).toBe(1);
  await page.route("**/api/**", (route) => route.abort());
  await sees("may be out of date");
  expect(await green(page)).toBe(0);
});

test("a pasted line or file opens its token", async () => {
  const service = await startService();
  const token = await service.newToken();
  const { setup } = await token.show();
  const { page, sees, copy } = await openPage(service.origin);
  for (const text of [
    `export ETCD_DISCOVERY="${token.url}" # prod`,
    `# ETCD_DISCOVERY=${service.origin}/${"0".repeat(32)}\nETCD_DISCOVERY='${token.url}'\n`,
    setup.v3.yaml,
  ]) {
    await page.evaluate((pasted) => navigator.clipboard.writeText(pasted), text);
    await page.getByLabel("Discovery URL").focus();
    await page.keyboard.press("Control+V");
    await page.keyboard.press("Enter");
    await sees("Waiting for the first node");
    expect(await copy("the URL")).toBe(token.url);
    await page.goBack();
  }
});

test("nodes show their zones and versions, and the list which clusters are behind", async () => {
  const service = await startService();
  const [behind, ahead] = [await service.newToken(), await service.newToken()];
  const current = { agentVersion: "0.2.0", vitals: { version: "3.6.10" } };
  const [old, upgraded] = [await madeUpCluster(behind), await madeUpCluster(ahead)];
  for (const name of ["a", "b", "c"]) await upgraded.beat(name, current);
  await old.beat("a", { ...current, zone: "eu-west-1a" });
  const { page, errors, sees, enterKey, inspect } = await openPage(pageOf(service, behind));
  await old.standBy("s", { zone: "eu-west-1b", agentVersion: "0.2.0", etcdVersion: "<b>3</b>" });
  await sees("eu-west-1b");
  expect((await cellsOf(page, "eu-west-1a")).slice(1, 6).join()).toBe(
    "eu-west-1a,leader,up,3.6.10,0.2.0",
  );
  expect((await cellsOf(page, "s"))[4]).toBe("<b>3</b>");
  await inspect("zones");

  await old.standBy("s", { agentVersion: "0.2.0", etcdVersion: "3.6.10" });
  await page.goto(`${service.origin}/#/tokens`);
  await enterKey();
  await sees("3.6.1,3.6.10");
  expect((await cellsOf(page, behind.name)).slice(3, 5)).toEqual([
    "3.6.1,3.6.10behind",
    "<0.2.0,0.2.0behind",
  ]);
  expect([(await cellsOf(page, ahead.name)).slice(3, 5), errors]).toEqual([
    ["3.6.10", "0.2.0"],
    [],
  ]);
  await inspect("behind");
});
