import { addressesOf } from "../../api/addresses.ts";
import { ownRecord } from "../../api/token-url.ts";
import type { TokenView } from "../../api/token-view.ts";
import { findMissedMark, type MissedMark } from "../../cluster/agents/marks.ts";
import type { ClusterReport } from "../../cluster/agents/requests.ts";
import { vitalsOf } from "../../cluster/agents/vitals.ts";
import { randomId } from "../../discovery/paths.ts";
import { readRecord } from "../../etcd/data-dir/agent-record.ts";
import type { WalReport } from "../../etcd/data-dir/report.ts";
import { isServingAt, type Status } from "../../etcd/live/client.ts";
import { groupClusters, type LiveCluster, type Survey } from "../../etcd/live/clusters.ts";
import { type Probe, probe } from "../../etcd/live/probe.ts";
import { sameUrls, sharesUrl } from "../../etcd/peer.ts";
import { endOf, type Position } from "../../etcd/position.ts";
import {
  type Decision,
  denialIn,
  governingView,
  type Memory,
  type RunningFacts,
} from "../facts.ts";
import { isAwaited, probingFor, withShortProbes } from "../recovery/leader-signs.ts";
import type { NodeSettings } from "../settings/node.ts";
import type { Instruments } from "./stopped.ts";

/** How far etcd had come at one turn. */
interface Sample extends Position {
  at: number;
}

// etcd tells its commit index before the WAL has it. No working disk takes this long.
const longestSync = 2000;

/** Whether a sample is surely in the WAL. etcd saves each batch before it tells of the next. */
function isSaved(earlier: Sample, later: Sample): boolean {
  return later.index > earlier.index || later.at - earlier.at >= longestSync;
}

/** Whether a roster leaves a member free to report. A fresh one without it is another cluster's word. */
function fitsRoster(
  { roster, agents }: TokenView,
  memberId: string | null,
  deadAfter: number,
): boolean {
  const serviceTime = Math.max(...agents.map(({ seenAt }) => Date.parse(seenAt)));
  return (
    !roster ||
    roster.members.some(({ id }) => id === memberId) ||
    serviceTime - Date.parse(roster.reportedAt) > deadAfter
  );
}

/** How a start stands to the token's marks and roster. */
interface Comparison {
  missedMark: MissedMark | undefined;
  fits: boolean;
}

function compareStart(
  view: TokenView | null,
  start: Position | undefined,
  { memberId, record, node }: Pick<RunningFacts, "memberId" | "record" | "node">,
): Comparison {
  const missedMark =
    view && start ? findMissedMark(view.marks, memberId, record?.secret, start) : undefined;
  return {
    missedMark,
    fits: view !== null && !missedMark && fitsRoster(view, memberId, node.deadAfter),
  };
}

/** Gathers the facts of one run of etcd, and sends the heartbeat on the way. */
export class RunningObserver {
  readonly #instruments: Instruments;
  /** The WAL as it was when etcd started. */
  readonly #wal: WalReport | null;
  readonly #runId = randomId();
  /** Until its start fits the token, it reports neither members nor a mark: it may be on an old copy. */
  #isChecked: boolean;
  #pending: Sample | undefined;
  #saved: Position | undefined;

  constructor(wal: WalReport | null, instruments: Instruments) {
    this.#instruments = instruments;
    this.#wal = wal;
    this.#isChecked = wal === null;
  }

