import { parse } from "lossless-json";
import { runArgs } from "./agents.ts";
import { expectCluster } from "./etcd.ts";
import { muster } from "./muster.ts";
import { doctor } from "./operator.ts";
import { freePort } from "./scratch.ts";

/** A value for `--initial-cluster`. */
export const peersOf = (nodes) => nodes.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join(",");

/** The flags with which the last of these nodes joins the others. */
export const joiningFlags = (nodes) => [
  "--initial-cluster-state=existing",
  `--initial-cluster=${peersOf(nodes)}`,
];

/** Boots nodes without a token, and waits for their cluster, which then holds the key `probe`. */
export function formStatic(nodes, ...flags) {
  for (const node of nodes) node.start("--initial-cluster", peersOf(nodes), ...flags);
  return expectCluster(nodes);
}

/** Adds a node as a learner, and returns its id. It does not start it. */
export async function addLearner(voter, { name, peerUrl }) {
  await voter.ctlEventually("member", "add", name, "--learner", `--peer-urls=${peerUrl}`);
  return (await voter.cluster()).members.find(({ peerUrls }) => peerUrls[0] === peerUrl).id;
}

/** The nodes of a cluster, with its leader first. */
export async function leaderFirst(nodes) {
  for (const node of nodes) {
    const [{ Status }] = parse(await node.ctl("endpoint", "status", "-w", "json"));
    if (String(Status.leader) === String(Status.header.member_id))
      return [node, ...nodes.filter((other) => other !== node)];
  }
  throw new Error("no node leads");
}

/** Gives a node another peer port. */
export async function movePeerUrl(node) {
  node.peerUrl = node.peerUrl.replace(/\d+$/, await freePort());
}

/** What a node's agent would decide. */
export async function dryRun(node, url, ...flags) {
  const { stdout, stderr } = await muster(runArgs(node, url, ["--dry-run", "--json", ...flags]));
  if (stdout === "") throw new Error(stderr);
  return JSON.parse(stdout);
}

/** The doctor's report on one node's dir. */
export async function judgeDir({ dataDir }, ...args) {
  const { nodes } = await doctor("--data-dir", dataDir, ...args);
  return nodes.find((node) => node.dataDir === dataDir);
}

/** etcd's flags for TLS with client certificates, on both ports. */
export const servingFlags = ({ ca, cert, key }) =>
  ["", "peer-"].flatMap((side) => [
    `--${side}cert-file=${cert}`,
    `--${side}key-file=${key}`,
    `--${side}trusted-ca-file=${ca}`,
    `--${side}client-cert-auth`,
  ]);

/** The flags with which etcdctl and the doctor reach such an etcd. */
export const accessFlags = ({ ca, cert, key }) => ["--cacert", ca, "--cert", cert, "--key", key];
