import type { Access } from "../etcd/live/access.ts";
import { EtcdClient } from "../etcd/live/client.ts";
import { findClusters, type Leads, type LiveCluster } from "../etcd/live/survey.ts";
import type { ClusterMember } from "../etcd/member.ts";
import type { ClusterReport } from "../tokens/crew-requests.ts";
import type { TokenView } from "../tokens/view.ts";

/** A live cluster whose member list was read with a quorum behind it. */
export interface ConfirmedCluster extends LiveCluster {
  report: ClusterReport;
}

/** The members that vote. */
export function votersOf(members: readonly ClusterMember[]): ClusterMember[] {
  return members.filter(({ isLearner }) => !isLearner);
}

/** A member's name, or its address while it has none. */
export function labelOf({ name, peerUrls }: ClusterMember): string {
  return name || peerUrls.join(",");
}

/** Every address that a token has for its cluster. The founders' serve only until agents report. */
export function leadsOf(view: TokenView | null, known: readonly ClusterMember[] = []): Leads {
  const members = [...(view?.roster?.members ?? []), ...known];
  const running = view?.agents.filter(({ isLive, downFor }) => isLive && downFor !== null) ?? [];
  return {
    named: [],
    peerUrls: [...members, ...(view?.roster ? [] : (view?.members ?? []))].flatMap(
      ({ peerUrls }) => peerUrls,
    ),
    clientUrls: [...members, ...running].flatMap(({ clientUrls }) => clientUrls),
  };
}

/** The client URL to send a change to: the leader's, or else another voter's. A learner refuses changes. */
export function pickEndpoint({ nodes, members, leaderId }: LiveCluster, exceptId?: string): string {
  const voters = nodes.filter(
    ({ memberId }) => memberId !== exceptId && votersOf(members).some(({ id }) => id === memberId),
  );
  const node = voters.find(({ memberId }) => memberId === leaderId) ?? voters[0];
  if (!node) throw new Error("no voting member answers");
  return node.url;
}

/** Reads the membership again, after every change that was committed, and checks the cluster id. */
export function confirm(cluster: LiveCluster, access: Access): Promise<ConfirmedCluster> {
  const url = pickEndpoint(cluster);
  return EtcdClient.use(url, access, async (client) => {
    await client.catchUp();
    const { clusterId, leaderId, raftIndex } = await client.status();
    if (clusterId !== cluster.clusterId || leaderId === null)
      throw new Error(`${url} is no longer in a working cluster ${cluster.clusterId}`);
    const members = await client.members();
    return { ...cluster, leaderId, members, report: { clusterId, members, raftIndex } };
  });
}

/** The one working cluster at these addresses, of this id if one is given. */
export async function reachCluster(
  leads: Leads,
  clusterId: string | undefined,
  access: Access,
): Promise<ConfirmedCluster> {
  const { clusters, probes } = await findClusters(leads, access);
  const [cluster, other] = clusters.filter(
    (each) => clusterId === undefined || each.clusterId === clusterId,
  );
  if (other) throw new Error("more than one cluster answers there: give --endpoints of only one");
  if (cluster) return confirm(cluster, access);
  const failure =
    probes.find(({ state }) => state === "silent") ?? probes.find(({ failure }) => failure);
  const cause = clusters[0]
    ? `cluster ${clusters[0].clusterId} answers instead`
    : failure && `${failure.url}: ${failure.failure}`;
  throw new Error(
    `no leader${clusterId ? ` of cluster ${clusterId}` : ""} was reached${cause ? ` (${cause})` : ""}. Check the TLS and user flags; if quorum is lost, see \`muster plan restore\``,
  );
}
