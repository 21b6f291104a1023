import type { TokenView } from "../api/token-view.ts";
import { askConnected } from "../etcd/live/ask-leader.ts";
import type { LiveNode, Survey } from "../etcd/live/clusters.ts";
import type { ClusterMember } from "../etcd/member.ts";
import type { Facts } from "./facts.ts";
import { type Track, trackMembers } from "./liveness.ts";
import type { NodeSettings } from "./node.ts";

type Located = Pick<Facts, "survey" | "cluster" | "clusterId" | "failingFor" | "connectedIds">;

/** Follows the members of a node's cluster from survey to survey. */
export class MemberWatch {
  #tracks = new Map<string, Track>();
  /** Where the cluster was last seen. */
  members: readonly ClusterMember[] = [];

  /** Finds the node's cluster in a survey. Members' clocks run only while it has a leader and all are asked. */
  async locate(
    node: NodeSettings,
    survey: Survey,
    own: {
      clusterId: string | null;
      memberId: string | null;
      wereAllAsked: boolean;
      view: TokenView | null;
    },
  ): Promise<Located> {
    const { clusterId, memberId, wereAllAsked, view } = own;
    const candidates = survey.clusters.filter((each) => each.clusterId === clusterId);
    const isOwnEtcd = ({ memberId: id }: LiveNode): boolean => id === memberId;
    // Of two clusters with one id, a node is in the one that its etcd follows. Else it may not choose.
    const cluster =
      candidates.length === 1
        ? candidates[0]
        : candidates.find(({ nodes }) => nodes.some(isOwnEtcd));
    const now = performance.now();
    this.#tracks =
      cluster && wereAllAsked ? trackMembers(this.#tracks, cluster, survey, view, now) : new Map();
    this.members = cluster?.members ?? this.members;
    const failingFor = new Map(
      [...this.#tracks].flatMap(([id, { failingSince }]): [string, number][] =>
        failingSince === undefined ? [] : [[id, now - failingSince]],
      ),
    );
    const hasSuspect = [...failingFor.values()].some((time) => time >= node.deadAfter);
    const connectedIds = cluster && hasSuspect ? await askConnected(cluster, node.access) : null;
    return { survey, cluster, clusterId, failingFor, connectedIds };
  }
}
