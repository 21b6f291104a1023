import {
  corruptMembers,
  explainQuorum,
  type Quorum,
  seatsOf,
  whyNotRebuildFrom,
  workingVoters,
} from "../../etcd/cluster.ts";
import type { DataDirReport } from "../../etcd/data-dir/report.ts";
import type { LiveCluster } from "../../etcd/live/clusters.ts";
import type { EtcdNode } from "../../etcd/member.ts";
import type { Peer } from "../../etcd/peer.ts";
import { quote } from "../../text/shell.ts";
import {
  type Operation,
  type RebuildOperation,
  type SnapshotFile,
  type SourceDir,
  Unplannable,
} from "../operation.ts";
import { clearAlarms } from "./alarms.ts";
import { joinNode, seatOf, startOnData, without } from "./members.ts";

function checkWhole(nodes: readonly EtcdNode[]): Operation {
  return { kind: "checkWhole", members: nodes, via: nodes };
}

/** Stops every old and new node. A node that kept running could crash the new ones, or serve old data. */
export function stopAll(nodes: readonly EtcdNode[], old: readonly EtcdNode[]): Operation[] {
  const dropped = old.filter(({ name }) => name && !nodes.some((node) => node.name === name));
  const formerUrlsOf = (node: EtcdNode): string[] | undefined =>
    old.find(({ name }) => name === node.name)?.peerUrls;
  return [
    ...dropped.map((node): Operation => ({ kind: "stop", node, forGood: true })),
    ...nodes.map((node): Operation => ({ kind: "stop", node, formerUrls: formerUrlsOf(node) })),
  ];
}

/** With all nodes stopped, restores one snapshot on each and starts them. A fresh seed makes etcd reject stale dirs. `bump` is for a snapshot that may lack writes. */
export function restoreOnAll(
  file: SnapshotFile,
  seed: string,
  nodes: readonly EtcdNode[],
  { peers = nodes, bump }: { peers?: readonly Peer[]; bump?: number } = {},
): Operation[] {
  return [
    ...nodes.flatMap((node): Operation[] => [
      { kind: "moveAside", node },
      { kind: "restoreSnapshot", node, file, seed, peers, bump },
    ]),
    ...nodes.map((node) => startOnData(node, peers)),
    checkWhole(nodes),
    ...clearAlarms(file.alarms, nodes),
  ];
}

/** What to do about a dir's unfinished rebuild. */
export function howToFinishRebuild({ path, unfinishedRebuild }: DataDirReport): string {
  return `Run \`muster rebuild --data-dir ${quote(path)} ${unfinishedRebuild?.flags}\` again, with etcd stopped. Only if the old cluster runs again with all its keys, delete ${path}/muster-recovery-${unfinishedRebuild?.id} instead`;
}

/** The dir, if a new cluster can be made from it. */
export function requireSourceDir(dir: DataDirReport | null): SourceDir {
  if (!dir?.exists)
    throw new Unplannable(
      `${dir?.path ?? "the dir"} does not exist: run this on the machine that has it`,
    );
  if (dir.unfinishedRebuild)
    throw new Unplannable(`a rebuild was cut short. ${howToFinishRebuild(dir)}`);
  const fault = whyNotRebuildFrom(dir);
  if (dir.wal?.lastIndex === 0 && fault === undefined)
    throw new Unplannable(`${dir.path} has received no data. Use another member's dir`);
  if (fault === undefined && dir.wal) return { ...dir, wal: dir.wal };
  throw new Unplannable(
    `${fault}. Use another member's dir, or \`muster plan restore --snapshot\``,
  );
}

/** With all nodes stopped, rebuilds one as a cluster of one, and has the others join it empty. */
export function rebuildAndJoin(
  rebuilding: RebuildOperation,
  others: readonly EtcdNode[],
): Operation[] {
  const { node: first, source } = rebuilding;
  const seats = [first, ...others].map((node) => seatOf(node));
  return [
    rebuilding,
    startOnData(first, []),
    checkWhole([first]),
    ...clearAlarms(source.db?.alarms ?? [], [first]),
    ...others.flatMap((node, index): Operation[] => [
      { kind: "moveAside", node },
      ...joinNode(seats.slice(0, index + 1), node),
    ]),
    ...(others.length > 0 ? [checkWhole([first, ...others])] : []),
  ];
}

/**
 * Rebuilds a cluster around one member's data dir, which can lose writes. So quorum must be proven
 * lost, unless a person has declared that and nothing speaks against it.
 */
export function rebuild(
  quorum: Quorum,
  source: SourceDir,
  first: EtcdNode,
  others: readonly EtcdNode[],
  isDeclaredLost = false,
): Operation[] {
  if (quorum.state === "held")
    throw new Unplannable(
      "the cluster has quorum, and a rebuild would split it. Use `muster plan replace` for a broken member, or `muster plan change-urls`",
    );
  if (quorum.state === "unknown" && (quorum.isShutOut || !isDeclaredLost))
    throw new Unplannable(explainQuorum(quorum));
  return [
    ...stopAll([first, ...others], source.membership?.members ?? []),
    { kind: "backUp", node: first },
    ...rebuildAndJoin({ kind: "rebuild", node: first, source }, others),
  ];
}

/** Saves a snapshot of a live cluster, from its most current voter that is not corrupt. */
export function snapshotOf(
  cluster: LiveCluster,
  path: string,
): { save: Extract<Operation, { kind: "saveSnapshot" }>; file: SnapshotFile } {
  const sound = corruptMembers(cluster).reduce(without, seatsOf(cluster));
  const [from] = workingVoters(sound);
  if (!from)
    throw new Unplannable("no sound voter answers, so there is none to save a snapshot from");
  const alarms = cluster.alarms.map(({ kind }) => kind);
  return {
    save: { kind: "saveSnapshot", from, path },
    file: { path, hasHash: true, sha256: null, alarms },
  };
}
