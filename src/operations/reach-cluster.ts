import { addressesOf } from "../api/addresses.ts";
import type { TokenView } from "../api/token-view.ts";
import type { ClusterReport } from "../cluster/agents/requests.ts";
import {
  assessQuorum,
  explainQuorum,
  restoreCommand,
  seatsOf,
  workingVoters,
} from "../etcd/cluster.ts";
import type { Access } from "../etcd/live/access.ts";
import { EtcdClient } from "../etcd/live/client.ts";
import type { LiveCluster } from "../etcd/live/clusters.ts";
import { findClusters } from "../etcd/live/survey.ts";
import { endpointOf } from "./execute.ts";

/** A live cluster whose member list was read with a quorum behind it. */
export interface ConfirmedCluster extends LiveCluster {
  report: ClusterReport;
}

/** Reads the membership again, after every change that was committed, and checks the cluster id. */
export async function confirm(cluster: LiveCluster, access: Access): Promise<ConfirmedCluster> {
  const url = endpointOf(workingVoters(seatsOf(cluster))[0]);
  return EtcdClient.use(url, access, async (client) => {
    await client.catchUp();
    const { clusterId, leaderId, raftIndex } = await client.status();
    if (clusterId !== cluster.clusterId || leaderId === null)
      throw new Error(`${url} is no longer in a working cluster ${cluster.clusterId}`);
    const members = await client.members();
    return { ...cluster, leaderId, members, report: { clusterId, members, raftIndex } };
  });
}

/** The one working cluster at the token's addresses and these endpoints, and the token's if it is known. */
export async function reachCluster(
  view: TokenView | undefined,
  endpoints: readonly string[],
  access: Access,
): Promise<ConfirmedCluster> {
  const clusterId = view?.clusterId;
  const survey = await findClusters(addressesOf(view, [], endpoints), access);
  const [cluster, other] = survey.clusters.filter(
    (each) => each.clusterId === (clusterId ?? each.clusterId),
  );
  if (other) throw new Error("more than one cluster answers there: give --endpoints of only one");
  if (cluster) return confirm(cluster, access);
  const members = survey.probes.find((seen) => seen.members.length > 0)?.members ?? [];
  const cause = survey.clusters[0]
    ? `Cluster ${survey.clusters[0].clusterId} answers instead`
    : explainQuorum(
        assessQuorum(clusterId ?? null, members, survey),
        restoreCommand(!!view?.agents.length),
      );
  throw new Error(`no leader${clusterId ? ` of cluster ${clusterId}` : ""} was reached. ${cause}`);
}
