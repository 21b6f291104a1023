import type { NodeReport, Step } from "../../api/diagnosis.ts";
import type { MemberHealthView } from "../../api/health-view.ts";
import { type Reason, verdictOfReason } from "../../api/verdicts.ts";
import type { DataDirReport } from "../../etcd/data-dir/report.ts";
import { sharesUrl } from "../../etcd/peer.ts";
import { hostOf } from "../../etcd/urls.ts";
import { withMusterInstalled } from "../../operations/shell/get-muster.ts";
import { advise } from "../advise/advice.ts";
import { siteOf } from "../advise/site.ts";
import type { Case } from "../evidence.ts";

// In these cases a live cluster with the node's id need not hold the node's data.
const doubtsLiveCopy: readonly Reason[] = [
  "diverged",
  "other-life",
  "life-unproven",
  "several-clusters",
  "removed-member",
  "rolled-back",
  "newer-than-cluster",
  "unlisted-member",
];

function isLastCopy(reason: Reason, { subject, evidence }: Case): boolean {
  const { dir, kind, clusterId, memberId } = subject;
  const mayHoldData =
    dir?.mayHoldData ??
    (kind === null ? clusterId !== null : !["empty", "never-booted", "proxy"].includes(kind));
  const isHeldElsewhere = evidence.survey?.clusters.some(
    (cluster) =>
      cluster.clusterId === clusterId && cluster.nodes.some((node) => node.memberId !== memberId),
  );
  return mayHoldData && (!isHeldElsewhere || doubtsLiveCopy.includes(reason));
}

function describeDisk(dir: DataDirReport): NodeReport["disk"] {
  const { walDir, mayHoldData, clusterVersion, wal, membership } = dir;
  return {
    walDir,
    mayHoldData,
    clusterVersion,
    term: wal?.term ?? null,
    commitIndex: wal?.commit ?? null,
    lastIndex: wal?.lastIndex ?? null,
    members: (membership?.members ?? []).map(({ clientUrls, ...member }) => member),
  };
}

/** A standby has no id, and its settings may leave its name and its address to the host. */
function isOwnStandby(
  node: MemberHealthView,
  { subject: { name, config }, evidence }: Case,
): boolean {
  if (node.role !== "standby") return false;
  if (name !== null) return node.name === name;
  if (!config?.agentFlags) return false;
  return config.peerUrls.length > 0
    ? sharesUrl(config, node)
    : node.peerUrls.some((url) => evidence.ownAddresses.includes(hostOf(url)));
}

/** Its zone and versions, by its etcd's own word or its agent's. A member of another cluster is not the token's namesake. */
function findNodeFacts(context: Case): Pick<NodeReport, "zone" | "agentVersion" | "etcdVersion"> {
  const { subject, evidence, cluster } = context;
  const { memberId, clusterId } = subject;
  const view = evidence.token?.view;
  const listed = view?.health.members.find((node) =>
    memberId === null
      ? isOwnStandby(node, context)
      : node.id === memberId && clusterId === view.clusterId,
  );
  const live =
    cluster?.clusterId === clusterId
      ? cluster.nodes.find((node) => node.memberId === memberId)
      : undefined;
  const { zone, agentVersion, version } = listed ?? {};
  return { zone, agentVersion, etcdVersion: live?.version ?? version ?? undefined };
}

/** A node's verdict with its explanation and steps. */
export function reportNode(reason: Reason, context: Case): NodeReport {
  const { name, memberId, clusterId, running, dir, kind, config, log } = context.subject;
  const forHost = (given: Step[]): Step[] =>
    dir || config || log ? given : withMusterInstalled(siteOf(context), given);
  const { explanation, steps = [], alternatives = [] } = advise(reason, context);
  const verdict = verdictOfReason[reason];
  const lastCopy = isLastCopy(reason, context);
  const inferred = kind === null;
  const notes = [
    inferred && "This is inferred: its data dir was not seen.",
    verdict !== "keep" && lastCopy && "It may be the last copy of its data.",
    verdict !== "keep" && running && "etcd is running on it: wipe nothing until it is stopped.",
  ];
  return {
    name,
    memberId,
    clusterId,
    dataDir: dir?.path ?? null,
    running,
    ...findNodeFacts(context),
    verdict,
    reason,
    explanation: [explanation, ...notes].filter(Boolean).join(" "),
    inferred,
    lastCopy,
    steps: forHost(steps),
    alternatives: alternatives.map((way) => ({ ...way, steps: forHost(way.steps) })),
    disk: dir && describeDisk(dir),
  };
}
