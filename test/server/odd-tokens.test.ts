import { expect, test } from "vitest";
import { adminKey, apiAs, call } from "../support/client.ts";
import { largestCluster, listOf } from "../support/heavy-tokens.ts";
import { oddCluster, oddRecords } from "../support/odd-tokens.ts";
import { output } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { startService } from "../support/service.ts";

// Work that grows with the square would cost 64 times as much.
const [few, many] = [32, 255];

test
  .skipIf(process.env.TEST_DATABASE === "postgres")
  .each([
    ["zones left"],
    ["zones left sharedNames"],
    ["sharedUrls noIds"],
    ["sharedIds leaders"],
    ["sharedNames silent learners"],
    ["empty silent"],
  ])("the work for a request grows no faster than its token: %s", async (odd) => {
  const service = await startService();
  async function costsAt(count) {
    const token = await service.newToken(count);
    const cluster = oddCluster(count, odd.split(" "));
    await service.plant(token, () => oddRecords(cluster, service.registry.moment().now));
    const { readUrl } = await token.show();
    const requests = {
      show: [token.api],
      diagnosis: [`${token.api}/diagnosis`],
      health: [`${readUrl}/health`],
      heartbeat: [`${token.api}/heartbeat`, { method: "POST", json: cluster.beats[0] }],
    };
    const costs = {};
    // The least of several, as the compiler and the collector add to some.
    for (const [name, request] of Object.entries(requests))
      for (const _ of [1, 2, 3, 4, 5]) {
        const before = process.cpuUsage();
        expect((await call(...request)).status, name).toBe(200);
        const { user, system } = process.cpuUsage(before);
        costs[name] = Math.min(costs[name] ?? Infinity, user + system);
      }
    return costs;
  }
  const [large, small] = [await costsAt(many), await costsAt(few)];
  for (const name in large)
    expect(large[name] / small[name], name).toBeLessThan((2.5 * many) / few);
});

test.skipIf(process.env.TEST_DATABASE === "postgres")(
  "no text makes a pattern backtrack",
  async () => {
    const service = await startService();
    async function costOf(filler) {
      const token = await service.newToken(20);
      const text = filler.repeat(1900 / filler.length);
      const before = process.cpuUsage();
      for (const place of Array(12).keys()) {
        const value = `${place}${text}x=unix://${text}${place}`;
        for (const each of [value, `n=http://${text}`])
          await call(`${token.url}/k${place}`, { method: "PUT", form: { value: each } });
      }
      expect((await token.diagnosis()).findings).not.toEqual([]);
      const { user, system } = process.cpuUsage(before);
      return user + system;
    }
    const plain = await costOf("x");
    for (const filler of ["/", "@", "@[", ":1", " ", "%25", "a-"])
      expect(await costOf(filler), filler).toBeLessThan(3 * plain);
  },
);

testWith("promtool")(
  "heavy tokens end a page early, and the monitoring routes still have each once",
  async () => {
    const service = await startService();
    const admin = apiAs(service.origin, adminKey);
    const { token: heavy, cluster } = largestCluster({ id: "t" }, "seed");
    // Its hosts are too long to be real, and would be masked.
    const agents = cluster.agents.map((agent) => ({ ...agent, metricsUrl: "http://m:2381" }));
    const names = [];
    for (const name of listOf(4, (place) => `heavy${place}`)) {
      const token = await admin.make({ size: 255, name });
      await service.plant(token, () => ({
        token: heavy,
        cluster: { ...cluster, agents, hadAgents: true },
      }));
      names.push(token.name);
    }
    await service.review();
    const pages = [await admin.get("/tokens?limit=200")];
    while (pages.at(-1).next)
      pages.push(await admin.get(`/tokens?limit=200&cursor=${pages.at(-1).next}`));
    expect(pages[0].tokens.length).toBeLessThan(4);
    expect(pages.flatMap(({ tokens }) => tokens.map(({ token }) => token)).sort()).toEqual(
      names.sort(),
    );
    const { text } = await call(`${service.origin}/metrics/clusters`, { key: adminKey });
    expect(text.match(/^muster_cluster_voters\{.* 255$/gm)).toHaveLength(4);
    expect(text.match(/^# TYPE muster_cluster_voters /gm)).toHaveLength(1);
    await output(pathOf("promtool"), ["check", "metrics"], { input: text });
    expect(await admin.get("/prometheus")).toHaveLength(4 * 255);
  },
);
