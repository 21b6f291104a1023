import { join } from "node:path";
import { expect } from "vitest";
import { rosterIs, startAgent } from "../support/agents.ts";
import { adminKey, call } from "../support/client.ts";
import { etcdNodes, expectFormed } from "../support/etcd.ts";
import { status, watchHealth } from "../support/health.ts";
import { muster, root, serve } from "../support/muster.ts";
import { output } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { rulesFile, startPrometheus } from "../support/prometheus.ts";

testWith("etcd-3.6", "prometheus")(
  "Prometheus finds the members, alerts on a death and follows the replacement",
  async () => {
    const service = await serve();
    const token = await service.newToken(3);
    const nodes = await etcdNodes("3.6", 4);
    for (const node of nodes.slice(0, 3)) startAgent(node, token.url);
    const { readUrl } = await token.show();
    const ask = await startPrometheus(service, readUrl);
    const watch = watchHealth(service, token);
    const scraped = async () => [
      await ask('etcd_server_has_leader{job="etcd"}', "member"),
      await ask('up{job="one"} == 1', "member"),
    ];
    const firing = () => ask('ALERTS{alertstate="firing",alertname=~"Etcd.*"}', "alertname");
    await watch.clears();
    await expect.poll(scraped).toEqual(Array(2).fill(["n1", "n2", "n3"]));

    await nodes[2].kill();
    expect((await watch.appears("member-dead")).member).toBe("n3");
    expect((await call(readUrl)).text).toBe(`${nodes[0].clientUrl},${nodes[1].clientUrl}`);
    expect((await muster(["token", "list", service.origin, "--key", adminKey])).stdout).toMatch(
      /2 of 3 .* degraded: member-dead/,
    );
    expect((await muster(["status", token.url])).stdout).toMatch(
      new RegExp(
        `degraded: 2 of 3 voters up.*leader +up +3\\.6\\.\\d+ +\\d[\\d.]+ +[\\d.]+ KiB +\\ds ago.*\\$ muster run ${token.url} `,
        "s",
      ),
    );
    await expect.poll(firing).toEqual(["EtcdClusterDegraded"]);

    startAgent(nodes[3], token.url);
    await rosterIs(token, [nodes[0], nodes[1], nodes[3]]);
    await watch.clears();
    await expect.poll(scraped).toEqual(Array(2).fill(["n1", "n2", "n4"]));
    await expect.poll(firing).toEqual([]);
    expect((await muster(["endpoints", readUrl])).stdout).toContain(nodes[3].clientUrl);
  },
);

testWith("promtool")("promtool accepts the rules, and each rule fires when it should", async () => {
  const promtool = (args, options?) => output(pathOf("promtool"), args, options);
  expect(await promtool(["check", "rules", rulesFile])).toContain("SUCCESS");
  expect(await promtool(["test", "rules", join(root, "test/fixtures/alert-cases.yml")])).toContain(
    "SUCCESS",
  );
});

testWith("etcd-3.4")(
  "a cluster without agents is unknown to the service, and `muster status` asks its members",
  async () => {
    const service = await serve();
    const token = await service.newToken(3);
    const nodes = await etcdNodes("3.4", 3);
    expect(await status(token.url)).toMatchObject({
      code: 1,
      status: "unknown",
      doubt: expect.stringContaining("unused"),
    });
    for (const node of nodes) node.start("--discovery", token.url);
    expect(await status(token.url, "--wait", "60s")).toMatchObject({
      code: 0,
      status: "healthy",
      source: "probes",
      votersUp: 3,
    });
    await expectFormed(token, nodes);
    expect((await token.show()).health.status).toBe("unknown");

    await nodes[2].kill();
    await nodes[0].ctlEventually("put", "a", "1");
    expect(await status(token.url)).toMatchObject({
      code: 1,
      status: "degraded",
      problems: [{ code: "member-silent", member: "n3" }],
    });
    expect((await muster(["endpoints", token.url])).stdout).toBe(
      `${nodes[0].clientUrl},${nodes[1].clientUrl}\n`,
    );
    await nodes[1].kill();
    expect(await status(token.url)).toMatchObject({ code: 1, status: "down", votersUp: 0 });
    expect((await muster(["endpoints", token.url])).code).toBe(1);
  },
);
