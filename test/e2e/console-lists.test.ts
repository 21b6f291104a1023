import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { openPage, pageOf } from "../support/browser.ts";
import { adminKey, apiAs, call, peer, tokenAt } from "../support/client.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { testWith } from "../support/programs.ts";
import { minute, startService } from "../support/service.ts";

const test = testWith("chromium");

test("old rows give way to a sign of loading, and the focus stays where it is", async () => {
  const service = await startService();
  const admin = apiAs(service.origin, adminKey);
  for (let count = 0; count < 26; count++) await admin.make({ name: `old-${count}` });
  const { page, errors, enterKey } = await openPage(`${service.origin}/#/tokens`);
  const rows = page.locator("tbody tr");
  const focused = () => page.locator(":focus").textContent();
  const readAgain = () => page.evaluate('document.dispatchEvent(new Event("visibilitychange"))');
  async function loadsAfter(act, count) {
    const { promise: released, resolve: release } = withResolvers();
    await page.route("**/api/**", (route) => released.then(() => route.fallback()));
    await act();
    expect([await rows.count(), await page.getByText(/^Loading /).count()]).toEqual([0, 1]);
    release();
    await expect.poll(() => rows.count()).toBe(count);
    await page.unrouteAll({ behavior: "wait" });
  }
  const pressNext = () => page.getByRole("button", { name: "Next" }).press("Enter");

  await enterKey();
  await expect.poll(() => rows.count()).toBe(25);
  await loadsAfter(pressNext, 1);
  expect(await focused()).toBe("Next");
  await loadsAfter(() => page.getByRole("radio", { name: "stuck" }).check(), 0);
  await loadsAfter(() => page.getByRole("radio", { name: "all" }).check(), 25);
  await loadsAfter(() => page.getByLabel("Find a token").fill("old-2"), 7);

  const last = rows.last().locator(".name");
  await last.focus();
  const name = await focused();
  await admin.make({ name: "old-2-too" });
  await readAgain();
  await expect.poll(() => rows.count()).toBe(8);
  expect([await focused(), await last.textContent()]).toEqual([name, name]);

  await page.getByRole("link", { name: "Audit" }).click();
  await page.getByText("Who did what").waitFor();
  await expect.poll(() => rows.count()).toBe(25);
  await rows.first().locator(".name").focus();
  await admin.make({ name: "newest" });
  await readAgain();
  await rows.getByText("newest", { exact: true }).first().waitFor();
  expect(await focused()).toBe("old-2-too");
  await loadsAfter(pressNext, 3);
  await loadsAfter(() => page.getByLabel("Token").fill("newest"), 1);
  expect(errors).toEqual([]);

  // A search that gets no answer does not get the last one's.
  await page.route("**/api/**", (route) => route.abort());
  await page.getByLabel("Token").fill("old-1");
  await page.getByText("cannot be reached").waitFor();
  expect(await rows.count()).toBe(0);
});

function withResolvers() {
  let resolve: () => void;
  const promise = new Promise<void>((done) => {
    resolve = done;
  });
  return { promise, resolve };
}

/** Runs in the page: the ids, addresses and ports that it shows, and those that lie on two lines or out of their card. */
function findBroken() {
  const shapes =
    /\b(?:[\da-f]{32}|[\da-f]{15,16}|\d+(?:\.\d+){3}(?::\d+)?|ip-[\d-]+|\w+\]?:23(?:79|80))\b/g;
  const [seen, broken] = [[], []];
  for (const block of document.querySelectorAll("main :is(p, pre:not(.lines), dd, td, h3)")) {
    const letters = [];
    const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
    for (let node = walker.nextNode(); node; node = walker.nextNode())
      letters.push(...node.data.split("").map((letter, at) => ({ letter, node, at })), {
        letter:
          node.parentElement.matches(".piece") && node.parentElement.nextSibling?.nextSibling
            ? ""
            : " ",
      });
    const shown = letters.filter(({ letter }) => letter);
    const edge = (block.closest(".card") ?? document.body).getBoundingClientRect().right;
    for (const { 0: word, index } of shown
      .map(({ letter }) => letter)
      .join("")
      .matchAll(shapes)) {
      const [first, last] = [shown[index], shown[index + word.length - 1]].map(({ node, at }) => {
        const range = new Range();
        range.setStart(node, at);
        range.setEnd(node, at + 1);
        return range.getBoundingClientRect();
      });
      seen.push(word);
      if (Math.abs(first.top - last.top) > 4 || last.right > edge) broken.push(word);
    }
  }
  return { seen, broken, width: document.documentElement.scrollWidth };
}

test("ids, addresses and ports stay whole, and nothing overflows, at any width", async () => {
  const service = await startService();
  const first = await apiAs(service.origin, adminKey).make({ name: "payments-eu", size: 3 });
  const hosts = [
    "192.168.100.200",
    "ip-10-100-100-200.eu-central-1.compute.internal",
    "[2001:db8:85a3:8d3:1319:8a2e:370:7348]",
  ];
  await first.fill(
    ...hosts.map((host, index) => peer(`ip-10-0-3-10${index}`, first.url, `https://${host}:2380`)),
  );
  const token = tokenAt((await first.command("rotate")).text, adminKey);
  await token.fill(peer("a", token.url, "https://192.168.100.201:2380"));
  await token.register(peer("a", token.url, "https://192.168.100.202:2380"));
  await service.pass(10 * minute);
  const cluster = await madeUpCluster(await service.newToken(), ["ip-10-0-3-100", "b", "c"]);
  for (const [index, member] of cluster.members.entries()) {
    member.peerUrls = [`https://${hosts[index]}:2380`];
    const node = { peerUrls: member.peerUrls, zone: "eu-central-1a", agentVersion: "0.2.0" };
    await cluster.beat(member.name, node);
  }

  const { page, errors, sees, enterKey, inspect } = await openPage(pageOf(service, token));
  async function expectWhole(...words) {
    for (const width of [360, 480, 720, 1000, 1200]) {
      await page.setViewportSize({ width, height: 760 });
      expect(await page.evaluate(findBroken), `at ${width}`).toEqual({
        seen: expect.arrayContaining(words),
        broken: [],
        width,
      });
    }
  }
  await page.getByText("Steps and commands").first().click();
  if (process.env.SCREENSHOTS) await inspect("whole-token");
  await expectWhole(token.name, first.name, "192.168.100.202:2380");
  await page.goto(pageOf(service, cluster.token));
  await sees("leader");
  await expectWhole(cluster.clusterId, "192.168.100.200:2380", "internal:2380", "7348]:2380");
  await inspect("whole-members");
  await page.getByRole("link", { name: "All tokens" }).click();
  await enterKey();
  await sees("payments-eu");
  await expectWhole(token.name, "ip-10-0-3-100");
  if (process.env.SCREENSHOTS) await inspect("whole-list");
  await page.getByRole("link", { name: "Audit" }).click();
  await sees("127.0.0.1");
  await expectWhole("127.0.0.1");
  expect(errors).toEqual([]);
});

test("the console's script carries Preact's licence", async () => {
  const { origin } = await startService();
  expect((await call(`${origin}/assets/main.js`)).text).toContain(
    readFileSync("node_modules/preact/LICENSE", "utf8"),
  );
});
