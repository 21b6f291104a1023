import type { NodeReport } from "../api/diagnosis.ts";
import type { TokenView } from "../api/token-view.ts";
import type { Emptiness, SnapshotStatus } from "../cluster/agents/agent.ts";
import type { MissedMark } from "../cluster/agents/marks.ts";
import type { Recovery, RecoveryFailure } from "../cluster/recovery/recovery.ts";
import { relateLife } from "../discovery/life-id.ts";
import type { Alarm } from "../etcd/alarms.ts";
import type { AgentRecord } from "../etcd/data-dir/agent-record.ts";
import type { RecoveryFolder } from "../etcd/data-dir/recovery-folders.ts";
import type { DataDirReport } from "../etcd/data-dir/report.ts";
import type { LiveCluster, Survey } from "../etcd/live/clusters.ts";
import { isDenied } from "../etcd/live/failure.ts";
import type { Probe } from "../etcd/live/probe.ts";
import type { ClusterMember } from "../etcd/member.ts";
import type { Peer } from "../etcd/peer.ts";
import { type ClusterOperation, orRefusal } from "../operations/operation.ts";
import type { NodeSettings } from "./settings/node.ts";

/** What the service said this turn. */
export interface ServiceAnswer {
  view: TokenView | null;
  /** Why there is no view. */
  failure: { isMissing: boolean; isShutOut?: boolean; message: string } | null;
}

/** Why etcd keeps ending. */
export interface Crash {
  /** Its last fatal line, or else how it ended. */
  cause: string;
  hasLostLog: boolean;
}

/** What the agent has seen of its db between turns. */
export interface SpaceFacts {
  /** NOSPACE is raised. */
  hasAlarm: boolean;
  /** Neither compacting nor defragmenting can free any more. */
  hasNoHistory: boolean;
  /** For how long it has waited for its turn to defragment, if that pays. */
  dueFor: number | undefined;
  failure: string | undefined;
}

/** What the agent itself remembers from earlier turns. */
export interface Memory {
  /** The life in which it has seen the token complete. */
  completeLife?: number | undefined;
  /** Why its last registration was refused. */
  refusal: string | null;
  crash?: Crash | undefined;
  /** The decision that it has last tried and failed to carry out. */
  failedKind?: string | undefined;
  /** Why its changes of membership keep failing. */
  healingFailure?: string | undefined;
  space?: SpaceFacts | undefined;
  isTakingSnapshot?: boolean | undefined;
  snapshots?: SnapshotStatus | undefined;
  /** The recovery whose data dir it is making, and how that has ended. */
  restoring?: { id: string; isReady?: true; failed?: RecoveryFailure } | undefined;
}

interface SharedFacts extends ServiceAnswer, Memory {
  node: NodeSettings;
  /** Null unless it is about this token and this dir. */
  record: AgentRecord | null;
  /** The cluster that the node's data is from, or with none the token's. */
  clusterId: string | null;
  /** That cluster, if it has a leader. */
  cluster: LiveCluster | undefined;
  survey: Survey;
  /** For how long each member has failed this agent's own probes, in milliseconds. */
  failingFor: ReadonlyMap<string, number>;
  /** The failing members that the leader still hears; null if that is not known. */
  connectedIds: ReadonlySet<string> | null;
}

/** While this agent runs no etcd. */
export interface StoppedFacts extends SharedFacts {
  state: "stopped";
  dir: DataDirReport;
  /** An etcd that an earlier agent started and left behind. */
  orphanPid: number | null;
  /** Why etcd would refuse this agent a membership change. */
  denial: string | null;
  recoveryFolders: RecoveryFolder[];
  /** Present if its cluster has run, no member answers, and it has neither data nor a snapshot. */
  empty?: Emptiness | undefined;
  /** For how long the service has answered every heartbeat since etcd last ran or a recovered successor was seen, in milliseconds. */
  serviceHeardFor: number;
  /** If a place is free: for how long this node could have taken it, in milliseconds. */
  vacantFor: number;
}

/** While it does. */
export interface RunningFacts extends SharedFacts {
  state: "running";
  /** Known once etcd answers, or from the dir. */
  memberId: string | null;
  /** Why etcd answers on neither port. */
  ownFailure: string | null;
  /** It is in touch with a quorum. Of a learner, only that it answers. */
  isServing: boolean;
  /** The mark that its dir was behind when it started. */
  missedMark: MissedMark | undefined;
  /** Its start has been compared with the token's marks and roster, and fits. */
  isChecked: boolean;
  /** How its own etcd refuses the agent. */
  denial: string | undefined;
}

