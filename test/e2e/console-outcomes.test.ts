import { expect } from "vitest";
import { newSecret } from "../../src/secret/secret.ts";
import { interceptOrder, isOrder, loseAnswer, openPage, pageOf } from "../support/browser.ts";
import { adminKey, call } from "../support/client.ts";
import { testWith } from "../support/programs.ts";
import { minute, startService } from "../support/service.ts";

const test = testWith("chromium");

/** The admin's browser, which opens a new token's dialog at each `ask`. */
async function setUp(options?) {
  const service = await startService(options);
  const browser = await openPage(`${service.origin}/#/tokens`);
  const { page } = browser;
  await browser.enterKey();
  await browser.sees("With the admin key");
  const dialog = page.getByRole("dialog");
  return {
    ...{ ...browser, service, dialog },
    buttons: () => dialog.getByRole("button").allTextContents(),
    says: (text) => page.locator(".outcome").getByText(text).waitFor(),
    async ask(action) {
      const token = await service.newToken();
      await page.goto(pageOf(service, token));
      await browser.sees(token.url);
      await browser.press(action);
      await dialog.getByRole("list").waitFor();
      return token;
    },
  };
}

test("a second Enter or click on a slow link cancels nothing, and the page says what was done", async () => {
  const { page, requests, dialog, ask, sees, says, press, inspect } = await setUp();
  let open = () => {};
  const gate = new Promise((resolve) => {
    open = resolve;
  });
  const token = await ask("Reset");
  await page.route("**/api/**", (route) => gate.then(() => route.fallback()));
  const { x, y, height } = await dialog.getByRole("button", { name: "Reset token" }).boundingBox();
  await page.getByLabel("Key").press("Enter");
  await sees("Nothing is sent yet");
  for (const key of ["Enter", "Enter"]) await page.keyboard.press(key);
  await page.mouse.click(x + 2, y + height - 2);
  await page.keyboard.press("Enter");
  open();
  await says("The token was reset");
  expect([(await token.show()).life, requests.filter(isOrder).length]).toEqual([2, 1]);
  expect(await page.locator(":focus").textContent()).toBe("Reset");
  await inspect("outcome");

  await press("Pin");
  await page.getByLabel("Key").fill("wrong");
  await press("Pin token");
  await sees("That key is not accepted");
  await page.keyboard.press("Escape");
  await says("Nothing was done");
  await interceptOrder(page, (route) => route.abort());
  await press("Pin");
  await press("Pin token");
  await press("Close");
  await says("may have been carried out");
  await loseAnswer(page);
  await press("Pin");
  await press("Pin token");
  await sees("Only the answer was lost");
  await press("Close");
  await says("The token was pinned");
});

test("Try again never takes another's rotation or reset for its own", async () => {
  const { page, service, ask, sees, says, press, buttons } = await setUp();
  for (const action of ["Rotate", "Reset"]) {
    const token = await ask(action);
    const { lifeId } = await token.show();
    await interceptOrder(page, (route) => route.abort());
    await press(`${action} token`);
    await sees("may have been carried out");
    // The other order comes between the dialog's last look and its second try.
    await interceptOrder(page, async (route) => {
      await token.order(action.toLowerCase(), { lifeId });
      await route.continue();
    });
    await press("Try again");
    await sees(/(rotated this token|been reset).* Nothing was done/);
    expect(await buttons()).toEqual(["Close"]);
    await press("Close");
    await says("Nothing was done");
    expect(page.url()).toBe(pageOf(service, token));
  }
});

test("an open dialog follows its token, and offers nothing once that is deleted, rotated or reset", async () => {
  const { dialog, requests, ask, press, buttons } = await setUp();
  for (const [action, meanwhile, text] of [
    ["Reset", (token) => call(token.api, { method: "DELETE", key: adminKey }), "been deleted"],
    ["Delete", (token) => token.rotate(), "has rotated this token"],
    ["Rotate", (token) => token.order("reset"), "has since been reset"],
  ]) {
    await meanwhile(await ask(action));
    await dialog.getByText(text).waitFor();
    expect([await buttons(), await dialog.locator("input").count()]).toEqual([["Close"], 0]);
    await press("Close");
  }
  expect(requests.filter(isOrder)).toEqual([]);
});

test("a link that is cut before the order leaves is told as past once it is back", async () => {
  const { page, dialog, ask, press, says } = await setUp();
  await ask("Pin");
  await page.route("**/api/**", (route) => route.abort());
  await press("Pin token");
  const alerts = () => dialog.getByRole("alert").allTextContents();
  const outcome = expect.stringMatching(/^Nothing was done/);
  await expect.poll(alerts).toEqual([outcome, "The service cannot be reached."]);
  await page.unroute("**/api/**");
  await expect.poll(alerts).toEqual([outcome]);
  await press("Pin token");
  await says("The token was pinned");
});

test("a dialog starts with its danger, a removal keeps the focus, and a reason gives no key or secret away", async () => {
  const { page, service, requests, dialog, press, sees } = await setUp();
  const token = await service.newToken();
  await token.fill("a");
  await page.goto(pageOf(service, token));
  await press("Remove entry of a");
  await dialog.getByLabel("I understand the risk").check();
  expect(await dialog.locator("h2 + *").textContent()).toContain("Stop it first");
  await dialog.getByLabel("Reason").fill(`as ${adminKey}`);
  await page.keyboard.press("Enter");
  await sees("0 of 3");
  await expect
    .poll(() => page.locator(":focus").allTextContents())
    .toEqual([expect.stringContaining("The entry was removed")]);
  const secret = newSecret();
  await press("Pin");
  await dialog.getByLabel("Reason").fill(`MUSTER_SECRET=${secret} muster run`);
  await press("Pin token");
  await sees("The token was pinned");
  const sent = requests.map((request) => [request.url(), request.postData()]).join();
  for (const hidden of [adminKey, secret]) expect(sent).not.toContain(hidden);
});

test("Unpin and the page both say 36 hours", async () => {
  const { page, service, ask, sees, says, press } = await setUp({
    policy: { minAge: 36 * 60 * minute },
  });
  const token = await ask("Pin");
  await press("Pin token");
  await says("The token was pinned");
  await press("Unpin");
  await sees("will expire after 36 hours without use");
  await page.clock.setFixedTime((await token.show()).createdAt);
  await press("Unpin token");
  await sees("in 36 hours");
  const stateAfter = async (hours) => {
    await service.pass(hours * 60 * minute);
    await service.sweep();
    return (await token.show()).state;
  };
  expect([await stateAfter(35.9), await stateAfter(0.2)]).toEqual(["unused", "expired"]);
});
