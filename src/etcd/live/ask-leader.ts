import { seatsOf, workingVoters } from "../cluster.ts";
import type { Access } from "./access.ts";
import type { LiveCluster, Standing } from "./clusters.ts";
import { request } from "./request.ts";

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
  const answer = await request(url, access.peer ?? access, { headers }).catch(() => undefined);
  if (answer?.status === 410) return "removed";
  return answer?.status === 404 && answer.text.includes("sender not found")
    ? "never-known"
    : undefined;
}

/**
 * How many bytes the leader has had from each member, by id. Null if it does not tell. Its gauge of
 * active peers would not do: from 3.5 that stays up for a frozen member.
 */
export async function askBytesReceived(
  { nodes, leaderId }: LiveCluster,
  access: Access,
): Promise<Map<string, string> | null> {
  const leader = nodes.find(({ memberId }) => memberId === leaderId);
  const answer = leader && (await request(`${leader.url}/metrics`, access).catch(() => undefined));
  if (!answer?.text.includes("etcd_server_is_leader 1")) return null;
  const series = answer.text.matchAll(
    /^etcd_network_peer_received_bytes_total\{From="(\w+)"\} (.+)/gm,
  );
  return new Map(Array.from(series, ([, id = "", bytes = ""]) => [id, bytes]));
}
