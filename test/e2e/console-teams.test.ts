import { expect } from "vitest";
import { loseAnswer, openPage, pageOf } from "../support/browser.ts";
import { adminKey, apiAs, newTeam, tokenAt } from "../support/client.ts";
import { testWith } from "../support/programs.ts";
import { day, minute, startService } from "../support/service.ts";

const test = testWith("chromium");
const time = "2030-01-01T00:00:00.000Z";
const markup = "<img src><b>bold</b>";

async function serviceWithTeams(options?) {
  const service = await startService(options);
  const [pay, web] = [await newTeam(service.origin, "pay"), await newTeam(service.origin, "web")];
  return { service, pay, web, admin: apiAs(service.origin, adminKey) };
}

/** The console at a fragment, with a key if one is given. */
async function open(service, fragment, key?) {
  const browser = await openPage(`${service.origin}/${fragment}`);
  const { page, requests } = browser;
  if (key) {
    await browser.enterKey(key);
    await browser.sees(/^With the /);
  }
  return {
    ...browser,
    type: (label, text) => page.getByRole("textbox", { name: new RegExp(`^${label}`) }).fill(text),
    follow: (name) => page.getByRole("link", { name, exact: true }).first().click(),
    heading: (name) => page.getByRole("heading", { name, exact: true }).waitFor(),
    closes: () => page.locator("dialog").waitFor({ state: "detached" }),
    lists: (...names) =>
      expect
        .poll(async () => (await page.locator("tbody .name").allTextContents()).sort())
        .toEqual(names),
    storage: () => page.evaluate("JSON.stringify(sessionStorage)"),
    queries: () => requests.map((request) => new URL(request.url()).search).join(),
  };
}

test("a team's key sees its own, outlasts a refusal, and is forgotten once revoked", async () => {
  const { service, pay, web, admin } = await serviceWithTeams();
  const own = await pay.make({ name: "ledger" });
  const other = await web.make({ name: "shop" });
  for (const token of [own, other]) await token.fill("a");
  await service.pass(10 * minute);
  const { page, sees, press, follow, lists, storage, enterKey } = await open(
    service,
    "#/tokens?owner=web",
  );
  await enterKey(pay.key);
  await sees("only the admin key can see another owner's tokens");
  await page.getByLabel("Owner").fill("");
  await lists("ledger");
  await sees("Needs attention: 1 stuck");
  await page.getByRole("radio", { name: "all 1" }).waitFor();
  for (const text of ["shop", other.url]) {
    await page.getByLabel("Find a token").fill(text);
    await sees("No token matches");
    await page.getByLabel("Find a token").fill("a");
    await lists("ledger");
  }
  await follow("Home");
  await sees("With the key of team pay");
  await lists("ledger");

  await press("Make a token");
  await sees("Your token is ready");
  await press("I have saved both");
  expect((await pay.get("/tokens")).tokens.map(({ owner }) => owner)).toEqual(["pay", "pay"]);

  await page.goto(pageOf(service, other));
  await press("Pin");
  await press("Pin token");
  await sees("this token does not belong to pay");
  expect(await storage()).toContain(pay.key);

  await page.goto(pageOf(service, own));
  await page.getByRole("list").getByRole("button", { name: "Remove entry of a" }).click();
  await page.getByLabel("Reason").fill(`wrong host for ${own.url}`);
  await press("Remove");
  await sees("0 of 3");
  expect(
    (await pay.get("/audit")).events.find(({ kind }) => kind === "entry-removed"),
  ).toMatchObject({
    actor: "pay",
    reason: `wrong host for ${service.origin}/${own.name.slice(0, 8)}...`,
  });

  await admin.send("DELETE", "/keys/pay");
  await press("Pin");
  await press("Pin token");
  await sees("this key of pay was revoked");
  expect([await page.getByLabel("Key").inputValue(), await storage()]).toEqual([
    "",
    expect.not.stringContaining(pay.key),
  ]);

  await page.goto(`${service.origin}/#/tokens`);
  await enterKey(web.key);
  await lists("shop");
  await admin.send("DELETE", "/keys/web");
  await follow("Home");
  await sees("this key of web was revoked");
  expect(await storage()).not.toContain(web.key);
});

