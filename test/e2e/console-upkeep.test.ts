import { expect } from "vitest";
import { newSecret } from "../../src/secret/secret.ts";
import { rosterIs, startAgent } from "../support/agents.ts";
import { openPage, pageOf } from "../support/browser.ts";
import { etcdNodes } from "../support/etcd.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { muster, serve } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";
import { startService } from "../support/service.ts";

/** Waits until the fact of this name reads so. */
const factsOn = (page) => (term, text) =>
  expect
    .poll(() => page.locator(`.facts dt:text-is("${term}") + dd`).allTextContents())
    .toEqual([expect.stringMatching(text)]);

testWith("chromium", "etcd-3.7")(
  "real agents show their zones, versions and upkeep, and a move to a new secret",
  async () => {
    const service = await serve();
    const token = await service.newToken(1);
    const [member, standby] = await etcdNodes("3.7", 2);
    const [old, next] = [newSecret(), newSecret()];
    const TMPDIR = scratchDir();
    for (const node of [member, standby])
      for (const url of ["peerUrl", "clientUrl"]) node[url] = node[url].replace("http:", "https:");
    async function run(node, MUSTER_SECRET) {
      await node.process?.stop();
      const flags = ["--zone", `zone-${node.name}`, "--keep-history", "72h"];
      startAgent(Object.assign(node, { env: { MUSTER_SECRET, TMPDIR } }), token.url, flags, [
        `--quota-backend-bytes=${64 * 1024 ** 2}`,
      ]);
    }
    await run(member, old);
    await rosterIs(token, [member]);
    await run(standby, old);
    const { page, errors, sees, inspect } = await openPage(pageOf(service, token));
    const fact = factsOn(page);
    await expect
      .poll(() => page.locator("tbody tr").allTextContents())
      .toEqual([
        expect.stringMatching(/zone-n1leaderup3\.7\.\d+0\.2\.0/),
        expect.stringMatching(/zone-n2standbyup.*3\.7\.\d+0\.2\.0/),
      ]);
    await fact("Secret", /^Yes: only its nodes have it$/);
    await fact("Fullest db", /KiB of 64(\.0)? MiBOn n1$/);
    await fact("History kept", /^72h/);
    await fact("Defragmenting", /^By the agents$/);
    await fact("Last snapshot", /\d:\d\d:\d\d.*At revision \d+$/);

    await run(standby, `${next},${old}`);
    await fact("Secret", /A new one is held by 1 of 2 nodes, and not in force yet$/);
    await run(member, `${next},${old}`);
    await fact("Secret", /held by 2 of 2 nodes/);
    await sees("still lets in whoever has its old secret");
    await sees("The cluster is healthy");
    await inspect("secret-moving");
    const env = { DISC_KEY: token.key, MUSTER_SECRET: `${next},${old}` };
    expect(await muster(["secure", token.url, "--yes"], { env })).toMatchObject({ code: 0 });
    await fact("Secret", /^Yes: only its nodes have it$/);
    expect(errors).toEqual([]);
  },
);

testWith("chromium")("upkeep says who does none, what hinders it, and its last step", async () => {
  const service = await startService();
  const token = await service.newToken();
  const cluster = await madeUpCluster(token);
  const { page, sees } = await openPage(pageOf(service, token));
  const fact = factsOn(page);
  await fact("Defragmenting", /^By handNo agent does it on a, b and c$/);
  expect(await page.getByText("History kept").count()).toBe(0);

  await cluster.beat("a", { upkeep: { obstacle: "it has no etcdutl" } });
  await cluster.beat("b", { upkeep: {}, steps: ["defragmented its db"], vitals: { dbSize: 5120 } });
  await fact("Defragmenting", /^By the agentsNo agent does it on c$/);
  await fact("Fullest db", /^5(\.0)? KiB of 9.8 KiBOn b$/);
  await fact("History kept", /^All/);
  await sees("The agent of a says that it has no etcdutl");
  await sees(/^Last step, .*: b defragmented its db$/);
});

testWith("chromium")("what a member's agent says has room beside a full row", async () => {
  const service = await startService();
  const cluster = await madeUpCluster(await service.newToken());
  await cluster.beatAll();
  const detail = "etcd is running, but has no leader yet. Nothing is changed.";
  await cluster.beat("a", {
    activity: "no-quorum",
    detail,
    zone: "eu-west-1a",
    agentVersion: "0.2.0",
  });
  const { page, inspect } = await openPage(pageOf(service, cluster.token));
  const cell = page.locator('td[data-label="State"]', { hasText: "no leader yet" });
  expect((await cell.boundingBox()).width).toBeGreaterThan(160);
  await inspect("member-without-leader");
});
