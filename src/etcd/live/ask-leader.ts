import { seatsOf, workingVoters } from "../cluster.ts";
import type { Access } from "./access.ts";
import type { LiveCluster, Standing } from "./clusters.ts";
import { exchange } from "./http.ts";

// What a cluster knows of its members beyond its member list.

/** Opens a member's raft stream, addressed to nobody, for the refusal that says how the member stands. */
export async function askStanding(
  cluster: LiveCluster,
  memberId: string,
  access: Access,
): Promise<Standing | undefined> {
  const [leader] = workingVoters(seatsOf(cluster));
  const headers = {
    "X-Etcd-Cluster-ID": cluster.clusterId,
    "X-Server-Version": cluster.nodes[0]?.version ?? "",
    "X-Min-Cluster-Version": "3.0.0",
  };
  const url = `${leader?.peerUrls[0]}/raft/stream/message/${memberId}`;
  const answer = await exchange(url, access.peer ?? access, { headers }).catch(() => undefined);
  if (answer?.status === 410) return "removed";
  return answer?.status === 404 && answer.text.includes("sender not found")
    ? "never-known"
    : undefined;
}

/** The ids of the members that the leader, or else another voter, has a raft connection to. Null if none tells. */
export async function askConnected(
  cluster: LiveCluster,
  access: Access,
): Promise<Set<string> | null> {
  const [voter] = workingVoters(seatsOf(cluster));
  const answer = await exchange(`${voter?.endpoint}/metrics`, access).catch(() => undefined);
  if (!answer?.text.includes("etcd_server_has_leader 1")) return null;
  const series = answer.text.matchAll(/^etcd_network_active_peers\{.*Remote="(\w+)".*\} [1-9]/gm);
  return new Set(Array.from(series, ([, id = ""]) => id));
}
