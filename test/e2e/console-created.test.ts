import { expect } from "vitest";
import { openPage } from "../support/browser.ts";
import { adminKey, apiAs, call, tokenAt } from "../support/client.ts";
import { testWith } from "../support/programs.ts";
import { day, startService } from "../support/service.ts";

const test = testWith("chromium");

/** The page of a token that was just made. Orders through the API stand for the command line and for other tabs. */
async function makeToken() {
  const service = await startService();
  const browser = await openPage(service.origin);
  const { page, press, copy } = browser;
  page.on("dialog", (warning) => warning.accept());
  await press("Make a token");
  const [url, key, secret] = [
    await copy("the URL"),
    await copy("the key"),
    await copy("the secret"),
  ];
  const offers = () => page.locator(".copyable pre:visible").allTextContents();
  return {
    ...{ ...browser, service, key, secret },
    admin: apiAs(service.origin, adminKey),
    token: tokenAt(url, key),
    lineFor: (token) =>
      `curl -fsS ${service.origin}/install.sh | MUSTER_SECRET=${secret} sh -s -- ${token.url}`,
    expectOffers: (...texts) => expect.poll(offers).toEqual(texts),
  };
}

test("a new token's page offers only what still works, whoever changes the token", async () => {
  const { page, sees, inspect, service, admin, token, key, secret, lineFor, expectOffers } =
    await makeToken();
  await token.fill("a");
  await admin.order(token, "reset");
  await admin.order(token, "resize", { size: 5 });
  await sees("The first 5 nodes");
  await expectOffers(token.url, key, secret, lineFor(token));

  await page.route("**/api/**", (route) => route.abort());
  await page.reload();
  await sees("cannot be checked yet");
  await expectOffers(key, secret);
  const second = tokenAt((await token.command("rotate")).text, key);
  const third = tokenAt((await second.command("rotate")).text, key);
  await page.unrouteAll();
  await expectOffers(third.url, key, secret, lineFor(third));
  await sees("This is its new URL");

  await service.pass(8 * day);
  await service.sweep();
  await sees("has expired");
  await expectOffers(key, secret);
  await admin.order(third, "reset");
  await admin.order(third, "rekey");
  await expectOffers(third.url, secret, lineFor(third));
  await inspect("key-replaced");
  expect(await page.evaluate("JSON.stringify(sessionStorage)")).not.toContain(key);

  await admin.send("DELETE", `/tokens/${third.name}`);
  await sees("Your token is gone");
  await expectOffers(secret);
  await page.goto(`${service.origin}/#/tokens/${third.name}`);
  await sees("No such token");
  await page.getByRole("link", { name: "Save the secret" }).click();
  await expectOffers(secret);
});

test("a key is kept for a successor that the page cannot find, and goes with its token", async () => {
  const { page, sees, press, copy, service, admin, token, key, secret, expectOffers } =
    await makeToken();
  await page.getByRole("link", { name: "Home" }).click();
  const successor = tokenAt((await token.command("rotate")).text, key);
  await admin.send("DELETE", `/tokens/${token.name}`);
  await page.getByRole("link", { name: "Save the key" }).click();
  await sees("Your token is gone");
  await expectOffers(secret);
  await page.getByText("only if a successor").click();
  expect((await apiAs(service.origin, await copy("the key")).order(successor, "pin")).status).toBe(
    200,
  );
  await press("Discard");

  await page.getByRole("link", { name: "Make a new token" }).click();
  await press("Make a token");
  await page.getByRole("link", { name: "Watch it form" }).click();
  await press("Delete");
  await press("Delete token");
  await sees("The token is deleted");
  expect(await page.locator("aside p").count()).toBe(0);
});

test("a key leads to its token's last successor, unless that has another", async () => {
  const service = await startService();
  const first = await service.newToken();
  const latest = () => call(`${first.api}/latest`, { key: first.key });
  const second = tokenAt((await first.command("rotate")).text, first.key);
  expect((await latest()).body.url).toBe(second.url);
  await apiAs(service.origin, adminKey).order(second, "rekey");
  expect(await latest()).toMatchObject({
    status: 401,
    text: expect.not.stringContaining(second.name),
  });
});
