import { type LiveCluster, nameOfNode } from "../../etcd/live/clusters.ts";
import { labelOf } from "../../etcd/member.ts";
import { findDuplicates } from "./duplicates.ts";
import { doctorOn, type Problem, type Situation } from "./problems.ts";
import { findOverQuota } from "./space.ts";

// The problems that only probes see. No heartbeat is answered with one, as older agents refuse codes that they do not know.

/** The cause and the fix, for a port whose certificate is turned down. */
export function explainRejected(url: string, fault: string): string {
  return `The certificate at ${url} ${fault}, so etcdctl and other members reject it. Reissue it; etcd takes it up without a restart. On that machine, the doctor names the file`;
}

function findRejected({ members, probed }: Situation): Problem[] {
  return Object.entries(probed?.survey.certificateFaults ?? {}).flatMap(([url, fault]) => {
    const owner = members.find(({ clientUrls, peerUrls }) =>
      [...clientUrls, ...peerUrls].includes(url),
    );
    if (!owner) return [];
    const member = labelOf(owner);
    return {
      code: "certificate-rejected",
      member,
      message: explainRejected(url, fault),
      ...doctorOn(member),
    };
  });
}

function findFailingGateways({ probed }: Situation, cluster: LiveCluster): Problem[] {
  return cluster.nodes.flatMap((node) => {
    const gateway = probed?.survey.gateways?.[node.url];
    if (gateway?.state !== "fails") return [];
    const member = nameOfNode(node, cluster);
    const why = gateway.lacksClientAuth
      ? "it dials etcd with the server's certificate, which lacks the usage clientAuth. Reissue that with serverAuth and clientAuth"
      : `it cannot dial its own etcd (${gateway.error}). etcd's --trusted-ca-file must accept the server's certificate as a client's, and NO_PROXY must have its listen address`;
    const message = `The JSON gateway of ${member} answers 503 while gRPC works, because ${why}. If no client uses HTTP, --enable-grpc-gateway=false will also do`;
    return { code: "gateway-failing", member, message, ...doctorOn(member) };
  });
}

/** What is wrong for clients, or with the member list, although there may be a leader. */
export function findProbedProblems(situation: Situation): Problem[] {
  const cluster = situation.probed?.cluster;
  if (!cluster) return findRejected(situation);
  return [
    ...findRejected(situation),
    ...findDuplicates(cluster, situation.probed?.survey.probes ?? []),
    ...findOverQuota(cluster),
    ...findFailingGateways(situation, cluster),
  ];
}
