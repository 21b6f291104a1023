import { expect } from "vitest";
import { interceptOrder, isOrder, loseAnswer, openPage, pageOf } from "../support/browser.ts";
import { adminKey, apiAs, call, tokenAt } from "../support/client.ts";
import { testWith } from "../support/programs.ts";
import { day, startService } from "../support/service.ts";

const test = testWith("chromium");

/** A token's page, for the admin. */
async function open(service, token) {
  const browser = await openPage(`${service.origin}/#/tokens`);
  await browser.enterKey();
  await browser.page.goto(pageOf(service, token));
  const dialog = browser.page.getByRole("dialog");
  return {
    ...browser,
    dialog,
    closes: () => browser.page.locator("dialog").waitFor({ state: "detached" }),
    async statementOf(action) {
      await browser.press(action);
      await dialog.getByRole("list").waitFor();
      const text = await dialog.textContent();
      await browser.press("Cancel");
      return text;
    },
  };
}

test("Cancel and Escape stop an order until it is sent, and are refused after", async () => {
  const service = await startService();
  const token = await service.newToken();
  const { page, requests, sees, press, dialog, closes } = await open(service, token);
  for (const [action, cancel] of [
    ["Delete", () => press("Cancel")],
    ["Rotate", () => page.keyboard.press("Escape")],
  ]) {
    await press(action);
    await dialog.getByRole("list").waitFor();
    const held = [];
    await page.route("**/api/**", (route) => held.push(route));
    await press(`${action} token`);
    await sees("Nothing is sent yet");
    await cancel();
    await closes();
    await sees("Nothing was done");
    await press("Dismiss");
    await page.unrouteAll();
    await Promise.all(held.map(async (route) => (await route.request().response())?.finished()));
  }
  const orders = [];
  await interceptOrder(page, (route) => orders.push(route));
  await press("Delete");
  expect(requests.filter(isOrder)).toEqual([]);
  await press("Delete token");
  await sees("can no longer be cancelled");
  expect(await page.getByRole("button", { name: "Cancel" }).isDisabled()).toBe(true);
  for (let count = 0; count < 3; count++) await page.keyboard.press("Escape");
  await dialog.waitFor();
  expect((await token.show()).state).toBe("unused");
  await orders[0].continue();
  await sees("The token is deleted");
});

test("a retry after a lost answer finishes the order, and does not repeat it", async () => {
  const service = await startService();
  const token = await service.newToken();
  await token.fill("a");
  const { page, sees, press, copy, closes } = await open(service, token);
  const orderAndRetry = async (action, confirm, meanwhile?) => {
    await loseAnswer(page);
    await press(action);
    await press(confirm);
    await sees("Only the answer was lost");
    await meanwhile?.();
    await press("Try again");
    await closes();
  };
  await orderAndRetry("Reset", "Reset token", () => token.fill("b"));
  expect(await token.show()).toMatchObject({ life: 2, members: [{ name: "b" }] });

  const readUrls = [await copy("the read URL")];
  await orderAndRetry("Replace the read URL", "Replace", async () =>
    readUrls.push((await token.show()).readUrl),
  );
  await expect.poll(() => copy("the read URL")).toBe(readUrls[1]);
  expect((await call(`${readUrls[0]}/health`)).status).toBe(404);

  await orderAndRetry("Rotate", "Rotate token");
  await sees("Waiting for the nodes to come back");
  const successor = await token.rotate();
  expect(await copy("the URL")).toBe(successor.url);
  await orderAndRetry("Delete", "Delete token", () => sees("No such token"));
  await sees("The token is deleted");
});

test("an order does not reach a token that was made again under its name", async () => {
  const service = await startService();
  const token = tokenAt(`${service.origin}/v2/keys/discovery/prod`, adminKey);
  const makeAgain = async () => {
    await call(token.api, { method: "DELETE", key: adminKey });
    await call(`${token.url}/_config/size`, { method: "PUT", form: { value: "3" } });
  };
  await makeAgain();
  await token.order("rotate");
  const { page, sees, press } = await open(service, token);
  await press("Open its successor");
  await interceptOrder(page, (route) => makeAgain().then(() => route.continue()));
  await press("Open");
  await sees("meant for another life");
  await page.getByRole("button", { name: "Open", exact: true }).waitFor({ state: "detached" });
  await sees("Nothing was done");
  expect((await token.show()).state).toBe("unused");
});

test("sizes come out as the dialogs say", async () => {
  const service = await startService();
  const [grown, shrunk] = [await service.newToken(3), await service.newToken(5)];
  await grown.fill("a", "b", "c");
  await shrunk.fill("a", "b", "c", "d", "e");
  const { page, sees, press, closes } = await open(service, grown);
  const resize = async (size) => {
    await press("Resize");
    await page.getByLabel("Size", { exact: true }).fill(size);
    await press("Resize token");
    await closes();
  };
  await resize("5");
  await sees("3, target 5");
  await press("Rotate");
  await sees("The first 3 to register will found the new cluster, and agents then grow it to 5");
  await press("Rotate token");
  await sees("0 of 3 registered");
  await resize("5");
  await sees("0 of 5 registered");

  await page.goto(pageOf(service, shrunk));
  await sees("5 of 5 members");
  await resize("3");
  await sees("5, target 3");
  await press("Rotate");
  await sees("The first 3 to register");
  await press("Rotate token");
  await sees("0 of 3 registered");
  expect(await (await shrunk.rotate()).show()).toMatchObject({ size: 3, targetSize: 3 });
});

