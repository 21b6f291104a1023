import type { NodeReport } from "../doctor/report.ts";
import type { DataDirReport } from "../etcd/data-dir/report.ts";
import type { LiveCluster, Survey } from "../etcd/live/survey.ts";
import type { ClusterMember } from "../etcd/member.ts";
import type { Peer } from "../etcd/peer.ts";
import type { TokenView } from "../tokens/view.ts";
import type { NodeSettings } from "./node.ts";
import type { NodeRecord } from "./record.ts";

/** What the service said this turn. */
export interface Hearing {
  view: TokenView | null;
  /** Why there is no view. */
  failure: { isMissing: boolean; message: string } | null;
  /** Why a registration was refused. */
  refusal: string | null;
}

/** All that one decision rests on. */
export interface Facts extends Hearing {
  node: NodeSettings;
  record: NodeRecord | null;
  /** The life in which this agent has seen the token complete. */
  completeLife?: number | undefined;
  /** Null while this agent's etcd runs. */
  dir: DataDirReport | null;
  /** An etcd that an earlier agent started and left behind. */
  orphanPid: number | null;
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

/** A change of membership. Each needs the lease. */
export type Change =
  | { kind: "add-learner" }
  | { kind: "promote" | "remove" | "replace" | "update-url"; member: ClusterMember };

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
  return action.kind === "add-learner" || "member" in action;
}