test("a team makes a token by name on a private service, and gets the same one again", async () => {
  const { service, pay } = await serviceWithTeams({ isPrivate: true });
  const { page, sees, press, copy, type, follow, heading, enterKey, storage } = await open(
    service,
    "",
  );
  await type("Name", "ledger");
  await type("Labels", "env=prod\ntier=1");
  await press("Make a token");
  await enterKey(pay.key);
  await heading("ledger is ready");
  const token = tokenAt(await copy("the URL"));
  await press("I have saved both");
  expect(await token.show()).toMatchObject({
    name: "ledger",
    owner: "pay",
    labels: { env: "prod", tier: "1" },
  });

  await follow("Home");
  await type("Name \\(", "Ledger");
  await page.getByLabel("Members").fill("5");
  await press("Make a token");
  await sees("ledger has size 3, not 5");
  await page.getByLabel("Members").fill("3");
  await type("Labels", "env=test");
  await service.pass(8 * day);
  await service.sweep();
  await press("Make a token");
  await sees("ledger exists already, so no token was made: this is it. It had expired");
  await heading("ledger");
  expect([page.url(), await page.title(), (await token.show()).labels]).toEqual([
    pageOf(service, token),
    "ledger · Unused, 0 of 3 registered · Muster",
    { env: "prod", tier: "1" },
  ]);
  expect(await storage()).not.toContain(token.name);

  // The token's own key, which the tab also knows, could not rename it.
  await press("Edit name and labels");
  expect(await page.getByLabel("Owner").count()).toBe(0);
  await type("Name", "books");
  await press("Save");
  await heading("books");
  await follow("Home");
  await type("Name or", "books");
  await page.keyboard.press("Enter");
  await heading("books");

  await follow("Home");
  await type("Name \\(", "cache");
  await loseAnswer(page);
  await press("Make a token");
  await sees("cannot be reached");
  await press("Make a token");
  await sees("cache was most likely made by your earlier try");
});

test("a wrong key is not kept, and makes no token", async () => {
  const { service, admin } = await serviceWithTeams();
  const { sees, press, type, enterKey, storage } = await open(service, "");
  await type("Name", "ledger");
  await press("Make a token");
  await sees("Only a team or the admin names a token");
  await type("Name", "");
  await enterKey("wrong");
  await sees("That key is not accepted: this needs a team's key");
  expect([(await admin.get("/tokens")).tokens, await storage()]).toEqual([[], "{}"]);
});

test("the admin filters by label and owner, and edits all three", async () => {
  const { service, pay, web } = await serviceWithTeams();
  const ledger = await pay.make({ name: "ledger", labels: { env: "prod", note: markup } });
  await pay.make({ name: "cache", labels: { env: "test" } });
  await web.make({ name: "cache", labels: { env: "prod" } });
  const { page, errors, sees, press, type, follow, heading, lists, closes, inspect, queries } =
    await open(service, "#/tokens", adminKey);
  await sees("With the admin key");
  await lists("cache", "cache", "ledger");
  await inspect("list-named");
  await follow("env=prod");
  await lists("cache", "ledger");
  await page.getByLabel("Owner").fill("pay");
  await lists("ledger");
  await page.reload();
  await lists("ledger");
  expect(await page.getByLabel("Label").inputValue()).toBe("env=prod");

  await follow("Home");
  await type("Name or", "web/cache");
  await page.keyboard.press("Enter");
  await heading("cache");
  await sees("Team web");
  await follow("Home");
  await type("Name or", "cache");
  await page.keyboard.press("Enter");
  await lists("cache", "cache");
  await page.getByLabel("Find a token").fill(ledger.url);
  await follow("ledger");
  await sees(`note=${markup}`);
  expect([await page.locator("main :is(img, b)").count(), errors]).toEqual([0, []]);
  expect(queries()).not.toContain(ledger.name);
  await press("Edit name and labels");
  await heading("Edit ledger");
  await type("Name", "Ledger");
  expect(await page.getByRole("dialog").textContent()).not.toContain("A script");
  await type("Name", "cache");
  await type("Labels", `built=${time}`);
  await type("Owner", "web");
  await sees("The key of pay will no longer list or manage it");
  await press("Save");
  await sees("has that name");
  await inspect("edit-dialog");
  await type("Name", "books");
  await loseAnswer(page);
  await press("Save");
  await press("Try again");
  await closes();
  await heading("books");
  await page.locator(".timeline").getByText(`built=${time}`).waitFor();
  const { name, owner, labels } = await ledger.show();
  expect([name, owner, labels]).toEqual(["books", "web", { built: time }]);

  for (const [action, statement] of [
    ["Resize", "asks for books with size 3 will be refused"],
    ["Rotate", "asks for books with size 3 will be refused"],
    ["Delete", "asks for books as before will get a new and empty token"],
  ]) {
    await press(action);
    if (action !== "Delete") await page.getByLabel("Size", { exact: true }).fill("5");
    await sees(statement);
    await press("Cancel");
  }
});