/** All that one decision rests on. */
export type Facts = StoppedFacts | RunningFacts;

/** A change of membership, with the operations that make it. Each needs the lease. */
export interface Change {
  kind: "add-learner" | "promote" | "remove" | "replace" | "update-url";
  member?: ClusterMember;
  operations: ClusterOperation[];
}

/** Bringing members together that have moved to these URLs. It needs the lease too. */
export interface Readdress {
  kind: "readdress";
  clusterId: string;
  peerUrls: string[];
}

/** Defragmenting this member. It needs the lease too. */
export interface Defragment {
  kind: "defragment";
  stopsEtcd: boolean;
  reason: string;
}

/** One step of a recovery on this node. */
export type RecoveryStep =
  | { step: "wait" | "stop" | "give-way" }
  | { step: "confirm" | "restore" | "switch" | "finish"; recovery: Recovery }
  | { step: "object"; recovery: Recovery; cause: RecoveryFailure }
  | { step: "install"; id: string; view: TokenView }
  | { step: "tidy"; ids: string[] };

/** The waits that are no trouble: for the other founders to register, and for a volume that may be mounted late. */
export type WaitCode = "founders" | "volume";

/** What to do next. */
export type Action =
  | Change
  | ({ kind: "recover" } & RecoveryStep)
  | {
      kind:
        | "no-quorum"
        | "cut-off"
        | "suspect"
        | "crash-loop"
        | "register"
        | "start"
        | "stop"
        | "left";
    }
  /** `isUnfit`: this node could not join. `isBlocked`: a change is called for, and a rule forbids it. */
  | { kind: "stand-by" | "wait"; isUnfit?: true; isBlocked?: true; awaits?: WaitCode }
  /** `upkeepObstacle`: why its db is not made smaller. `awaitsTurn`: that is all that keeps it. */
  | { kind: "supervise"; upkeepObstacle?: string; awaitsTurn?: true | undefined }
  | Readdress
  | Defragment
  | { kind: "disarm"; alarms: Alarm[] }
  | { kind: "found"; founders: Peer[]; seed: string }
  | { kind: "join"; members: ClusterMember[] }
  | { kind: "stop-orphan"; pid: number }
  | { kind: "secure"; secretId: string }
  /** `lacks`: the cause is in how the agent was started. */
  | { kind: "archive" | "refuse"; verdict?: NodeReport; lacks?: "secret" | "right-secret" };

/** An action, and why. */
export type Decision = Action & { reason: string };

/** Whether an action changes the membership. */
export function isChange(action: Action): action is Change {
  return "operations" in action;
}

/** A change by a recipe, or a wait if the recipe refuses. */
export function changeBy(
  recipe: () => ClusterOperation[],
  change: Omit<Change, "operations"> & { reason: string },
): Decision {
  return orRefusal<Decision>(
    () => ({ ...change, operations: recipe() }),
    (obstacle) => ({ kind: "wait", isBlocked: true, reason: `${change.reason}, but ${obstacle}` }),
  );
}

/** The token, if it stands for the cluster that this node is in. Any other has no say over it. */
export function governingView(
  { view, record }: Pick<Facts, "view" | "record">,
  clusterId: string | null,
): TokenView | null {
  const isOwn =
    view?.state === "complete" &&
    view.clusterId === clusterId &&
    (!record || relateLife(record, view) === "current");
  return isOwn ? view : null;
}

/** How etcd turned a probe away, if that was for the lack of a user or a role. */
export function denialIn({ failure }: Probe): string | undefined {
  return failure !== null && isDenied(new Error(failure)) ? failure : undefined;
}

/** The other members of a dir's cluster, as the dir knows them. */
export function otherMembersIn({ wal, membership }: DataDirReport): ClusterMember[] {
  return membership?.members.filter(({ id }) => id !== wal?.memberId) ?? [];
}

/** Why a member's db is not made smaller, if something keeps it from that. */
export function upkeepObstacleOf(action: Action): string | undefined {
  return action.kind === "supervise" ? action.upkeepObstacle : undefined;
}
