import type { TokenView } from "../../api/token-view.ts";
import {
  isGivenUp,
  isPending,
  isPreparing,
  nodesInCharge,
  type Recovery,
  type RecoveryFailure,
  recoveredLives,
  sourceOf,
  whyTwoClusters,
} from "../../cluster/recovery/recovery.ts";
import { hasStarted, namesOf } from "../../etcd/member.ts";
import { isSamePeer } from "../../etcd/peer.ts";
import { isSilent } from "../../operations/recovery/silence.ts";
import type { Decision, Facts, RecoveryStep, RunningFacts, StoppedFacts } from "../facts.ts";
import { findLeaderSigns } from "./leader-signs.ts";
import { stopForSuccessor } from "./successor.ts";

const recover = (step: RecoveryStep, reason: string): Decision => ({
  kind: "recover",
  ...step,
  reason,
});
const wait = (reason: string): Decision => recover({ step: "wait" }, reason);
const tidy = (ids: string[]): Decision =>
  recover({ step: "tidy", ids }, "this node's part in a recovery is over");

function object(recovery: Recovery, cause: RecoveryFailure): Decision {
  return recover(
    { step: "object", recovery, cause },
    `the recovery cannot go on: ${cause.failure}`,
  );
}

/** Why this node's own probes or data forbid a recovery that a person has ordered. */
function findObjection(facts: Facts, view: TokenView, recovery: Recovery): string | undefined {
  if (recovery.isOverEmpty && facts.state === "stopped" && facts.dir.db?.hasData)
    return "the cluster that was to be replaced is no longer empty";
  if (recovery.isRollback) {
    // A cluster that could serve does not wait for a node that is gone, nor stop when it returns.
    const gone = nodesInCharge(recovery).filter((node) => isSilent(view, node));
    if (gone.length > 0) return `the agent of ${namesOf(gone)} has fallen silent`;
  }
  if (recovery.isOverEmpty || recovery.isRollback)
    return whyTwoClusters(facts.cluster?.members ?? [], recovery.nodes);
  const { cluster, doubt } = findLeaderSigns(facts.survey, view, facts.clusterId);
  if (cluster) return `it reaches a leader of cluster ${cluster.clusterId}`;
  if (doubt) return `it cannot tell whether there is a leader: ${doubt}`;
  const self = recovery.nodes.find((each) => isSamePeer(each, facts.node));
  if (facts.state === "running" || !self) return undefined;
  const { wal } = facts.dir;
  return wal?.lastTerm === self.end?.term && wal?.lastIndex === self.end?.index
    ? undefined
    : "its data has changed since the plan was shown";
}

function restoreOrObject({ restoring }: Facts, recovery: Recovery): Decision {
  return restoring?.id === recovery.id && restoring.failed
    ? object(recovery, restoring.failed)
    : recover(
        { step: "restore", recovery },
        `restoring ${sourceOf(recovery) ?? "this node's own data"}`,
      );
}

const isFounder = ({ node }: Pick<Facts, "node">, { nodes: [founder] }: Recovery): boolean =>
  founder !== undefined && isSamePeer(founder, node);

/** Until the token stands for the new cluster: every node promises to stay stopped, and then the founder restores. */
function decideWhilePending(facts: StoppedFacts, view: TokenView, recovery: Recovery): Decision {
  const { node, recoveryFolders } = facts;
  const objection = findObjection(facts, view, recovery);
  if (objection) return object(recovery, { failure: objection });
  const self = recovery.nodes.find((each) => isSamePeer(each, node));
  const folder = recoveryFolders.find(({ id }) => id === recovery.id);
  if (isPreparing(recovery) && !folder?.isReady) return restoreOrObject(facts, recovery);
  if (self && !(self.hasStopped && folder))
    return recover({ step: "confirm", recovery }, "a recovery is ordered, and etcd stays stopped");
  if (recovery.state === "stopping")
    return wait(
      `the recovery waits for ${namesOf(recovery.nodes.filter(({ hasStopped }) => !hasStopped))}`,
    );
  if (!folder || self !== recovery.nodes[0])
    return wait(`${recovery.nodes[0]?.name} is restoring the data`);
  return folder.isReady
    ? recover({ step: "switch", recovery }, "the data is restored, and there is still no leader")
    : restoreOrObject(facts, recovery);
}

