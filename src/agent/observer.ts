import { ServiceError } from "../api/client.ts";
import type { TokenClient } from "../api/token-client.ts";
import { ownRecord } from "../api/token-url.ts";
import { readRecord } from "../etcd/data-dir/agent-record.ts";
import { inspectDataDir } from "../etcd/data-dir/inspect.ts";
import type { DataDirReport } from "../etcd/data-dir/report.ts";
import { groupClusters, type LiveCluster, type Survey } from "../etcd/live/clusters.ts";
import { probe } from "../etcd/live/probe.ts";
import { findClusters } from "../etcd/live/survey.ts";
import { sharesUrl } from "../etcd/peer.ts";
import type { ClusterReport, Heartbeat } from "../tokens/agents.ts";
import { addressesOf } from "./addresses.ts";
import { isOrphan } from "./etcd-process.ts";
import type { Decision, Facts, ServiceAnswer } from "./facts.ts";
import { trackSilence } from "./liveness.ts";
import type { NodeSettings } from "./node.ts";

/** The agent's last decision, which it tells the service. Null in a dry run, which only looks. */
type LastDecision = Decision | null;

function reportOf(cluster: LiveCluster | undefined): ClusterReport | undefined {
  const raftIndex = cluster?.nodes[0]?.raftIndex ?? 0;
  return cluster && { clusterId: cluster.clusterId, members: cluster.members, raftIndex };
}

/** Gathers the facts of each turn, and sends the heartbeat on the way. */
export class Observer {
  readonly #node: NodeSettings;
  readonly #link: TokenClient;
  #isTokenComplete = true;
  #silentSince = new Map<string, number>();

  constructor(node: NodeSettings, link: TokenClient) {
    this.#node = node;
    this.#link = link;
  }

  /** While etcd is not running. */
  async observeStopped(last: LastDecision): Promise<Facts> {
    const node = this.#node;
    const dir = await inspectDataDir(node.dataDir, node.walDir);
    const record = ownRecord(dir, node.url);
    const noted = dir.wal && {
      clusterId: dir.wal.clusterId,
      life: record?.life,
      lifeId: record?.lifeId,
    };
    const answer = await this.#tellService(last, noted ?? {});
    const survey = await findClusters(
      addressesOf(answer.view, dir.membership?.members),
      node.access,
    );
    const orphanPid =
      dir.holder.pid !== null && (await isOrphan(dir.holder.pid)) ? dir.holder.pid : null;
    const clusterId = dir.wal?.clusterId ?? answer.view?.clusterId;
    return {
      ...answer,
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
  async observeRunning(
    last: LastDecision,
    dir: DataDirReport | null,
    isThorough: boolean,
  ): Promise<Facts> {
    const node = this.#node;
    const record = ownRecord(
      { record: await readRecord(node.dataDir), wal: dir?.wal ?? null },
      node.url,
    );
    const client = await probe(node.clientUrls[0] ?? "", "client", node.access);
    // With auth on, a learner's client port gives nothing away.
    const own = client.status ? client : await probe(node.peerUrls[0] ?? "", "peer", node.access);
    const local: Survey = { probes: [own], clusters: groupClusters([own], []) };
    const clusterId = own.clusterId ?? record?.clusterId ?? dir?.wal?.clusterId;
    const isRunning = own.state === "answered";
    const answer = await this.#tellService(last, {
      clusterId,
      life: record?.life,
      lifeId: record?.lifeId,
      origin: this.#isTokenComplete ? undefined : record?.origin,
      cluster: reportOf(local.clusters[0]),
      isRunning,
    });
    const isSettled = local.clusters.length > 0 && !own.members.some(({ isLearner }) => isLearner);
    const asksOthers = isRunning && (isThorough || !isSettled);
    const survey = asksOthers
      ? await findClusters(
          { ...addressesOf(answer.view, own.members), named: [own.url] },
          node.access,
        )
      : local;
    const memberId =
      own.status?.memberId ??
      dir?.wal?.memberId ??
      own.members.find((member) => sharesUrl(member, node))?.id ??
      null;
    const located = this.#locate(survey, clusterId, memberId, asksOthers);
    return {
      ...answer,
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
  register(last: LastDecision): Promise<ServiceAnswer> {
    return this.#tellService(last, { register: this.#node.url });
  }

  #locate(
    survey: Survey,
    clusterId: string | null | undefined,
    memberId: string | null | undefined,
    wereAllAsked: boolean,
  ): Pick<Facts, "survey" | "cluster" | "clusterId" | "unreachableFor"> {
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
      clusterId: clusterId ?? null,
      unreachableFor: new Map([...this.#silentSince].map(([id, since]) => [id, now - since])),
    };
  }

  /** Sends a heartbeat, or in a dry run only looks. A failure is part of the answer. */
  async #tellService(last: LastDecision, extra: Partial<Heartbeat>): Promise<ServiceAnswer> {
    const { name, peerUrls, clientUrls, deadAfter } = this.#node;
    try {
      if (!last) return { view: await this.#link.show(), failure: null, refusal: null };
      const [activity, detail] = [last.kind, last.reason.slice(0, 1024)];
      const view = await this.#link.sendHeartbeat({
        name,
        peerUrls,
        clientUrls,
        deadAfter,
        isRunning: false,
        activity,
        detail,
        ...extra,
      });
      this.#isTokenComplete = view.state === "complete";
      return { view, failure: null, refusal: view.refusal };
    } catch (error) {
      const isMissing = error instanceof ServiceError && error.code === "token-not-found";
      return {
        view: null,
        failure: { isMissing, message: (error as Error).message },
        refusal: null,
      };
    }
  }
}
