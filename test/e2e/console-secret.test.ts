import { expect } from "vitest";
import { agentKeyOf, secretIdOf } from "../../src/secret/derive.ts";
import { newSecret, parseSecrets } from "../../src/secret/secret.ts";
import { openPage, pageOf } from "../support/browser.ts";
import { call } from "../support/client.ts";
import { deadAfter, madeUpCluster } from "../support/fleet.ts";
import { testWith } from "../support/programs.ts";
import { startService } from "../support/service.ts";

const test = testWith("chromium");
const placeholder = `MUSTER_SECRET="\${MUSTER_SECRET:?}"`;

test("on plain HTTP it makes one secret for a token, never another, and sends none", async () => {
  const service = await startService();
  const { page, errors, requests, sees, press, enterKey, inspect } = await openPage("about:blank");
  // Loopback counts as secure, so the service answers under another name. Nothing looks that up.
  const origin = "http://muster.test";
  await page.route("**", async (route) => {
    const url = route.request().url().replace(origin, service.origin);
    await route.fulfill({ response: await route.fetch({ url }) });
  });
  page.on("dialog", (warning) => warning.accept());
  const shown = (label) =>
    page
      .locator(".copyable", { has: page.getByRole("button", { name: `Copy ${label}` }) })
      .locator("code")
      .textContent();
  await page.goto(origin);
  expect(await page.evaluate("isSecureContext")).toBe(false);
  await press("Make a token");
  const [secret, line] = [await shown("the secret"), await shown("the snippet")];
  expect([parseSecrets(secret), line]).toEqual([[secret], expect.stringContaining(secret)]);
  await page.getByRole("radio", { name: "cloud-init" }).check();
  await inspect("created-secret");
  await page.reload();
  expect(await shown("the snippet")).toBe(line);

  await page.getByRole("link", { name: "Watch it form" }).click();
  await sees("and so is its secret");
  await sees("0 of 3");
  expect(await shown("the snippet")).toContain(placeholder);
  await press("Rotate");
  await press("Rotate token");
  await sees("Lineage");
  await press("Replace the key");
  await page.getByRole("dialog").getByRole("button", { name: "Replace" }).click();
  await sees("has a new key");
  expect(await shown("the secret")).toBe(secret);
  await press("I have saved both");
  expect(await page.evaluate("JSON.stringify([sessionStorage, localStorage])")).not.toContain(
    secret,
  );
  await page.reload();
  await sees("0 of 3");
  expect(await shown("the snippet")).toContain(placeholder);
  expect(await page.content()).not.toMatch(/[0-9a-f]{64}/);

  await page.getByRole("link", { name: "All tokens" }).click();
  await enterKey();
  await page.getByLabel("Find a token").fill(`MUSTER_SECRET=${secret}`);
  await sees("No discovery setting");
  const searched = page.waitForResponse(/search=/);
  await page.getByLabel("Find a token").fill(line);
  await searched;
  await page.unrouteAll({ behavior: "ignoreErrors" });
  const sent = requests.map((each) => [each.url(), each.headers(), each.postData()]);
  expect(JSON.stringify(sent)).not.toContain(secret);
  expect([sent.filter(([url]) => !url.startsWith(origin)), errors]).toEqual([[], []]);
});

test("plain etcd has no snippet until it has certificates, or is to run open", async () => {
  const service = await startService();
  const token = await service.newToken();
  const { page, sees, copy, inspect } = await openPage(pageOf(service, token));
  const snippets = () => page.locator(".snippets .copyable").count();
  await page.getByRole("radio", { name: "etcd v2" }).check();
  await page.getByLabel("CA file").fill("/etc/etcd/ca.crt");
  await page.getByLabel("Certificate file").fill("/etc/etcd/node.crt");
  expect(await snippets()).toBe(0);
  await inspect("ports-unchosen");
  await page.getByLabel("Private key file").fill(" /etc/etcd/node.key ");
  const closed = await copy("the snippet");
  expect(closed).toContain('ETCD_PEER_KEY_FILE="/etc/etcd/node.key"');
  await token.fill("a");
  await sees("1 of 3");
  expect(await copy("the snippet")).toBe(closed);
  await inspect("ports-closed");
  await page.getByLabel("Run open").check();
  expect(await copy("the snippet")).toContain("ETCD_LISTEN_PEER_URLS=http://");
});

test("an open cluster has a notice, and once it has a secret a new node is asked for that", async () => {
  const service = await startService();
  const token = await service.newToken();
  const cluster = await madeUpCluster(token);
  const { page, sees, copy, inspect } = await openPage(pageOf(service, token));
  expect(await copy("the command for unprotected")).toBe(`muster secure ${token.url} --key "$KEY"`);
  expect(await page.locator(".attention").count()).toBe(0);
  expect(await copy("the snippet")).toBe(
    `curl -fsS ${service.origin}/install.sh | sh -s -- ${token.url}`,
  );
  await inspect("unprotected");

  const secret = newSecret();
  await cluster.beat("a", { agentKeys: [agentKeyOf(secret)] });
  await sees("Its nodes have a secret");
  expect(await copy("the snippet")).toContain(placeholder);
  await service.pass(deadAfter);
  for (const name of ["a", "b"]) await cluster.beat(name);
  const json = { secretId: secretIdOf(secret) };
  await call(`${token.api}/secure`, { method: "POST", key: token.key, json });
  await sees("Yes: only its nodes have it");
  await sees("/etc/default/muster-node");
  expect(await copy("the snippet")).toContain(placeholder);
  expect(await copy("the command for member-dead")).toBe(`${placeholder} muster run ${token.url}`);
});
