import { join } from "node:path";
import { expect } from "vitest";
import { rosterIs, startAgent } from "../support/agents.ts";
import { openPage } from "../support/browser.ts";
import { call } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { etcdNodes } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.4");
const succeeds = async (...args) => expect(await muster(args)).toMatchObject({ code: 0 });

async function underAgent() {
  const service = await serve();
  const token = await service.newToken(1);
  const nodes = await etcdNodes("3.4", 1);
  startAgent(nodes[0], token.url);
  await rosterIs(token, nodes);
  return { service, token };
}

test("a service restored from before a cluster formed learns of it, with no founder left", async () => {
  const service = await serve();
  const token = await service.newToken(1);
  const backup = join(scratchDir(), "backup.db");
  await succeeds("backup", backup, "--db", service.db);
  const [founder, heir] = await etcdNodes("3.4", 2);
  startAgent(founder, token.url);
  await rosterIs(token, [founder]);
  await token.order("resize", { size: 2 });
  startAgent(heir, token.url);
  await rosterIs(token, [founder, heir]);
  await succeeds("leave", token.url, "--name", founder.name);
  await founder.process.exited;
  await rosterIs(token, [heir]);
  const { clusterId } = await token.show();

  await service.process.kill();
  service.db = await emptyDatabase();
  await succeeds("restore", backup, "--db", service.db);
  await service.start();
  await expect.poll(token.show).toMatchObject({ state: "complete", clusterId });
  await rosterIs(token, [heir]);
});

test("deleting a token that has live agents works, and warns", async () => {
  const { token } = await underAgent();
  const { code, stderr } = await muster(["token", "delete", token.url, "--key", token.key]);
  expect([code, (await call(token.api)).status]).toEqual([0, 404]);
  expect(stderr).toMatch(/agents/);
  expect(stderr).toMatch(/muster token adopt/);
});

testWith("etcd-3.4", "chromium")(
  "the console deletes a token that has live agents only once the risk is accepted",
  async () => {
    const { service, token } = await underAgent();
    const { page, sees, press } = await openPage(`${service.origin}/#/tokens/${token.name}`);
    await press("Delete");
    await sees("no longer grow or heal their cluster");
    await page.getByLabel("Key").fill(token.key);
    await press("Delete token");
    expect((await call(token.api)).status).toBe(200);
    await page.getByLabel("I understand the risk").check();
    await press("Delete token");
    await sees("The token is deleted");
  },
);
