import type { SignedLineage } from "../../etcd/data-dir/signed-lineage.ts";
import type { Origin } from "../../etcd/ids.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import type { Peer } from "../../etcd/peer.ts";
import type { Position } from "../../etcd/position.ts";
import type { StoredAgent } from "./agent.ts";

/** A live cluster, as someone who reached its leader reports it. */
export interface ClusterReport {
  clusterId: string;
  members: ClusterMember[];
  raftIndex: number;
}

/** What an agent sends at every turn. `heartbeatSchema` describes each field. */
export interface Heartbeat
  extends Pick<
    StoredAgent,
    | keyof Peer
    | "clientUrls"
    | "activity"
    | "detail"
    | "deadAfter"
    | "memberId"
    | "runId"
    | "canJoin"
    | "crash"
    | "vitals"
    | "certificate"
    | "obstacle"
    | "failure"
    | "denial"
    | "snapshots"
  > {
  isRunning: boolean;
  isServing?: boolean | undefined;
  mark?: (Position & { secret: string }) | undefined;
  life?: number | undefined;
  lifeId?: string | undefined;
  origin?: Origin | undefined;
  signedLineage?: SignedLineage | undefined;
  clusterId?: string | undefined;
  cluster?: ClusterReport | undefined;
  register?: string | undefined;
}

/** Taking or renewing the lease, or with no duration giving it up. */
export interface LeaseRequest {
  holder: string;
  duration: number;
  node?: string | undefined;
  ignoresDrain?: boolean | undefined;
}
