import { pipeline } from "node:stream/promises";
import { Gauge, Registry as MetricRegistry } from "prom-client";
import { viewHealth } from "../api/show-health.ts";
import { livingNodes, nodePrograms } from "../api/versions.ts";
import { healthOf } from "../cluster/health/health.ts";
import { isWorking } from "../cluster/health/members.ts";
import { healthStatuses } from "../cluster/health/status.ts";
import { logLabel } from "../discovery/paths.ts";
import type { Moment } from "../discovery/policy.ts";
import { releaseNumber, shortVersion } from "../etcd/version.ts";
import { maskForCluster } from "../fleet/read-url.ts";
import type { Records } from "../fleet/records.ts";
import { clustersWithAgents } from "../service/list.ts";
import { maskAll } from "../text/mask.ts";
import { bodyOf } from "./backlog.ts";
import { callerOf } from "./caller.ts";
import type { Exchange } from "./exchange.ts";

/** The labels that name a cluster, in metrics and in service discovery. None gives its token away. */
export function clusterLabels({ token, tags }: Records): Record<string, string> {
  return {
    cluster: tags.name ?? logLabel(token),
    cluster_id: token.founding?.clusterId ?? "",
    ...(tags.owner && { owner: tags.owner }),
  };
}

/** The series of some clusters, as text. */
function seriesOf(page: readonly Records[], moment: Moment): Promise<string> {
  const register = new MetricRegistry();
  const gauge = (name: string, help: string, ...labels: string[]): Gauge =>
    new Gauge({
      name: `muster_${name}`,
      help,
      labelNames: ["cluster", "cluster_id", "owner", ...labels],
      registers: [register],
    });
  const status = gauge(
    "cluster_health",
    "1 for the cluster's present health, and 0 for the others.",
    "health",
  );
  const problems = gauge("cluster_problems", "Its present problems.", "code");
  const voters = gauge("cluster_voters", "Its voters.");
  const votersUp = gauge("cluster_voters_up", "Its voters that serve.");
  const targetSize = gauge("cluster_target_size", "The voters that it is meant to have.");
  const snapshotTime = gauge(
    "cluster_snapshot_timestamp_seconds",
    "When its last snapshot was taken.",
  );
  const memberUp = gauge(
    "member_up",
    "1 if the member serves. Absent if that is not known.",
    "member",
  );
  const dbBytes = gauge("member_db_bytes", "The size of its db.", "member");
  const certificateEnd = gauge(
    "member_certificate_end_timestamp_seconds",
    "When the first of its certificates ends.",
    "member",
  );
  const nodeInfo = gauge(
    "node_info",
    "1 for each standby, and each member that is not dead.",
    ...["member", "role", "zone", "etcd_version", "agent_version"],
  );
  const oldestVersion = gauge(
    "cluster_oldest_version",
    "The oldest version on those nodes, as 3006010 for 3.6.10.",
    "program",
  );

  for (const records of page) {
    const health = healthOf(records, moment);
    const { members: nodes, versions } = viewHealth(health);
    const mask = maskForCluster(records, nodes);
    const labels = maskAll(clusterLabels(records), mask);
    for (const each of healthStatuses)
      status.set({ ...labels, health: each }, Number(each === health.status));
    for (const { code } of health.problems) problems.inc({ ...labels, code });
    voters.set(labels, health.voters);
    votersUp.set(labels, health.votersUp);
    targetSize.set(labels, records.token.targetSize ?? records.token.size);
    if (health.snapshot) snapshotTime.set(labels, health.snapshot.at / 1000);
    for (const member of health.members) {
      const own = { ...labels, member: mask(member.name || member.id) };
      const { vitals, certificate } = member.agent ?? {};
      if (member.state !== "unknown") memberUp.set(own, Number(isWorking(member)));
      if (vitals) dbBytes.set(own, vitals.dbSize);
      if (certificate) certificateEnd.set(own, certificate.endsAt / 1000);
    }
    for (const node of livingNodes(nodes)) {
      const facts = {
        member: node.name || (node.id ?? ""),
        // An election must not start a new series.
        role: node.role === "standby" ? "standby" : "member",
        zone: node.zone ?? "",
        etcd_version: shortVersion(node.version) ?? "",
        agent_version: shortVersion(node.agentVersion) ?? "",
      };
      nodeInfo.set({ ...labels, ...maskAll(facts, mask) }, 1);
    }
    for (const program of nodePrograms) {
      const [oldest] = versions?.[program] ?? [];
      if (oldest) oldestVersion.set({ ...labels, program }, releaseNumber(oldest));
    }
  }
  return register.metrics();
}

/** `/metrics/clusters`: the series of each cluster that has agents, and that the key may see. */
export async function serveClusterMetrics({ request, response, service }: Exchange): Promise<void> {
  const { registry, settings } = service;
  const { team } = await service.keyring.require(
    callerOf(request, settings),
    "reading clusters' metrics",
  );
  let pages = 0;
  const parts = clustersWithAgents(registry.store, registry.moment().now, team, async (page) => {
    const text = await seriesOf(page, registry.moment());
    // A metric is described only once.
    return pages++ === 0 ? text : text.replace(/(?<=^|\n)#.*\n?/g, "");
  });
  const body = await bodyOf(response, parts);
  response.writeHead(200, {
    "Content-Type": MetricRegistry.PROMETHEUS_CONTENT_TYPE,
    "Cache-Control": "no-store",
  });
  // A failure cuts the connection, so that no part passes for the whole. A reader may hang up.
  await pipeline(body, response).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ERR_STREAM_PREMATURE_CLOSE") throw error;
  });
}
