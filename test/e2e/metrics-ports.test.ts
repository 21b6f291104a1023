import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { EtcdClient } from "../../src/etcd/live/client.ts";
import { askBytesReceived } from "../../src/etcd/live/traffic.ts";
import { issueCredentials, withCredentials } from "../../src/secret/access.ts";
import { newSecret } from "../../src/secret/secret.ts";
import { rosterIs, startAgent } from "../support/agents.ts";
import { adminKey, call } from "../support/client.ts";
import { etcdNodes } from "../support/etcd.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { root, serve } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";
import { runPrometheus } from "../support/prometheus.ts";
import { freePort } from "../support/scratch.ts";
import { startService } from "../support/service.ts";

testWith("etcd-3.6", "prometheus")(
  "Prometheus needs no certificate at a port that is opened for it",
  async () => {
    const token = await (await serve()).newToken(3);
    const nodes = await etcdNodes("3.6", 3, { scheme: "https" });
    const [metrics, http] = [await freePort(), await freePort()].map((port) => `127.0.0.1:${port}`);
    const env = { MUSTER_SECRET: newSecret() };
    const [n1, n2, n3] = nodes;
    startAgent(
      Object.assign(n1, { env }),
      token.url,
      ["--zone", "eu-1a"],
      [`--listen-metrics-urls=http://${metrics}`],
    );
    n2.env = { ...env, ETCD_LISTEN_CLIENT_HTTP_URLS: `http://${http}` };
    startAgent(n2, token.url);
    startAgent(Object.assign(n3, { env }), token.url);
    await rosterIs(token, nodes);

    const { readUrl } = await token.show();
    const ask = await runPrometheus(`
global: { scrape_interval: 500ms }
scrape_configs:
  - job_name: etcd
    http_sd_configs: [{ url: "${readUrl}/prometheus", refresh_interval: 500ms }]`);
    await expect
      .poll(() => ask("etcd_server_has_leader", "instance"))
      .toEqual([metrics, http].sort());
    await expect.poll(() => ask("up == 0", "instance")).toEqual([new URL(n3.clientUrl).host]);
    expect(await ask(`up{instance="${metrics}"}`, "zone")).toEqual(["eu-1a"]);
    // A metrics port gives no keys.
    const request = { method: "POST", json: { key: "AA==" } };
    expect((await call(`http://${metrics}/v3/kv/range`, request)).status).toBe(404);

    // Agents judge a silent member by the leader's metrics, which n2's client port does not serve.
    const access = withCredentials(
      { timeout: 5000 },
      await issueCredentials([env.MUSTER_SECRET], "test"),
    );
    const { agents } = await token.show();
    const { memberId, metricsUrl } = agents.find(({ name }) => name === "n2");
    for (const { clientUrl } of [n1, n3])
      await EtcdClient.use(clientUrl, access, (client) => client.moveLeader(memberId)).catch(
        () => {},
      );
    const cluster = { leaderId: memberId, nodes: [{ memberId, url: n2.clientUrl }] };
    await expect
      .poll(async () => [...((await askBytesReceived(cluster, access, metricsUrl))?.keys() ?? [])])
      .toContain(agents.find(({ name }) => name === "n1").memberId);
    expect(await askBytesReceived(cluster, access)).toBeNull();
  },
);

testWith("prometheus")("the manual's query finds the clusters that are behind", async () => {
  const service = await startService();
  const clusterWith = async (version, agentVersion) => {
    const { beat, clusterId } = await madeUpCluster(await service.newToken(3));
    for (const name of ["a", "b"])
      await beat(name, { agentVersion: "0.10.0", vitals: { version: "3.6.10" } });
    await beat("c", { agentVersion, vitals: { version }, zone: "z" });
    return clusterId;
  };
  await clusterWith("3.6.10", "0.10.0");
  const odd = '3.6.10+"\n\\';
  const ofOddEtcd = await clusterWith(odd, "0.10.0");
  const ofOldEtcd = await clusterWith("3.6.9", "0.10.0");
  const ofOldAgents = [
    await clusterWith("3.6.10", "0.9.0"),
    await clusterWith("3.6.10", undefined),
  ];
  const ask = await runPrometheus(`
global: { scrape_interval: 500ms }
scrape_configs:
  - job_name: muster-clusters
    metrics_path: /metrics/clusters
    authorization: { credentials: "${adminKey}" }
    static_configs: [{ targets: ["${new URL(service.origin).host}"] }]`);
  const manual = readFileSync(join(root, "docs/monitoring.md"), "utf8");
  const [, behind] = /```promql\n(.*)/.exec(manual);
  await expect.poll(() => ask(behind, "cluster_id")).toEqual([ofOldEtcd, ...ofOldAgents].sort());
  expect(await ask(/`(muster_cluster_oldest\S+ < \d+)`/.exec(manual)[1], "cluster_id")).toEqual([
    ofOldEtcd,
  ]);
  expect(await ask(`muster_node_info{cluster_id="${ofOddEtcd}",zone="z"}`, "etcd_version")).toEqual(
    [odd],
  );
});
