import type { ClusterMember } from "../member.ts";
import type { Access } from "./access.ts";
import { EtcdClient, type Status } from "./client.ts";
import { type Probe, probe } from "./probe.ts";

/** A member that answered on a client port. */
export interface LiveNode extends Status {
  url: string;
}

/** A cluster with a leader, which was really reached. */
export interface LiveCluster {
  clusterId: string;
  leaderId: string;
  members: ClusterMember[];
  nodes: LiveNode[];
  /** It was reached through an endpoint that the operator named. */
  isNamed: boolean;
  /** Whether its members hold the same keys; null if fewer than two could be compared. */
  keysAgree: boolean | null;
}

/** Everything that answered, or did not. */
export interface Survey {
  probes: Probe[];
  clusters: LiveCluster[];
}

/** Where to look. */
export interface Leads {
  /** Peer or client URLs that the operator gave. */
  named: readonly string[];
  peerUrls: readonly string[];
  clientUrls: readonly string[];
}

const lists = (members: readonly ClusterMember[], id: string | null | undefined): boolean =>
  members.some((member) => member.id === id);

/**
 * Sorts answers into clusters. After --force-new-cluster two clusters can share an id, and then
 * one does not list the other's leader.
 */
export function groupClusters(probes: readonly Probe[], named: readonly string[]): LiveCluster[] {
  const clusters: LiveCluster[] = [];
  const rank = ({ status }: Probe): number =>
    status?.memberId === status?.leaderId ? Number.MAX_SAFE_INTEGER : (status?.raftIndex ?? 0);
  const accepts = (cluster: LiveCluster, { clusterId, members, status }: Probe): boolean =>
    cluster.clusterId === clusterId &&
    (status?.leaderId === cluster.leaderId ||
      (lists(members, cluster.leaderId) &&
        (status
          ? lists(cluster.members, status.leaderId)
          : members.every(({ id }) => lists(cluster.members, id)))));
  // The most current view comes first, and so gives its cluster's member list.
  for (const seen of probes
    .filter(({ status }) => status?.leaderId)
    .sort((a, b) => rank(b) - rank(a))) {
    const { status, url, members } = seen;
    if (!status?.leaderId) continue;
    const cluster = clusters.find((each) => accepts(each, seen));
    if (!cluster && members.length > 0) {
      const { clusterId, leaderId } = status;
      clusters.push({
        clusterId,
        leaderId,
        members,
        nodes: [{ ...status, url }],
        isNamed: false,
        keysAgree: null,
      });
    } else if (!cluster?.nodes.some(({ memberId }) => memberId === status.memberId))
      cluster?.nodes.push({ ...status, url });
  }
  const namedProbes = probes.filter(({ url }) => named.includes(url));
  return clusters.map((cluster) => ({
    ...cluster,
    isNamed: namedProbes.some((seen) => accepts(cluster, seen)),
  }));
}

/** Equal ids, indexes and green health do not prove equal data, so this compares the data. */
async function compareKeys({ nodes }: LiveCluster, access: Access): Promise<boolean | null> {
  const revision = Math.min(...nodes.map((node) => node.revision));
  if (nodes.length < 2 || revision === 0) return null;
  const readings = await Promise.allSettled(
    nodes.map((node) =>
      EtcdClient.use(node.url, access, async (client) => {
        const hashed = await client.hashKeys(revision);
        const now = await client.status();
        const isIdle =
          now.appliedIndex > 0 &&
          now.appliedIndex === node.appliedIndex &&
          now.revision === node.revision;
        return { ...hashed, ...node, isIdle };
      }),
    ),
  );
  const read = readings.flatMap((reading) =>
    reading.status === "fulfilled" ? [reading.value] : [],
  );
  const pairs = read.flatMap((a, index) => read.slice(index + 1).map((b) => [a, b] as const));
  const comparable = pairs.filter(([a, b]) => a.compactRevision === b.compactRevision);
  // One member can hold extra keys beyond the newest revision that all share.
  const isAhead = pairs.some(
    ([a, b]) =>
      a.isIdle && b.isIdle && a.appliedIndex === b.appliedIndex && a.revision !== b.revision,
  );
  if (isAhead || comparable.some(([a, b]) => a.hash !== b.hash)) return false;
  return comparable.length > 0 ? true : null;
}

/** Probes the leads, then the members that they name. */
export async function findClusters(leads: Leads, access: Access): Promise<Survey> {
  const probes = new Map<string, Promise<Probe>>();
  const ask = (urls: readonly string[], port: "peer" | "client" | "either"): void => {
    for (const url of urls) {
      if (/^https?:/i.test(url) && URL.canParse(url) && !probes.has(url))
        probes.set(url, probe(url, port, access));
    }
  };
  ask(leads.named, "either");
  ask(leads.peerUrls, "peer");
  ask(leads.clientUrls, "client");
  await Promise.all(
    [...probes.values()].map(async (pending) => {
      const { members } = await pending;
      ask(
        members.flatMap((member) => member.clientUrls),
        "client",
      );
      ask(
        members.flatMap((member) => member.peerUrls),
        "peer",
      );
    }),
  );
  const all = await Promise.all(probes.values());
  return { probes: all, clusters: groupClusters(all, leads.named) };
}

/** Finds the clusters, and compares the keys of each one's members. */
export async function survey(leads: Leads, access: Access): Promise<Survey> {
  const { probes, clusters } = await findClusters(leads, access);
  const compared = clusters.map(async (cluster) => ({
    ...cluster,
    keysAgree: await compareKeys(cluster, access),
  }));
  return { probes, clusters: await Promise.all(compared) };
}
