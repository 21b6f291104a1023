import { isGivenUp } from "../../cluster/recovery/recovery.ts";
import { defaultSeed, deriveMemberId } from "../../etcd/ids.ts";
import type { Survey } from "../../etcd/live/clusters.ts";
import type { Probe } from "../../etcd/live/probe.ts";
import { type ClusterMember, hasStarted } from "../../etcd/member.ts";
import { revisionBump } from "../../etcd/snapshot-tool.ts";
import {
  type Decision,
  type Facts,
  governingView,
  otherMembersIn,
  type RunningFacts,
  type StoppedFacts,
} from "../facts.ts";

// Members that a recovery gave up for lost may return with a quorum of their own, and take writes
// that are then lost. Where the service cannot tell them, they go by what they see and remember.

// A restored service hears every agent several times in this span, and so learns of a recovery.
const longestCatchUp = 60_000;

/** Whether a cluster is seen to run, and to come from a recovery, which starts its log beyond a billion. */
function isSeenRecovered(clusterId: string | null | undefined, { probes }: Survey): boolean {
  return probes.some(
    (seen) => seen.clusterId === clusterId && (seen.status?.raftIndex ?? 0) >= revisionBump,
  );
}

/** Whether the etcd at a peer port is only a node that started by itself on an empty dir. */
function hasBootedAlone({ clusterId, members }: Probe, survey: Survey): boolean {
  if (isSeenRecovered(clusterId, survey)) return false;
  const [member, other] = members.filter(hasStarted);
  if (!member || other) return !member;
  const status = survey.probes.find((seen) => seen.clusterId === clusterId && seen.status)?.status;
  // Each revision takes an entry in the log, unless it came from a snapshot.
  return status
    ? status.revision <= status.raftIndex
    : member.id === deriveMemberId(member.peerUrls, defaultSeed);
}

/** The other members of the node's cluster, by its own data alone: whoever has the URL could name any address. */
function otherMembersOf(facts: Facts): ClusterMember[] {
  const { node, survey } = facts;
  if (facts.state === "stopped") return otherMembersIn(facts.dir);
  return survey.probes
    .filter(({ url }) => node.peerUrls.includes(url) || node.clientUrls.includes(url))
    .flatMap(({ members }) => members)
    .filter(({ id }) => id !== facts.memberId);
}

/** The id of the cluster that has, or seems to have, taken the place of this node's. */
export function findSuccessor(facts: Facts): string | undefined {
  const { view, survey, record, clusterId } = facts;
  if (view?.clusterId && isGivenUp(clusterId, view)) return view.clusterId;
  const earlier = record?.signedLineage?.earlier.map((life) => life.clusterId) ?? [];
  const peerUrls = otherMembersOf(facts).flatMap((member) => member.peerUrls);
  const sign = survey.probes.find(
    (seen) =>
      peerUrls.includes(seen.url) &&
      ![null, clusterId, ...earlier].includes(seen.clusterId) &&
      !hasBootedAlone(seen, survey),
  );
  return sign?.clusterId ?? record?.successorId;
}

/** Measures `serviceHeardFor`: the time that a restored service has had to learn of a successor. */
export class CatchUpClock {
  #since: number | undefined;

  /** Returns the time so far. It starts again after a heartbeat that was not answered, and after etcd ran. */
  noteHeartbeat(isAnswered: boolean, last: Decision | null): number {
    if (!isAnswered || last?.kind === "start") this.#since = undefined;
    if (isAnswered) this.#since ??= performance.now();
    return performance.now() - (this.#since ?? performance.now());
  }

  /** No time is enough while the successor is seen to run: its agents may be cut off from the service. */
  noteSurvey(facts: StoppedFacts): void {
    if (isSeenRecovered(findSuccessor(facts), facts.survey)) this.#since = undefined;
  }
}

const describe = (successorId: string, { clusterId }: Facts): string =>
  `cluster ${successorId} seems to have taken the place of this node's cluster ${clusterId}, as after a recovery`;

/** A wait in place of a start, until the service has said that the token still stands for the dir's cluster. */
export function waitForSuccessor(facts: StoppedFacts): Decision | undefined {
  const { view, failure, cluster, clusterId, node, serviceHeardFor } = facts;
  const successorId = findSuccessor(facts);
  if (successorId === undefined) return undefined;
  if (!view)
    return {
      kind: "wait",
      reason: `${describe(successorId, facts)}. etcd is not started until the service says otherwise: ${failure?.message}`,
    };
  const mayBeBehind =
    (governingView(facts, clusterId) !== null || view.completedAt === null) &&
    !cluster &&
    serviceHeardFor < Math.min(node.deadAfter, longestCatchUp);
  const advice = isSeenRecovered(successorId, facts.survey)
    ? "The service has yet to hear of that from its agents. If that cluster is unrelated, stop its etcd at the old member's address"
    : "A service that was restored from a backup gets a moment to learn of it";
  return mayBeBehind
    ? {
        kind: "wait",
        reason: `${describe(successorId, facts)}. ${advice}`,
      }
    : undefined;
}

/** Stops an etcd that was started without the service, once a successor shows, which would have kept it from starting. */
export function stopForSuccessor(facts: RunningFacts): Decision | undefined {
  const successorId = facts.isChecked ? undefined : findSuccessor(facts);
  return successorId === undefined
    ? undefined
    : {
        kind: "stop",
        reason: `${describe(successorId, facts)}. etcd is stopped, and its data stays`,
      };
}