/** Whether the founder is between its two looks for a leader. Probes of lost machines would only hold it up. */
export function isBetweenLooks({
  view,
  node,
  recoveryFolders,
}: Pick<StoppedFacts, "view" | "node" | "recoveryFolders">): boolean {
  const recovery = view?.recovery;
  const founder = recovery?.nodes[0];
  return (
    isPending(recovery) &&
    founder?.hasStopped === true &&
    isSamePeer(founder, node) &&
    recoveryFolders.some(({ id, isReady }) => id === recovery?.id && !isReady)
  );
}

/** For a node that has no data of the token's cluster. */
function decideOutside(
  { dir, survey, recoveryFolders }: StoppedFacts,
  view: TokenView,
  isRecovered: boolean,
): Decision | undefined {
  const { recovery, clusterId, roster } = view;
  const isOld = isGivenUp(dir.wal?.clusterId ?? null, view);
  if (isOld && view.endedAt)
    return {
      kind: "refuse",
      reason: `this node's cluster was given up in a recovery, and the token was ${view.state} since: give it the new URL`,
    };
  // Until the founder is reported to run, a blank node at its address would found an empty cluster.
  const isStarting =
    recovery?.state === "starting" || (isRecovered && !roster?.members.some(hasStarted));
  const hasConsented = recoveryFolders.length > 0;
  if (!isStarting && !hasConsented && !isOld) return undefined;
  // Old data stays in place and on offer until the new is seen to work, for another recovery may need it.
  if (isStarting || !survey.clusters.some((cluster) => cluster.clusterId === clusterId))
    return wait(
      `the recovered cluster ${clusterId} does not serve yet, or cannot be reached. If it is lost, run \`muster recover\` again`,
    );
  return hasConsented
    ? recover({ step: "give-way" }, `cluster ${clusterId} has taken the old one's place`)
    : undefined;
}

function decideWhileStopped(facts: StoppedFacts): Decision | undefined {
  const { view, recoveryFolders, dir, failure } = facts;
  const ids = recoveryFolders.map(({ id }) => id);
  if (!view)
    return ids.length > 0
      ? wait(
          `this node takes part in a recovery, and needs the service to know how that stands: ${failure?.message}`,
        )
      : undefined;
  const { recovery } = view;
  const switched = view.endedAt ? [] : recoveredLives(view.lineage).map((life) => life.recoveryId);
  const isInNewCluster =
    view.clusterId !== null && dir.wal?.clusterId === view.clusterId && dir.hasMember;
  const isNeeded = (id: string): boolean =>
    (recovery?.id === id && isPending(recovery)) || (switched.includes(id) && !isInNewCluster);
  const over = ids.filter((id) => !isNeeded(id));
  if (over.length > 0) return tidy(over);
  // Until a rollback's source has proved sound, the other nodes start and join as ever.
  if (recovery && isPending(recovery) && (!isPreparing(recovery) || isFounder(facts, recovery)))
    return decideWhilePending(facts, view, recovery);

  const ready = recoveryFolders.find(({ id, isReady }) => isReady && id === switched[0]);
  if (ready)
    return recover(
      { step: "install", id: ready.id, view },
      `this node founds cluster ${view.clusterId}`,
    );
  return isInNewCluster ? undefined : decideOutside(facts, view, switched.length > 0);
}

function decideWhileRunning(facts: RunningFacts): Decision | undefined {
  const { view, clusterId, isServing, restoring } = facts;
  if (!view) return stopForSuccessor(facts);
  const { recovery } = view;
  // A person with the key has given this cluster up, so the service's word is enough.
  if (isGivenUp(clusterId, view))
    return {
      kind: "stop",
      reason: `cluster ${clusterId} was given up for the recovered cluster ${view.clusterId}. etcd is stopped, and its data stays`,
    };
  if (restoring && !(restoring.id === recovery?.id && isPending(recovery)))
    return tidy([restoring.id]);
  if (recovery && isPending(recovery)) {
    const objection = findObjection(facts, view, recovery);
    if (objection) return object(recovery, { failure: objection });
    if (!isPreparing(recovery) || restoring?.isReady)
      return recover({ step: "stop" }, "a recovery is ordered, so etcd is stopped");
    return isFounder(facts, recovery)
      ? restoreOrObject(facts, recovery)
      : wait(`etcd serves until ${recovery.nodes[0]?.name} has restored the data`);
  }
  return recovery?.state === "starting" && clusterId === view.clusterId && isServing
    ? recover(
        { step: "finish", recovery },
        "the recovered cluster serves, and any alarms are cleared",
      )
    : undefined;
}

/** This node's next step in a recovery. Nothing if none concerns it. */
export function decideOnRecovery(facts: Facts): Decision | undefined {
  return facts.state === "running" ? decideWhileRunning(facts) : decideWhileStopped(facts);
}
