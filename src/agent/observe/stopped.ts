import { addressesOf } from "../../api/addresses.ts";
import { ownRecord } from "../../api/token-url.ts";
import { isPending } from "../../cluster/recovery/recovery.ts";
import { seatsOf, workingVoters } from "../../etcd/cluster.ts";
import { cachedInspection } from "../../etcd/data-dir/cached.ts";
import { findFolders } from "../../etcd/data-dir/recovery-folders.ts";
import type { DataDirReport } from "../../etcd/data-dir/report.ts";
import { EtcdClient } from "../../etcd/live/client.ts";
import type { LiveCluster } from "../../etcd/live/clusters.ts";
import { describeFailure, isDenied } from "../../etcd/live/failure.ts";
import { isOrphan } from "../act/etcd-process.ts";
import type { Decision, Memory, StoppedFacts } from "../facts.ts";
import { isBetweenLooks } from "../recovery/decide.ts";
import { isAwaited, probingFor } from "../recovery/leader-signs.ts";
import { CatchUpClock } from "../recovery/successor.ts";
import type { Reporter } from "../report/reporter.ts";
import { atFullSpeed } from "../settings/frugality.ts";
import { type NodeSettings, timingOf } from "../settings/node.ts";
import { EmptyWatch } from "./empty-watch.ts";
import type { MemberWatch } from "./member-watch.ts";

/** What both observers work with. */
export interface Instruments {
  reporter: Reporter;
  watch: MemberWatch;
}

// Asking for the role adds an entry to etcd's log, so it is not done at every turn.
const ticksBetweenRoleChecks = { granted: 30, denied: 3 };

/** Gathers the facts while the agent runs no etcd, and sends the heartbeat on the way. */
export class StoppedObserver {
  readonly #instruments: Instruments;
  readonly #inspect: () => Promise<DataDirReport>;
  #role = { denial: null as string | null, validUntil: 0 };
  #hasSeenCluster = false;
  #vacancy = { seats: "", since: 0 };
  /** Only while the node has no data, and no member of its cluster answers. */
  #emptyWatch: EmptyWatch | undefined;
  readonly #catchUp = new CatchUpClock();

  constructor({ dataDir, walDir }: NodeSettings, instruments: Instruments) {
    this.#instruments = instruments;
    this.#inspect = cachedInspection(dataDir, walDir);
  }

  async observe(node: NodeSettings, last: Decision | null, memory: Memory): Promise<StoppedFacts> {
    const { reporter, watch } = this.#instruments;
    const dir = await atFullSpeed(this.#inspect);
    const { wal, holder } = dir;
    const record = ownRecord(dir, node.url);
    const isUnfit = last?.kind === "stand-by" && last.isUnfit === true;
    const recoveryFolders = findFolders(node.dataDir, dir.otherNames).filter(
      ({ id }) => id !== dir.unfinishedRebuild?.id,
    );
    const isInRecovery = recoveryFolders.length > 0 || last?.kind === "recover";
    const isBlank = !dir.mayHoldData && !wal && !isInRecovery;
    const answer = await reporter.send(node, last, {
      empty: isBlank && last?.kind === "no-quorum" ? this.#emptyWatch?.found : undefined,
      // In a recovery it counts as a node of the token, whichever cluster its dir is from.
      ...(wal && !isInRecovery
        ? {
            clusterId: wal.clusterId,
            memberId: wal.memberId,
            life: record?.life,
            lifeId: record?.lifeId,
            signedLineage: record?.signedLineage,
          }
        : { canJoin: this.#hasSeenCluster && !isUnfit && !wal }),
      // That of its old dir must not be taken for the recovered cluster's.
      crash: recoveryFolders.length > 0 ? undefined : memory.crash?.cause,
      failure: memory.healingFailure,
    });
    const serviceHeardFor = this.#catchUp.noteHeartbeat(answer.view !== null, last);
    const view = answer.view ?? reporter.lastView;
    const isOldClusterGone = recoveryFolders.length > 0 && !isPending(view?.recovery);
    if (isOldClusterGone) watch.members = [];
    const oldMembers = isOldClusterGone ? [] : (dir.membership?.members ?? []);
    const addresses = addressesOf(view, [...oldMembers, ...watch.members]);
    const clusterId = wal?.clusterId ?? view?.clusterId ?? null;
    // A verdict on data, a recovery and a dry run each rest on one look, which must be a full one.
    const isRoutine = last !== null && !wal && !isInRecovery && !isAwaited(last, view);
    const look = await watch.look(
      isBetweenLooks({ view: answer.view, node, recoveryFolders })
        ? addressesOf(null)
        : { ...addresses, members: wal ? [wal] : [] },
      probingFor(node, last, answer.view).access,
      { clusterId, isRoutine },
    );
    const { survey } = look;
    const located = await watch.locate(node, look, {
      clusterId,
      memberId: wal?.memberId ?? null,
      view,
    });
    const target = survey.clusters.find((cluster) => cluster.clusterId === view?.clusterId);
    this.#hasSeenCluster = target !== undefined;
    // A member that answers, or turns this node away, has data.
    const seesMember = survey.probes.some(
      (seen) => seen.state === "rejected" || seen.clusterId === clusterId,
    );
    const isLeftAlone = isBlank && !target && !seesMember && view?.roster;
    this.#emptyWatch = isLeftAlone ? (this.#emptyWatch ?? new EmptyWatch()) : undefined;
    await this.#emptyWatch?.look(node);
    const facts: StoppedFacts = {
      ...{ ...memory, ...answer, ...located, state: "stopped", node, record, dir, recoveryFolders },
      serviceHeardFor,
      empty: this.#emptyWatch?.found,
      vacantFor: this.#timeVacancy(located.cluster, last),
      orphanPid: holder.pid !== null && (await isOrphan(holder.pid)) ? holder.pid : null,
      denial: target ? await this.#findDenial(node, target) : null,
    };
    this.#catchUp.noteSurvey(facts);
    return facts;
  }

  /** Each free place has its own time. A turn that saw nothing does not start that again, or a bad link could keep it from ending. */
  #timeVacancy(cluster: LiveCluster | undefined, last: Decision | null): number {
    const now = performance.now();
    const seats =
      cluster?.members
        .map(({ id, isLearner }) => `${id} ${isLearner}`)
        .sort()
        .join() ?? this.#vacancy.seats;
    const wasClosed = !last || last.kind === "stand-by" || "isBlocked" in last;
    // A better standby that became a learner and failed has had its turn.
    const since = last?.kind === "replace" && last.member?.isLearner ? -Infinity : now;
    if (wasClosed || seats !== this.#vacancy.seats) this.#vacancy = { seats, since };
    return now - this.#vacancy.since;
  }

  async #findDenial(
    { access, deadAfter }: NodeSettings,
    cluster: LiveCluster,
  ): Promise<string | null> {
    const url = workingVoters(seatsOf(cluster))[0]?.endpoint;
    if (url === undefined || performance.now() < this.#role.validUntil) return this.#role.denial;
    const denial = await EtcdClient.use(url, access, (client) => client.checkIsRoot()).then(
      () => null,
      (error: unknown) => (isDenied(error) ? describeFailure(error) : null),
    );
    const ticks = ticksBetweenRoleChecks[denial === null ? "granted" : "denied"];
    this.#role = { denial, validUntil: performance.now() + ticks * timingOf(deadAfter).tick };
    return denial;
  }
}
