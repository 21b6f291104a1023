import { expect, test } from "vitest";
import { newSecret } from "../../src/secret/secret.ts";
import { openPage, pageOf } from "../support/browser.ts";
import { adminKey, apiAs, call, newTeam, peer } from "../support/client.ts";
import { startService } from "../support/service.ts";

async function open(origin, hash, key?) {
  const opened = await openPage(`${origin}/${hash}`);
  const { page, requests } = opened;
  if (key) await opened.enterKey(key);
  return {
    ...opened,
    rows: () => page.locator("tbody tr").allTextContents(),
    sent: () => JSON.stringify(requests.map((each) => [each.url(), each.postData()])),
    /** As a person does it, over what the field holds. `fill` would not drop line breaks as a paste does. */
    async paste(label, text) {
      await page.evaluate((pasted) => navigator.clipboard.writeText(pasted), text);
      await page.getByLabel(label).focus();
      await page.keyboard.press("Control+A");
      await page.keyboard.press("Control+V");
    },
  };
}

test("a node's address puts its cluster on top, and each row says what matched", async () => {
  const { origin } = await startService();
  const admin = apiAs(origin, adminKey);
  for (const last of [1, ...Array.from({ length: 26 }, (_, index) => 100 + index)]) {
    const token = await admin.make({ name: `rack-${last}` });
    await token.fill(peer(`node-${last}`, token.url, `http://10.0.3.${last}:2380`));
  }
  const { page, rows, inspect, errors } = await open(origin, "#/tokens", adminKey);
  await page.getByLabel("Find a token").fill("10.0.3.1");
  await expect
    .poll(async () => (await rows()).slice(0, 2))
    .toEqual([
      expect.stringContaining("http://10.0.3.1:2380 of node node-1 exact"),
      expect.stringMatching(/http:\/\/10.0.3.100:2380 of node node-100 (?!exact)/),
    ]);
  await page.getByLabel("Find a token").fill("NODE-10");
  await expect.poll(rows).toHaveLength(10);
  await inspect("search");
  expect(errors).toEqual([]);
});

test("OWNER/NAME works wherever a token is named, and a former name gives its whole history", async () => {
  const service = await startService();
  const { origin } = service;
  const [pay, web] = [await newTeam(origin, "pay"), await newTeam(origin, "web")];
  const first = await pay.make({ name: "staging" });
  await pay.order(first, "edit", { name: "prod" });
  const token = await first.rotate();
  await web.make({ name: "prod", reason: "not ours" });
  const { page, rows, sees, paste, sent } = await open(origin, "#/tokens", adminKey);
  const rowsOf = async (label, text, count) => {
    await page.getByLabel(label).fill("nothing");
    await sees(/No (token|record) matches/);
    await paste(label, text);
    await expect.poll(rows, { message: text }).toHaveLength(count);
    return rows();
  };
  expect(await rowsOf("Find a token", "Pay/Prod", 1)).toEqual([
    expect.stringContaining(token.name),
  ]);

  await page.getByRole("link", { name: "Audit" }).click();
  for (const text of ["staging", "pay/prod", token.url, first.name.slice(0, 8)])
    expect((await rowsOf("Token", text, 5)).at(-1)).toMatch(/staging.*created/);
  await rowsOf("Token", "prod", 6);
  await page.getByRole("link", { name: "prod" }).last().click();
  await expect.poll(() => page.getByLabel("Token").inputValue()).toBe("pay/prod");
  await expect.poll(rows).toHaveLength(5);
  await page.goto(`${origin}/#/audit?name=staging`);
  await expect.poll(() => page.getByLabel("Token").inputValue()).toBe("staging");
  expect(sent()).not.toContain(token.name);

  await page.goto(`${origin}/#/`);
  await paste("Name or discovery URL", "pay/prod");
  await page.keyboard.press("Enter");
  await page.waitForURL(pageOf(service, token));
  await page.goto(`${origin}/#/tokens/prod`);
  await page.waitForURL(/#\/tokens\?search=prod$/);
  await expect.poll(rows).toHaveLength(2);
  await page.goto(`${origin}/#/tokens/pay/prod`);
  await page.waitForURL(pageOf(service, token));
  await page.goto(`${origin}/#/tokens/pay/other`);
  await sees("No such token");
});

test("a chosen token that looks like a random one has a history too", async () => {
  const service = await startService();
  const name = "ab12".repeat(8);
  const sizeUrl = `${service.origin}/v2/keys/_etcd/registry/${name}/_config/size?value=3`;
  await call(sizeUrl, { method: "PUT" });
  const { page, rows, enterKey } = await open(service.origin, `#/tokens/${name}`);
  await page.getByRole("link", { name: "Who did what" }).click();
  await enterKey();
  await expect.poll(rows).toEqual([expect.stringContaining("created")]);
});

test("a pasted file opens the token in force, asks where there are two, and sends nothing else", async () => {
  const service = await startService();
  const [token, old] = [await service.newToken(), await service.newToken()];
  const [secret, unrelated] = [newSecret(), "f".repeat(32)];
  const { page, sees, press, paste, sent, inspect, enterKey, rows, errors } = await open(
    service.origin,
    "",
  );
  for (const file of [
    `\uFEFFETCD_DISCOVERY_TOKEN=\r\nMUSTER_SECRET=${secret}\r\nETCD_DISCOVERY="${token.url}"\r\n`,
    `vault:\n  token: ${unrelated}\n# for prod\ndiscovery: ${token.url}\n`,
    `[Service]\nEnvironment=MUSTER_URL=${old.url}\nEnvironment=MUSTER_URL=${token.url}\n`,
  ]) {
    await paste("Discovery URL", file);
    await page.keyboard.press("Enter");
    await page.waitForURL(pageOf(service, token));
    await page.goBack();
  }
  for (const [text, answer] of [
    [`name: a\ntoken: ${unrelated}`, "No discovery setting"],
    [token.key, "looks like a key"],
    [`ETCD_DISCOVERY=${old.url}\nETCD_DISCOVERY_TOKEN=${token.name}`, "more than one token"],
  ]) {
    await paste("Discovery URL", text);
    await page.keyboard.press("Enter");
    await sees(answer);
  }
  await inspect("two tokens");
  await press(token.name);
  await page.waitForURL(pageOf(service, token));

  await page.getByRole("link", { name: "All tokens" }).click();
  await enterKey();
  await paste("Find a token", adminKey);
  await sees("looks like a key");
  await paste("Find a token", `ETCD_DISCOVERY=${old.url}\nMUSTER_URL=${token.url}`);
  await press(token.name);
  await expect.poll(rows).toEqual([expect.stringContaining(token.name)]);
  for (const hidden of [secret, unrelated, token.key, old.name, adminKey])
    expect(sent()).not.toContain(hidden.slice(0, 8));
  expect(errors).toEqual([]);
});
