import { readdirSync } from "node:fs";
import { join } from "node:path";
import { parse } from "lossless-json";
import { expect } from "vitest";
import { inspectDataDir } from "../../../src/etcd/data-dir/inspect.ts";
import { etcdNode } from "../../support/etcd.ts";
import { until } from "../../support/processes.ts";

export const versions = ["3.2", "3.4", "3.5", "3.6", "3.7"];

export const v2Flags = (version) => (["3.4", "3.5"].includes(version) ? ["--enable-v2"] : []);
export const clusterFlag = (nodes) =>
  `--initial-cluster=${nodes.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join(",")}`;
export const namesIn = (node, folder, ending) =>
  readdirSync(join(node.dataDir, "member", folder)).filter((name) => name.endsWith(ending));

const get = (url) => fetch(url, { signal: AbortSignal.timeout(2000) });

/** Waits until a node is healthy and its cluster has agreed on the version. */
export function ready(node) {
  return until(async () => {
    if (node.process.hasExited) throw new Error(`${node.name} exited`);
    try {
      const { health } = await (await get(`${node.clientUrl}/health`)).json();
      const { etcdcluster } = await (await get(`${node.clientUrl}/version`)).json();
      return health === "true" && etcdcluster === `${node.version}.0`;
    } catch {
      return false;
    }
  }, `${node.name} to be ready`);
}

/** Starts a node that is a cluster by itself, with a quick election. */
export async function startAlone(node, ...flags) {
  node.start(clusterFlag([node]), "--heartbeat-interval=10", "--election-timeout=100", ...flags);
  await ready(node);
  return node;
}

export const soloNode = async (version, ...flags) =>
  startAlone(await etcdNode(version, "n1"), ...flags);

/** A call to the v3 gateway, which is much quicker than starting etcdctl. */
export async function callV3(node, path, body) {
  const prefix = node.version === "3.2" ? "v3alpha" : "v3";
  const response = await fetch(`${node.clientUrl}/${prefix}/${path}`, {
    method: "POST",
    body: JSON.stringify(body),
  });
  return { isOk: response.ok, text: await response.text() };
}

export async function put(node, key, value = "value") {
  const { isOk, text } = await callV3(node, "kv/put", { key: btoa(key), value: btoa(value) });
  if (!isOk) throw new Error(text);
}

export async function putV2(node, key, value = "value") {
  const url = `${node.clientUrl}/v2/keys/${key}`;
  const response = await fetch(url, { method: "PUT", body: new URLSearchParams({ value }) });
  if (!response.ok) throw new Error(await response.text());
}

/** Fills the log with entries that store nothing. */
export async function listAlarms(node, times) {
  for (let count = 0; count < times; count++) await callV3(node, "maintenance/alarm", {});
}

/** What a running node says on its peer port. */
export async function liveView(node) {
  const response = await get(`${node.peerUrl}/members`);
  const members = parse(await response.text()).map((member) => ({
    id: BigInt(member.id.toString()).toString(16),
    name: member.name ?? "",
    peerUrls: member.peerURLs,
    clientUrls: member.clientURLs ?? [],
    isLearner: member.isLearner ?? false,
  }));
  const memberId = members.find(({ peerUrls }) => peerUrls.includes(node.peerUrl))?.id;
  return { clusterId: response.headers.get("x-etcd-cluster-id"), memberId, members };
}

/** Stops a node, and checks that its dir says what the node last said. */
export async function stopAndInspect(node, walDir?) {
  const view = await liveView(node);
  await node.stop();
  return expectView(await inspectDataDir(node.dataDir, walDir), view);
}

export function expectView(report, { clusterId, memberId, members }) {
  expect(report.faults).toEqual([]);
  expect(report.wal).toMatchObject({ clusterId, memberId });
  expect(report.membership.members).toEqual(members);
  return report;
}

/** Of the entries that both reports sampled, how many are alike and how many are not. */
export function compareLogs(one, other) {
  const counts = { same: 0, different: 0 };
  for (const { term, index, hash } of one.wal.fingerprints) {
    const twin = other.wal.fingerprints.find((it) => it.term === term && it.index === index);
    if (twin) counts[twin.hash === hash ? "same" : "different"]++;
  }
  return counts;
}
