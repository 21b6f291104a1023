import type { NodeReport } from "../api/diagnosis.ts";
import type { TokenView } from "../api/token-view.ts";
import type { AgentRecord } from "../etcd/data-dir/agent-record.ts";
import type { DataDirReport } from "../etcd/data-dir/report.ts";
import type { LiveCluster, Survey } from "../etcd/live/clusters.ts";
import type { ClusterMember } from "../etcd/member.ts";
import type { Peer } from "../etcd/peer.ts";
import { type ClusterOperation, orRefusal } from "../operations/operation.ts";
import type { NodeSettings } from "./node.ts";

/** What the service said this turn. */
export interface ServiceAnswer {
  view: TokenView | null;
  /** Why there is no view. */
  failure: { isMissing: boolean; message: string } | null;
  /** Why a registration was refused. */
  refusal: string | null;
}

/** All that one decision rests on. */
export interface Facts extends ServiceAnswer {
  node: NodeSettings;
  /** Null unless it is about this token and this dir. */
  record: AgentRecord | null;
  /** The life in which this agent has seen the token complete. */
  completeLife?: number | undefined;
  /** Null while this agent's etcd runs. */
  dir: DataDirReport | null;
  /** An etcd that an earlier agent started and left behind. */
  orphanPid: number | null;
  /** The cluster that the node's data is from, or with none the token's. */
  clusterId: string | null;
  /** The running etcd's member id, once it answers. */
  memberId: string | null;
  /** Why the running etcd answers on neither port. */
  ownFailure: string | null;
  survey: Survey;
  /** The node's own cluster, or with no data the token's, if it has a leader. */
  cluster: LiveCluster | undefined;
  /** For how long each member has failed this agent's own probes, in milliseconds. */
  unreachableFor: ReadonlyMap<string, number>;
}

/** A change of membership, with the operations that make it. Each needs the lease. */
export interface Change {
  kind: "add-learner" | "promote" | "remove" | "replace" | "update-url";
  member?: ClusterMember;
  operations: ClusterOperation[];
}

/** What to do next. */
export type Action =
  | Change
  | { kind: "supervise" | "stand-by" | "wait" | "no-quorum" | "register" | "start" | "left" }
  | { kind: "found"; founders: Peer[]; seed: string }
  | { kind: "join"; members: ClusterMember[] }
  | { kind: "stop-orphan"; pid: number }
  | { kind: "archive" | "refuse"; verdict?: NodeReport };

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
    (obstacle) => ({ kind: "wait", reason: `${change.reason}, but ${obstacle}` }),
  );
}
