import type { Alarm } from "../alarms.ts";
import { corruptMembers, isQuorum, seatsOf, workingVoters } from "../cluster.ts";
import { isAtLeast } from "../version.ts";
import type { Access } from "./access.ts";
import { askStanding } from "./ask-leader.ts";
import { EtcdClient } from "./client.ts";
import { groupClusters, type LiveCluster, type LiveNode, type Survey } from "./clusters.ts";
import { type PortKind, type Probe, probe } from "./probe.ts";

/** Where to look. */
export interface Addresses {
  /** Peer or client URLs that the operator gave. */
  named: readonly string[];
  peerUrls: readonly string[];
  clientUrls: readonly string[];
  /** Members to ask their cluster about, should it not list them. */
  members?: readonly { clusterId: string; memberId: string }[];
}

/** Equal ids, indexes and green health do not prove equal data, so this compares the data. */
async function compareKeys(cluster: LiveCluster, access: Access): Promise<boolean | null> {
  const corrupt = corruptMembers(cluster);
  const nodes = cluster.nodes.filter(({ memberId }) => !corrupt.some(({ id }) => id === memberId));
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

/** Probes the addresses, then the members that they name. */
export async function findClusters(
  addresses: Addresses,
  access: Access,
  probeWith: typeof probe = probe,
): Promise<Survey> {
  const probes = new Map<string, Promise<Probe>>();
  const ask = (urls: readonly string[], port: PortKind): void => {
    for (const url of urls) {
      if (/^https?:/i.test(url) && URL.canParse(url) && !probes.has(url))
        probes.set(url, probeWith(url, port, access));
    }
  };
  ask(addresses.named, "either");
  ask(addresses.peerUrls, "peer");
  ask(addresses.clientUrls, "client");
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
  const clusters = groupClusters(all, addresses.named);
  const known = [
    ...(addresses.members ?? []),
    ...clusters.flatMap(({ clusterId, members }) =>
      members.map(({ id }) => ({ clusterId, memberId: id })),
    ),
  ];
  const withStandings = async (cluster: LiveCluster): Promise<LiveCluster> => {
    const asked = known
      .filter(
        ({ clusterId, memberId }) =>
          clusterId === cluster.clusterId && !cluster.members.some(({ id }) => id === memberId),
      )
      .map(async ({ memberId }) => [memberId, await askStanding(cluster, memberId, access)]);
    return { ...cluster, unlisted: Object.fromEntries(await Promise.all(asked)) };
  };
  return {
    probes: all,
    named: addresses.named,
    givenFlags: Object.entries({
      cacert: access.ca,
      cert: access.cert,
      key: access.key,
      user: access.user,
    }).flatMap(([flag, value]) => (value ? `--${flag}` : [])),
    clusters: await Promise.all(clusters.map(withStandings)),
  };
}

/** A node's alarms. Before 3.4 a status has none, and only a cluster with a quorum lists them. */
export async function alarmsOf(
  { url, version, alarms }: LiveNode,
  access: Access,
): Promise<Alarm[]> {
  if (!version.startsWith("3.") || isAtLeast(version, 4)) return alarms;
  return EtcdClient.use(url, access, (client) => client.listAlarms()).catch(() => []);
}

/** Whether a quorum of a cluster answered, or else takes part in a read. */
async function showsQuorum(cluster: LiveCluster, access: Access): Promise<boolean> {
  const voters = workingVoters(seatsOf(cluster));
  if (isQuorum(voters.length, cluster.members)) return true;
  const url = voters[0]?.endpoint;
  if (url === undefined) return false;
  return EtcdClient.use(url, access, (client) => client.catchUp()).then(
    () => true,
    () => false,
  );
}

/** Finds the clusters, and compares the keys of each one's members. */
export async function survey(addresses: Addresses, access: Access): Promise<Survey> {
  const first = await findClusters(addresses, access);
  const shown = await Promise.all(first.clusters.map((each) => showsQuorum(each, access)));
  // Members name a lost leader until their election time-out, which a failed read has waited for.
  const { clusters, ...rest } = shown.every(Boolean)
    ? first
    : await findClusters(addresses, access);
  const compared = clusters.map(async (found) => {
    const [node] = found.nodes;
    const alarms = node ? await alarmsOf(node, access) : found.alarms;
    const cluster = { ...found, alarms };
    return { ...cluster, keysAgree: await compareKeys(cluster, access) };
  });
  return { ...rest, clusters: await Promise.all(compared) };
}
