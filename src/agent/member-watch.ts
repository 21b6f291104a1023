import type { TokenView } from "../api/token-view.ts";
import { askBytesReceived } from "../etcd/live/ask-leader.ts";
import type { LiveCluster, LiveNode, Survey } from "../etcd/live/clusters.ts";
import type { ClusterMember } from "../etcd/member.ts";
import type { Facts } from "./facts.ts";
import { type Track, trackMembers } from "./liveness.ts";
import type { NodeSettings } from "./node.ts";

type Located = Pick<Facts, "survey" | "cluster" | "clusterId" | "failingFor" | "connectedIds">;

/** Follows the members of a node's cluster from survey to survey. */
export class MemberWatch {
  #tracks = new Map<string, Track>();
  #traffic = new Map<string, { count: string; changedAt: number }>();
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
    const connectedIds = await this.#findConnected(node, cluster, [...failingFor.keys()]);
    return { survey, cluster, clusterId, failingFor, connectedIds };
  }

  /** Of the suspects, those that the leader has heard within `--dead-after`, or has not been watched for so long. */
  async #findConnected(
    { access, deadAfter }: NodeSettings,
    cluster: LiveCluster | undefined,
    suspects: readonly string[],
  ): Promise<Set<string> | null> {
    if (suspects.length === 0) this.#traffic = new Map();
    const bytes = cluster && suspects.length > 0 ? await askBytesReceived(cluster, access) : null;
    if (!bytes) return null;
    const now = performance.now();
    this.#traffic = new Map(
      suspects.map((id) => {
        const [count, before] = [`${cluster?.leaderId} ${bytes.get(id)}`, this.#traffic.get(id)];
        return [id, before?.count === count ? before : { count, changedAt: now }];
      }),
    );
    return new Set(
      [...this.#traffic]
        .filter(([, { changedAt }]) => now - changedAt < deadAfter)
        .map(([id]) => id),
    );
  }
}