test("dialogs say what is true of ended and kept tokens, and explain a proxy's error", async () => {
  const service = await startService({ policy: { keepComplete: 0 } });
  const [kept, expired] = [await service.newToken(1), await service.newToken()];
  for (const token of [kept, expired]) await token.fill("a");
  await kept.order("pin");
  await service.pass(8 * day);
  await service.sweep();
  const { page, sees, press, statementOf } = await open(service, expired);
  for (const action of ["Rotate", "Reset", "Delete"])
    expect(await statementOf(action)).not.toMatch(/waiting|stops working|keeps its URL/);

  await page.goto(pageOf(service, kept));
  expect(await statementOf("Unpin")).toContain("will still not expire");
  for (const answer of [
    { status: 502, body: "<h1>Bad Gateway</h1>" },
    { status: 403, json: { message: "Forbidden" } },
  ]) {
    await interceptOrder(page, (route) => route.fulfill(answer));
    await press("Unpin");
    await press("Unpin token");
    await sees(`Something other than Muster answered, with HTTP status ${answer.status}`);
    await press("Close");
  }

  await kept.rotate();
  await sees("This token was rotated");
  const deletion = await statementOf("Delete");
  expect(deletion).toContain("The successor, its lineage and the read URL stay");
  expect(deletion).not.toMatch(/doctor|agents|waiting/);
});

test("a forgotten admin key is in no dialog", async () => {
  const service = await startService();
  const token = await service.newToken();
  const { page, sees, press } = await open(service, token);
  await press("Pin");
  await press("Pin token");
  await sees("Never: pinned");
  await page.getByRole("link", { name: "All tokens" }).click();
  await press("Forget the key");
  await page.goBack();
  await press("Unpin");
  expect(await page.getByLabel("Key").inputValue()).toBe("");
  expect(await page.evaluate("JSON.stringify(sessionStorage)")).not.toContain(adminKey);
});

test("a new key outlasts a reload, Back and a rotation, until it is saved", async () => {
  const service = await startService();
  const { page, sees, press, copy } = await openPage(service.origin);
  const warnings = [];
  page.on("dialog", (warning) => warning.accept().then(() => warnings.push(warning.type())));
  await press("Make a token");
  const [url, key] = [await copy("the URL"), await copy("the key")];
  await page.reload();
  expect([await copy("the key"), warnings]).toEqual([key, ["beforeunload"]]);
  await page.goBack();
  await sees("is lost when this tab closes");
  await page.goto(pageOf(service, tokenAt(url)));
  await press("Rotate");
  await press("Rotate token");
  await sees("Lineage");
  await page.getByRole("link", { name: "Save the key" }).click();
  expect([await copy("the key"), await copy("the URL")]).toEqual([
    key,
    (await tokenAt(url, key).rotate()).url,
  ]);
  await press("I have saved both");
  await page.reload();
  await sees("Waiting for the first node");
  expect([warnings.length, await page.evaluate("JSON.stringify(sessionStorage)")]).toEqual([
    1,
    expect.not.stringContaining(key),
  ]);
});

test("a phone shows a wrong key's message, and the new URL's Copy button", async () => {
  const service = await startService();
  const token = await apiAs(service.origin, adminKey).make({
    size: 5,
    name: "payments-production-eu-west-1",
    labels: Object.fromEntries([..."abcdefgh"].map((key) => [key, "a value of some length"])),
  });
  await token.fill(...[1, 2, 3, 4, 5].map((index) => `etcd-production-eu-west-${index}`));
  const { page, sees, press } = await openPage(pageOf(service, token));
  await page.setViewportSize({ width: 360, height: 560 });
  const isOnTop = (locator) =>
    locator.evaluate((element) => {
      const { left, right, top, bottom } = element.getBoundingClientRect();
      return [top + 2, bottom - 2].every((y) =>
        element.contains(document.elementFromPoint((left + right) / 2, y)),
      );
    });
  await press("Rotate");
  expect(await isOnTop(page.getByRole("button", { name: "Cancel" }))).toBe(true);
  await page.getByLabel("Key").fill("wrong");
  await page.keyboard.press("Enter");
  expect(await isOnTop(page.getByText("That key is not accepted"))).toBe(true);
  await page.getByLabel("Key").fill(token.key);
  await page.keyboard.press("Enter");
  await sees("Wipe (5)");
  expect(await isOnTop(page.getByRole("button", { name: "Copy the URL" }))).toBe(true);
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
});

test("a rotation says that the read URL goes on working, and can end it", async () => {
  const service = await startService();
  const token = await service.newToken();
  const { readUrl } = await token.show();
  const { page, press, sees, closes } = await open(service, token);
  await press("Rotate");
  await sees("The read URL goes on working");
  await page.getByLabel("Replace the read URL too").check();
  await sees("The read URL stops working too");
  await press("Rotate token");
  await closes();
  expect((await call(`${readUrl}/health`)).status).toBe(404);
});
