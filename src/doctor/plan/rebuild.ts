import type { DataDirReport } from "../../etcd/data-dir/report.ts";
import { listenUrl } from "../../etcd/flags.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { etcdctl } from "../etcdctl.ts";
import { sh } from "../shell.ts";
import { archive, forceNewCluster, isUnlocked } from "../steps/commands.ts";
import { verifyStep } from "./checks.ts";
import { planOf } from "./context.ts";
import { execEtcd, existingFlags, flagName, hasFlag, hostOf, identityFlags } from "./launch.ts";
import { joinSteps } from "./member-steps.ts";
import { type Context, type Node, type Plan, type PlanStep, stepOn, Unplannable } from "./model.ts";
import { emptyStep, startStep, stopAllSteps } from "./node-steps.ts";
import { namesOf, nodeOf, splitUrl } from "./nodes.ts";
import { preflightStep } from "./preflight.ts";
import { serviceOf } from "./service.ts";
import { checkAdoptable, withAdoption } from "./token-steps.ts";

/** A dir that etcd can be forced to start from. */
export type Source = DataDirReport & { wal: NonNullable<DataDirReport["wal"]> };

/** Refuses a dir on which a forced start would panic, or start empty. */
export function requireSource(dir: DataDirReport | null): Source {
  const instead = "Use another member's dir, or `muster plan restore --snapshot`";
  if (!dir?.exists)
    throw new Unplannable(
      `${dir?.path ?? "the dir"} does not exist: make the plan on the machine that has it`,
    );
  if (dir.faults[0]) throw new Unplannable(`${dir.faults[0].message}. ${instead}`);
  const { wal } = dir;
  if (!wal)
    throw new Unplannable(
      `there is no WAL in ${dir.walDir}. If it is elsewhere, give --wal-dir. ${instead}`,
    );
  if (dir.snapshot && !dir.db)
    throw new Unplannable(`${dir.path} has a snapshot and no db, on which etcd panics. ${instead}`);
  if (dir.membership?.members.find(({ id }) => id === wal.memberId)?.isLearner)
    throw new Unplannable(`${dir.path} is a learner's, on which a forced start panics. ${instead}`);
  return { ...dir, wal };
}

/** The forced start runs by hand, so the flag can never stay behind in a unit. */
function forceStep(context: Context, source: Source, node: Node): PlanStep {
  const host = hostOf(context.hosts, node);
  const [peer, client] = [splitUrl(node.peerUrls[0] ?? ""), splitUrl(node.clientUrls[0] ?? "")];
  // Its own two ports are sure to be free. Swapped, they keep clients out until it is ready.
  const isTls = client.scheme === "https" && hasFlag(host, "cert-file");
  const url = isTls ? `https://${client.host}:${peer.port}` : `http://127.0.0.1:${peer.port}`;
  const etcd = execEtcd(host, [
    ...identityFlags(host, node),
    `--listen-client-urls=${listenUrl(url)}`,
    `--advertise-client-urls=${url}`,
    `--listen-peer-urls=http://127.0.0.1:${client.port}`,
    ...host.flags.filter((flag) => !/^(listen-|snapshot-count$)/.test(flagName(flag))),
  ]);
  const flags = context.etcdctlFlags.filter((flag) => isTls || flag.startsWith("--user"));
  const update = sh`${etcdctl([url], flags, context.version)} member update ${source.wal.memberId} --peer-urls=${node.peerUrls.join(",")}`;
  const mark = `${host.dataDir}/muster-forced-${context.nonce}`;
  const once = sh`run() { unset ETCD_SNAPSHOT_COUNT; ${etcd} "$@"; }; run`;
  return stepOn(
    node,
    "Run etcd once with --force-new-cluster, to make it a cluster of one at its right address. It takes a snapshot, so that the others get its db and cannot diverge from it.",
    sh`test ! -e ${mark} && ${isUnlocked(host.dataDir)} && ${forceNewCluster(once, update, source)} && touch ${mark}${serviceOf(host).handOver}`,
    sh`test -e ${mark} && ls ${host.dataDir}/member/snap/*.snap && ${isUnlocked(host.dataDir)}`,
  );
}

/** With all nodes stopped and the source in the first one's data dir, builds the cluster from it. */
export function regrowSteps(
  context: Context,
  source: Source,
  first: Node,
  others: readonly Node[],
): PlanStep[] {
  return [
    forceStep(context, source, first),
    startStep(context, first, existingFlags([first]), "Start etcd as usual."),
    verifyStep(context, [first]),
    ...others.flatMap((node, index) => [
      emptyStep(context, node),
      ...joinSteps(context, node, [first, ...others.slice(0, index)]),
    ]),
    ...(others.length > 0 ? [verifyStep(context, [first, ...others])] : []),
  ];
}

/** The member whose dir this is, which must be the one that the operator named. */
function survivorOf(source: Source, name: string): ClusterMember {
  const self = source.membership?.members.find(({ id }) => id === source.wal.memberId);
  if (!self)
    throw new Unplannable(
      `${source.path} does not list itself as a member. If \`etcdctl backup\` made it, use \`muster plan restore --backup-dir\``,
    );
  if (self.name !== name)
    throw new Unplannable(`${source.path} is the dir of ${namesOf([self])}, not of ${name}`);
  return self;
}

/** Rebuilds a cluster that has lost quorum around one member's data dir. */
export function planRebuild(
  context: Context,
  source: Source,
  name: string,
  nodes: readonly Node[],
): Plan {
  const self = survivorOf(source, name);
  const { clusterId, lastTerm, lastIndex, commit } = source.wal;
  if (context.token) checkAdoptable(context.token);
  const first = nodes.find((node) => node.name === name);
  if (!first)
    throw new Unplannable(`the survivor ${name} must be among the nodes: add it with --node`);
  const others = nodes.filter((node) => node !== first);
  const old = (source.membership?.members ?? []).filter((member) => member.name).map(nodeOf);
  const { dataDir, walDir } = hostOf(context.hosts, first);
  const file = sh`"$HOME"/${`etcd-${self.id}-${context.nonce}.tar.gz`}`;
  const steps = withAdoption(context, nodes, [
    preflightStep(context, first, "data"),
    ...others.map((node) => preflightStep(context, node)),
    ...stopAllSteps(context, nodes, old),
    stepOn(
      first,
      "Back up the data, which the next step rewrites, and copy the archive off the machine.",
      sh`[ -e ${file} ] || { ${archive(sh`${file}.part`, [dataDir, walDir ?? []])} && mv ${file}.part ${file}; }`,
      sh`list=$(tar -tzf ${file}) && echo "$list" | grep '[.]wal$'`,
    ),
    ...regrowSteps(context, source, first, others),
  ]);
  return planOf(
    context,
    `Rebuild cluster ${clusterId} from the data dir of ${name}, as ${namesOf(nodes)}. The v2 and v3 keys are kept.`,
    steps,
    {
      losses: [
        `Writes that never reached ${name}. Its log ends at term ${lastTerm}, index ${lastIndex}; the best survivor is the voter with the highest term, and then index.`,
        ...(lastIndex > commit
          ? [
              `Possibly the entries after index ${commit}, which it does not know to be committed, even if a client saw them acknowledged.`,
            ]
          : []),
      ],
      notes: [
        "If a majority of the old members can run at their old addresses, even briefly, do that instead: only that keeps every acknowledged write.",
        "The cluster id stays. Old members that start on their old data can form a second cluster under it.",
      ],
    },
  );
}
