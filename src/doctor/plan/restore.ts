import { isAtLeast } from "../etcdctl.ts";
import { sh } from "../shell.ts";
import { placeWal } from "../steps/commands.ts";
import { contextOf, planOf } from "./context.ts";
import { hostOf } from "./launch.ts";
import {
  type Context,
  type Node,
  type NodeRequest,
  type Plan,
  type Situation,
  type SnapshotFile,
  stepOn,
  Unplannable,
} from "./model.ts";
import { emptyStep, stopAllSteps } from "./node-steps.ts";
import { chooseNodes, namesOf, nodeOf } from "./nodes.ts";
import { preflightStep } from "./preflight.ts";
import { checkNotShutOut, findCluster, knownMembers } from "./quorum.ts";
import { planRebuild, regrowSteps, requireSource } from "./rebuild.ts";
import { refoundSteps, v2Loss } from "./refound.ts";
import { serviceOf } from "./service.ts";
import { checkAdoptable, withAdoption } from "./token-steps.ts";

/** The nodes to end with, and the member whose dir was read if that is the route. */
export interface Restoration {
  nodes: readonly NodeRequest[];
  survivor?: string | undefined;
}

function checkOutOfTheWay({ hosts }: Context, path: string, nodes: readonly Node[]): void {
  const moved = nodes
    .map((node) => hostOf(hosts, node))
    .flatMap(({ dataDir, walDir }) => [`${dataDir}/member`, ...(walDir ? [walDir] : [])]);
  if (moved.some((folder) => `${path}/`.startsWith(`${folder}/`)))
    throw new Unplannable(
      `the plan would move ${path} aside before using it: copy it elsewhere, or use \`muster plan restore --survivor\``,
    );
}

function rollbackNotes({ survey }: Context): string[] {
  const cluster = findCluster(survey);
  return [
    ...(cluster
      ? [
          `Cluster ${cluster.clusterId} has quorum, and this discards its present state. For one broken member, use \`muster plan replace\`.`,
        ]
      : []),
    "Revisions go back, so restart every client that watches or caches, such as kube-apiserver.",
  ];
}

function fromSnapshot(context: Context, snapshot: SnapshotFile, nodes: Node[], old: Node[]): Plan {
  const { path, sha256, hasHash } = snapshot;
  checkOutOfTheWay(context, path, nodes);
  const steps = withAdoption(context, nodes, [
    ...nodes.flatMap((node) => [
      preflightStep(context, node, "restore"),
      stepOn(
        node,
        `Copy the snapshot to ${path} on this node.`,
        null,
        sh`sha256sum < ${path} | grep ${`^${sha256} `}`,
      ),
    ]),
    ...refoundSteps(context, snapshot, nodes, old),
  ]);
  return planOf(
    context,
    `Restore ${path} as a new cluster of ${namesOf(nodes)}, with new ids.`,
    steps,
    {
      losses: [
        "Every write since the snapshot was taken.",
        ...(hasHash
          ? []
          : [
              "Writes that were only in the WAL: this file is a copied db, which lags the log and has no hash to check.",
            ]),
        v2Loss,
      ],
      notes: rollbackNotes(context),
    },
  );
}

function fromBackup(context: Context, nodes: Node[], old: Node[]): Plan {
  const source = requireSource(context.dir);
  const [first, ...others] = nodes;
  if (!first) throw new Unplannable("there is no node to restore to: give --node");
  if (isAtLeast(context.version, 6))
    throw new Unplannable(
      `etcd ${context.version} has no v2 store to start from. Restore with 3.4 or 3.5 and then upgrade, or use \`muster plan restore --snapshot\``,
    );
  const member = `${source.path}/member`;
  checkOutOfTheWay(context, member, nodes);
  const host = hostOf(context.hosts, first);
  const { dataDir, walDir = `${dataDir}/member/wal` } = host;
  const steps = withAdoption(context, nodes, [
    ...nodes.map((node) => preflightStep(context, node)),
    stepOn(
      first,
      `Have the backup at ${source.path} on this node.`,
      null,
      sh`ls ${member}/wal/*.wal`,
    ),
    ...stopAllSteps(context, nodes, old),
    emptyStep(context, first),
    stepOn(
      first,
      "Copy the backup into the data dir. The backup itself stays as it is.",
      sh`cp -R ${member} ${dataDir}/${placeWal(dataDir, host.walDir)}${serviceOf(host).handOver}`,
      sh`diff -r ${member}/snap ${dataDir}/member/snap && diff -r ${member}/wal ${walDir}`,
    ),
    ...regrowSteps(context, source, first, others),
  ]);
  return planOf(
    context,
    `Restore the backup ${source.path} on ${first.name}, as a cluster of ${namesOf(nodes)}.`,
    steps,
    {
      losses: [
        "Every write since the backup was made.",
        ...(source.db?.hasData
          ? []
          : [
              "All v3 keys, users and leases: the backup's db holds none, as when it was made without --with-v3.",
            ]),
      ],
      notes: ["etcd serves the v2 keys only with --enable-v2.", ...rollbackNotes(context)],
    },
  );
}

/** Brings a cluster back from a snapshot file, a surviving data dir or a v2 backup. */
export function planRestore(situation: Situation, request: Restoration): Plan {
  const { survey, snapshot, token } = situation;
  const known = knownMembers(situation);
  if (request.survivor !== undefined) {
    const source = requireSource(situation.dir);
    if (findCluster(survey))
      throw new Unplannable(
        "the cluster has quorum, and forcing a new one would split it. Use `muster plan replace` for a broken member, or `muster plan change-urls`",
      );
    checkNotShutOut(survey, known);
    return planRebuild(
      contextOf(situation),
      source,
      request.survivor,
      chooseNodes(request.nodes, known),
    );
  }
  if (token) checkAdoptable(token);
  const context = contextOf(situation);
  const nodes = chooseNodes(request.nodes, known);
  const old = known.filter(({ name }) => name).map(nodeOf);
  return snapshot ? fromSnapshot(context, snapshot, nodes, old) : fromBackup(context, nodes, old);
}