  /** Usually only the node itself is asked; the others too while something is amiss, or `isThorough`. */
  async observe(
    settings: NodeSettings,
    last: Decision,
    memory: Memory,
    isThorough: boolean,
  ): Promise<RunningFacts> {
    const { reporter, watch } = this.#instruments;
    const wal = this.#wal;
    const record = ownRecord({ record: await readRecord(settings.dataDir), wal }, settings.url);
    // After a move the old addresses are silent, and so are client ports until there is a leader.
    const hasMoved = record !== null && !sameUrls(record.peerUrls, settings.peerUrls);
    const node = hasMoved ? withShortProbes(settings) : settings;
    const client = await probe(node.clientUrls[0] ?? "", "client", node.access);
    // With auth on, a learner's client port gives nothing away.
    const own = client.status ? client : await probe(node.peerUrls[0] ?? "", "peer", node.access);
    const local: Survey = { probes: [own], clusters: groupClusters([own], []) };
    const clusterId = own.clusterId ?? record?.clusterId ?? wal?.clusterId ?? null;
    const memberId =
      own.status?.memberId ??
      wal?.memberId ??
      own.members.find((member) => sharesUrl(member, node))?.id ??
      null;
    const isRunning = own.state === "answered";
    const isServing = await this.#isServing(node, own, memberId);
    const denial = isRunning && !isServing ? denialIn(client) : undefined;
    this.#sample(own.status);
    const [ownCluster] = local.clusters;
    // A service that has forgotten the cluster has nothing to check it against, and needs the report.
    const isForgotten = reporter.lastView !== null && reporter.lastView.completedAt === null;
    const mayReport = this.#isChecked && !record?.uncheckedFrom;
    const start = this.#isChecked
      ? undefined
      : (record?.uncheckedFrom ?? (wal ? endOf(wal) : undefined));
    const compareWith = (told: TokenView | null): Comparison =>
      compareStart(governingView({ view: told, record }, clusterId), start, {
        memberId,
        record,
        node,
      });
    const answer = await reporter.send(node, last, {
      ...{ isRunning, isServing, runId: this.#runId, life: record?.life, lifeId: record?.lifeId },
      clusterId: clusterId ?? undefined,
      memberId: memberId ?? undefined,
      crash: memory.crash?.cause,
      failure: memory.healingFailure,
      denial,
      snapshots: memory.snapshots,
      vitals: own.status ? vitalsOf(own.status, node.dbQuota) : undefined,
      origin: isForgotten ? record?.origin : undefined,
      signedLineage: record?.signedLineage,
      cluster: (mayReport || isForgotten) && ownCluster ? reportOf(ownCluster) : undefined,
      mark:
        mayReport && this.#saved && record?.secret
          ? { ...this.#saved, secret: record.secret }
          : undefined,
      secret: !isServing && compareWith(reporter.lastView).fits ? record?.secret : undefined,
    });

    const view = governingView({ view: answer.view, record }, clusterId);
    const { missedMark, fits } = compareWith(answer.view);
    const isSettled = isServing && ownCluster?.members.every(({ isLearner }) => !isLearner);
    // A token that stands for another cluster will never check this start.
    const awaitsCheck = !this.#isChecked && (view !== null || answer.view === null);
    const needsUpkeep = memory.space?.hasAlarm || memory.space?.dueFor !== undefined;
    const asksOthers = isRunning && (isThorough || !isSettled || awaitsCheck || needsUpkeep);
    // Once checked, it takes no address from the service: whoever has the URL could name a false cluster.
    const addresses = addressesOf(this.#isChecked ? null : answer.view, [
      ...own.members,
      ...watch.members,
    ]);
    const members = clusterId && memberId ? [{ clusterId, memberId }] : [];
    // The check of its start is made once, and must not miss a second cluster.
    const isRoutine = this.#isChecked && !isAwaited(last, answer.view);
    const look = asksOthers
      ? await watch.look(
          { ...addresses, named: [own.url], members },
          probingFor(node, last, answer.view).access,
          { clusterId, isRoutine },
        )
      : { survey: local };
    const { survey } = look;
    const located = await watch.locate(node, look, {
      clusterId,
      memberId,
      view: answer.view,
    });
    const isAlone = survey.clusters.filter((each) => each.clusterId === clusterId).length === 1;
    this.#isChecked ||= fits && isAlone;
    return {
      ...memory,
      ...answer,
      ...located,
      state: "running",
      node,
      record,
      memberId,
      isServing,
      missedMark,
      ownFailure: isRunning ? null : client.failure,
      isChecked: this.#isChecked,
      denial,
    };
  }

  /** A leader in the status is not enough: a member that hears it and cannot answer has one too. */
  async #isServing(
    { access }: NodeSettings,
    own: Probe,
    memberId: string | null,
  ): Promise<boolean> {
    // A learner refuses the read.
    const isLearner =
      own.status?.isLearner ??
      own.members.some(({ id, isLearner }) => id === memberId && isLearner);
    if (isLearner || !own.status?.leaderId) return isLearner;
    return isServingAt(own.url, access);
  }

  #sample(status: Status | null): void {
    if (!status) return;
    const sample = { term: status.raftTerm, index: status.raftIndex, at: performance.now() };
    if (this.#pending && !isSaved(this.#pending, sample)) return;
    this.#saved = this.#pending && { term: this.#pending.term, index: this.#pending.index };
    this.#pending = sample;
  }
}

function reportOf(cluster: LiveCluster): ClusterReport {
  const raftIndex = cluster.nodes[0]?.raftIndex ?? 0;
  return { clusterId: cluster.clusterId, members: cluster.members, raftIndex };
}
