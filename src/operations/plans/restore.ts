import { resolve } from "node:path";
import type { TokenView } from "../../api/token-view.ts";
import { type EtcdNode, namesOf } from "../../etcd/member.ts";
import { revisionBump } from "../../etcd/snapshot-tool.ts";
import { isAtLeast } from "../../etcd/version.ts";
import { quote } from "../../text/shell.ts";
import { type Operation, type SnapshotFile, Unplannable } from "../operation.ts";
import { checkMachine } from "../recipes/members.ts";
import { rebuildAndJoin, requireSourceDir, restoreOnAll, stopAll } from "../recipes/restore.ts";
import { hostOf } from "../shell/site.ts";
import { recoverInstead, refuseWithSecret } from "./agents.ts";
import { findCluster, knownMembers, quorumOf } from "./cluster.ts";
import { chooseNodes } from "./nodes.ts";
import { type NodesRequest, type Plan, planOf, type Situation, versionOf } from "./plan.ts";
import { planRebuild } from "./rebuild.ts";
import { withAdoption } from "./token.ts";

/** The loss that every restore of a snapshot has. */
export const v2Loss = "All v2 keys: a snapshot holds only the v3 store.";

/** What follows from a restore that cannot raise the revision. */
export const rewindNote =
  "Revisions go back, so restart every client that watches or caches, such as kube-apiserver.";

const bumpNote = `The revision is raised by a billion if the restoring program has --bump-revision, so give every node the same patch of it. If it has not: ${rewindNote}`;

function checkOutOfTheWay({ hosts }: Situation, path: string, nodes: readonly EtcdNode[]): void {
  const moved = nodes
    .map((node) => hostOf(hosts, node))
    .flatMap(({ dataDir, walDir }) => [`${dataDir}/member`, ...(walDir ? [walDir] : [])]);
  if (moved.some((folder) => `${path}/`.startsWith(`${folder}/`)))
    throw new Unplannable(
      `the plan would move ${path} aside before using it: copy it elsewhere, or use \`muster plan restore --survivor\``,
    );
}

function rollbackNotes({ survey }: Situation): string[] {
  const cluster = findCluster(survey);
  if (!cluster) return [bumpNote];
  return [
    `Cluster ${cluster.clusterId} has quorum, and this discards its present state. For one broken member, use \`muster plan replace\`.`,
    bumpNote,
  ];
}

function fromSnapshot(situation: Situation, file: SnapshotFile, nodes: EtcdNode[]): Plan {
  checkOutOfTheWay(situation, file.path, nodes);
  const operations = withAdoption(situation, nodes, [
    ...nodes.flatMap((node): Operation[] => [
      checkMachine(node, ["restore"]),
      { kind: "checkSnapshot", node, file },
    ]),
    ...stopAll(nodes, knownMembers(situation)),
    ...restoreOnAll(file, `muster-${situation.nonce}`, nodes, { bump: revisionBump }),
  ]);
  const losses = ["Every write since the snapshot was taken.", v2Loss];
  if (!file.hasHash)
    losses.push(
      "Writes that were only in the WAL: this file is a copied db, which lags the log and has no hash to check.",
    );
  const summary = `Restore ${file.path} as a new cluster of ${namesOf(nodes)}, with new ids.`;
  return planOf(situation, summary, operations, { losses, notes: rollbackNotes(situation) });
}

function fromBackup(situation: Situation, nodes: EtcdNode[]): Plan {
  const source = requireSourceDir(situation.dir);
  const [first, ...others] = nodes;
  if (!first) throw new Unplannable("there is no node to restore to: give --node");
  const version = versionOf(situation);
  if (isAtLeast(version, 6))
    throw new Unplannable(
      `etcd ${version} has no v2 store to start from. Restore with 3.4 or 3.5 and then upgrade, or use \`muster plan restore --snapshot\``,
    );
  checkOutOfTheWay(situation, `${source.path}/member`, nodes);
  const operations = withAdoption(situation, nodes, [
    ...nodes.map((node) => checkMachine(node)),
    { kind: "checkBackup", node: first, source },
    ...stopAll(nodes, knownMembers(situation)),
    { kind: "moveAside", node: first },
    ...rebuildAndJoin({ kind: "rebuild", node: first, source, isBackup: true }, others),
  ]);
  const losses = ["Every write since the backup was made."];
  if (!source.db?.hasData)
    losses.push(
      "All v3 keys, users and leases: the backup's db holds none, as when it was made without --with-v3.",
    );
  const notes = ["etcd serves the v2 keys only with --enable-v2.", ...rollbackNotes(situation)];
  const summary = `Restore the backup ${source.path} on ${first.name}, as a cluster of ${namesOf(nodes)}.`;
  return planOf(situation, summary, operations, { losses, notes });
}

/** What agents do in place of the steps. */
function describeShortWay({ url }: TokenView, { snapshot }: Situation): string {
  const warning = "This token has running agents, which can get in the way of these steps.";
  const command = `muster recover ${quote(url)}`;
  return snapshot
    ? `${warning} With the key, and the file on a node, \`${command} --from ${quote(resolve(snapshot.path))} --force\` has them do it all. \`muster rewind\` puts back only the keys under a prefix.`
    : `${warning} With the key, \`${command}\` has them do it all.`;
}

/** Brings a cluster back from a snapshot file, a surviving data dir or a v2 backup. */
export function planRestore(situation: Situation, restoration: NodesRequest): Plan {
  refuseWithSecret(situation, recoverInstead);
  const plan = planFromSource(situation, restoration);
  const view = situation.token?.view;
  return view?.agents.some(({ isLive }) => isLive)
    ? { ...plan, notes: [describeShortWay(view, situation), ...plan.notes] }
    : plan;
}

function planFromSource(situation: Situation, { nodes: requests, survivor }: NodesRequest): Plan {
  // A dir that cannot be used says more than the lack of nodes that follows from it.
  if (survivor !== undefined) requireSourceDir(situation.dir);
  const nodes = chooseNodes(requests, knownMembers(situation));
  if (survivor !== undefined)
    return planRebuild(situation, survivor, nodes, quorumOf(situation), true);
  return situation.snapshot
    ? fromSnapshot(situation, situation.snapshot, nodes)
    : fromBackup(situation, nodes);
}