test("a token's own key edits labels and is replaced, also when the answer is lost", async () => {
  const { service, pay } = await serviceWithTeams();
  const token = await pay.make({ name: "ledger" });
  const { page, sees, press, copy, type, follow, heading, storage, queries } = await open(
    service,
    `#/tokens/${token.name}`,
  );
  page.on("dialog", (warning) => warning.accept());
  const statusWith = async (key) => (await apiAs(service.origin, key).order(token, "pin")).status;
  await press("Edit name and labels");
  await type("Labels", "env=prod");
  await type("Key", token.key);
  await press("Save");
  await page.getByRole("link", { name: "env=prod" }).waitFor();

  await press("Replace the key");
  await press("Replace");
  await heading("ledger has a new key");
  await page.reload();
  const key = await copy("the key");
  expect([await statusWith(token.key), await statusWith(key)]).toEqual([401, 200]);
  await follow("Back to the token");
  await sees("The key of ledger is lost when this tab closes");

  await loseAnswer(page);
  await press("Replace the key");
  await press("Replace");
  await sees("the new one is lost with the answer");
  await press("Try again");
  await sees("The new one cannot be shown again");
  expect(await storage()).not.toContain(key);
  await type("Key", pay.key);
  await press("Try again");
  expect(await statusWith(await copy("the key"))).toBe(200);
  expect(queries()).not.toMatch(/[a-z\d]{32}/i);
});

test("the audit log pages through a team's events, and a token's page leads to its own", async () => {
  const { service, pay, web } = await serviceWithTeams();
  await web.make({ name: "shop" });
  const token = await pay.make({ name: "ledger" });
  for (let count = 0; count < 25; count++) await pay.make({ name: `test-${count}` });
  const { page, errors, sees, press, type, follow, closes, inspect, queries, enterKey } =
    await open(service, "#/audit", pay.key);
  const rows = () => page.locator("tbody tr").allTextContents();
  await sees("test-24");
  expect(await rows()).toHaveLength(25);
  await press("Next");
  await page.reload();
  await sees("Page 2");
  expect(await rows()).toEqual([
    expect.stringContaining("ledger"),
    expect.stringContaining("key-created"),
  ]);

  // The next team starts at its own first page, with nothing of this one's in the address.
  await press("Forget the key");
  expect(page.url()).toBe(`${service.origin}/#/audit`);
  await enterKey(web.key);
  await expect
    .poll(rows)
    .toEqual([expect.stringContaining("shop"), expect.stringContaining("key-created")]);
  await page.getByLabel("Token").fill(token.url);
  await sees("No record matches");
  await press("Forget the key");
  await enterKey(pay.key);
  await page.getByLabel("Token").fill("ledger");
  await expect.poll(rows).toEqual([expect.stringContaining("ledger")]);

  await page.goto(pageOf(service, token));
  await press("Rotate");
  await sees("Rotate ledger?");
  await press("Cancel");
  await press("Pin");
  await type("Reason", `${markup} ${"long".repeat(7)}-`.repeat(4));
  await press("Pin token");
  await closes();
  await follow("Who did what");
  await sees(markup);
  expect(await rows()).toEqual([
    expect.stringMatching(/ledger.*pinned.*Reason.*pay127/),
    expect.stringContaining("created"),
  ]);
  await inspect("audit");
  expect([await page.locator("main :is(img, b)").count(), errors]).toEqual([0, []]);
  expect(queries()).not.toContain(token.name);

  await pay.send("DELETE", `/tokens/${token.name}`);
  await page.goto(pageOf(service, token));
  await follow("See whether someone deleted it");
  await expect.poll(async () => (await rows())[0]).toMatch(/ledger.*deleted.*pay/);
  await page.getByLabel("Token").fill("x ".repeat(1000));
  await page.getByRole("alert").waitFor();
  await page.getByLabel("Token").fill("ledger");
  await expect.poll(rows).toHaveLength(3);
});
