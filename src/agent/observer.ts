import { inspectDataDir } from "../etcd/data-dir/inspect.ts";
import type { DataDirReport } from "../etcd/data-dir/report.ts";
import { probe } from "../etcd/live/probe.ts";
import { findClusters, groupClusters, type LiveCluster, type Survey } from "../etcd/live/survey.ts";
import { sharesUrl } from "../etcd/peer.ts";
import type { ClusterReport, Heartbeat } from "../tokens/crew-requests.ts";
import { leadsOf } from "./cluster.ts";
import { ownRecord } from "./decide-with-data.ts";
import { isOrphan } from "./etcd-process.ts";
import type { Decision, Facts, Hearing } from "./facts.ts";
import { trackSilence } from "./liveness.ts";
import type { NodeSettings } from "./node.ts";
import { readRecord } from "./record.ts";
import type { TokenLink } from "./token-link.ts";

/** The agent's last decision, which it tells the service. Null in a dry run, which only looks. */
type Last = Decision | null;

function reportOf(cluster: LiveCluster | undefined): ClusterReport | undefined {
  const raftIndex = cluster?.nodes[0]?.raftIndex ?? 0;
  return cluster && { clusterId: cluster.clusterId, members: cluster.members, raftIndex };
}

/** Gathers the facts of each turn, and sends the heartbeat on the way. */
export class Observer {
  readonly #node: NodeSettings;
  readonly #link: TokenLink;
  #silentSince = new Map<string, number>();

  constructor(node: NodeSettings, link: TokenLink) {
    this.#node = node;
    this.#link = link;
  }

  /** While etcd is not running. */
  async observeStopped(last: Last): Promise<Facts> {
    const node = this.#node;
    const dir = await inspectDataDir(node.dataDir, node.walDir);
    const record = await readRecord(node.dataDir);
    const life = ownRecord({ record, node, dir })?.life;
    const hearing = await this.#hear(last, dir.wal ? { clusterId: dir.wal.clusterId, life } : {});
    const survey = await findClusters(leadsOf(hearing.view, dir.membership?.members), node.access);
    const orphanPid =
      dir.holder.pid !== null && (await isOrphan(dir.holder.pid)) ? dir.holder.pid : null;
    const clusterId = dir.wal?.clusterId ?? hearing.view?.clusterId;
    return {
      ...hearing,
      ...this.#locate(survey, clusterId, dir.wal?.memberId, true),
      node,
      record,
      dir,
      orphanPid,
      memberId: null,
      ownFailure: null,
    };
  }

  /** While it is. Usually only the node itself is asked; the others, while a join is under way. */
  async observeRunning(last: Last, dir: DataDirReport | null, isThorough: boolean): Promise<Facts> {
    const node = this.#node;
    const record = ownRecord({ record: await readRecord(node.dataDir), node, dir });
    const client = await probe(node.clientUrls[0] ?? "", "client", node.access);
    // With auth on, a learner's client port gives nothing away.
    const own = client.status ? client : await probe(node.peerUrls[0] ?? "", "peer", node.access);
    const local: Survey = { probes: [own], clusters: groupClusters([own], []) };
    const clusterId = own.clusterId ?? record?.clusterId ?? dir?.wal?.clusterId;
    const isRunning = own.state === "answered";
    const hearing = await this.#hear(last, {
      clusterId,
      life: record?.life,
      cluster: reportOf(local.clusters[0]),
      isRunning,
    });
    const isSettled = local.clusters.length > 0 && !own.members.some(({ isLearner }) => isLearner);
    const asksOthers = isRunning && (isThorough || !isSettled);
    const survey = asksOthers
      ? await findClusters({ ...leadsOf(hearing.view, own.members), named: [own.url] }, node.access)
      : local;
    const memberId =
      own.status?.memberId ??
      dir?.wal?.memberId ??
      own.members.find((member) => sharesUrl(member, node))?.id ??
      null;
    const located = this.#locate(survey, clusterId, memberId, asksOthers);
    return {
      ...hearing,
      ...located,
      node,
      record,
      dir: null,
      orphanPid: null,
      memberId,
      ownFailure: isRunning ? null : client.failure,
    };
  }

  /** Asks for a founding slot. */
  register(last: Last): Promise<Hearing> {
    return this.#hear(last, { register: this.#node.url });
  }

  #locate(
    survey: Survey,
    clusterId: string | null | undefined,
    memberId: string | null | undefined,
    wereAllAsked: boolean,
  ): Pick<Facts, "survey" | "cluster" | "unreachableFor"> {
    const candidates = survey.clusters.filter((each) => each.clusterId === clusterId);
    // Two clusters with one id come from a forced restart, and no agent may choose between them.
    const cluster =
      candidates.length === 1
        ? candidates[0]
        : candidates.find(({ nodes }) => nodes.some((each) => each.memberId === memberId));
    const now = performance.now();
    this.#silentSince = trackSilence(
      this.#silentSince,
      wereAllAsked ? cluster : undefined,
      survey,
      now,
    );
    return {
      survey,
      cluster,
      unreachableFor: new Map([...this.#silentSince].map(([id, since]) => [id, now - since])),
    };
  }

  #hear(
    last: Last,
    extra: Partial<Pick<Heartbeat, "life" | "clusterId" | "cluster" | "register" | "isRunning">>,
  ): Promise<Hearing> {
    if (!last) return this.#link.hear(undefined);
    const { name, peerUrls, clientUrls, deadAfter } = this.#node;
    return this.#link.hear({
      name,
      peerUrls,
      clientUrls,
      deadAfter,
      isRunning: false,
      activity: last.kind,
      detail: last.reason.slice(0, 1024),
      ...extra,
    });
  }
}
