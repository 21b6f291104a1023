import { resolve } from "node:path";
import type { Command } from "commander";
import { isAway } from "../../api/client.ts";
import { TokenClient } from "../../api/token-client.ts";
import type { TokenView } from "../../api/token-view.ts";
import { isUnderWay } from "../../cluster/recovery/recovery.ts";
import { findOwnNodes, type OwnNode } from "../../doctor/index.ts";
import { seatsOf, workingVoters } from "../../etcd/cluster.ts";
import { readRecord } from "../../etcd/data-dir/agent-record.ts";
import type { Key } from "../../etcd/keys.ts";
import type { Access } from "../../etcd/live/access.ts";
import { KeyClient } from "../../etcd/live/key-client.ts";
import { endpointOf } from "../../operations/execute.ts";
import { type ConfirmedCluster, reachCluster } from "../../operations/reach-cluster.ts";
import { showKey } from "../../operations/rewind/key-text.ts";
import type { Identity } from "../../operations/rewind/snapshots.ts";
import { isSameOwner, ownerOf, type SnapshotOwner } from "../../snapshots/label.ts";
import { bucketOf, defaultStoreOf, parseStoreChoice } from "../../snapshots/location.ts";
import { sh, variable, type Word } from "../../text/shell.ts";
import { type ClusterFlags, etcdctlFlagsOf, readReach } from "../flags/access.ts";
import { hasToken } from "../flags/own-secret.ts";
import { tell } from "../output.ts";
import { showLiveToken } from "../remote/ask-agents.ts";

/** The flags that say where a cluster and its snapshots are. */
export interface TargetFlags extends ClusterFlags {
  snapshotTo?: string;
  exact?: boolean;
}

/** The cluster that is to be rewound, and all that is needed to reach it. */
export interface Target extends Identity {
  token: TokenClient;
  cluster: ConfirmedCluster;
  access: Access;
  client: KeyClient;
  /** The prefix is one whole key. */
  isExact: boolean;
  /** Where snapshots are read. A place that only the service names is never among them. */
  stores: string[];
  /** Finds the cluster again, and throws if the token has come to stand for another. */
  confirm(): Promise<ConfirmedCluster>;
  /** This command for another prefix or point, with the flags that reach the cluster. */
  commandFor(prefix: Key, ...words: Word[]): string;
}

function storeOf({ config: { agentFlags, hostDataDir, workingDirectory } }: OwnNode): string[] {
  const given = agentFlags?.["snapshot-to"];
  if (given === undefined) return agentFlags && hostDataDir ? [defaultStoreOf(hostDataDir)] : [];
  if (parseStoreChoice(given) === "off") return [];
  return [bucketOf(given) ? parseStoreChoice(given) : resolve(workingDirectory ?? "/", given)];
}

/** The token's cluster. While the service is away, a member's dir tells which that is. */
async function identify(
  token: TokenClient,
  nodes: readonly OwnNode[],
): Promise<{ view: TokenView | undefined; owner: SnapshotOwner }> {
  try {
    const view = await showLiveToken(token);
    if (isUnderWay(view.recovery))
      throw new Error("a recovery is under way. `muster recover` follows it");
    if (!view.clusterId) throw new Error(`the token is ${view.state}, and knows no cluster`);
    return { view, owner: ownerOf(view.clusterId, view.clusterLife, view.clusterLifeId) };
  } catch (error) {
    if (!isAway(error)) throw error;
    for (const { config } of nodes) {
      const record = config.hostDataDir ? await readRecord(config.hostDataDir) : null;
      if (record?.clusterId && !record.successorId)
        return { view: undefined, owner: ownerOf(record.clusterId, record.life, record.lifeId) };
    }
    throw new Error(
      `${(error as Error).message}\nWithout the service, run this as root (sudo) on a member that has an agent`,
    );
  }
}

function repeatedFlags(
  command: Command,
  { endpoints, snapshotTo, user, exact }: TargetFlags,
): Word[] {
  const isTyped = (name: string): boolean => command.getOptionValueSource(name) === "cli";
  const needsPassword = isTyped("password") || (isTyped("user") && !!user?.includes(":"));
  return [
    exact ? "--exact" : [],
    endpoints ? `--endpoints=${endpoints.join(",")}` : [],
    etcdctlFlagsOf(command),
    needsPassword ? ["--password", variable("ETCDCTL_PASSWORD")] : [],
    snapshotTo ? `--snapshot-to=${snapshotTo}` : [],
  ];
}

/** Finds the token's cluster. On one of its nodes, that node's certificates and store serve where no flag gives others. */
export async function findTarget(
  url: string,
  flags: TargetFlags,
  command: Command,
): Promise<Target> {
  const { endpoints, access: given } = readReach(flags);
  const nodes = (await findOwnNodes(given)).filter(({ config }) => hasToken(config, url));
  const access = nodes[0]?.access ?? given;
  const token = new TokenClient(url, given);
  const { view, owner } = await identify(token, nodes);
  if (!view) tell("The service does not answer, so this goes by this node's own cluster.");
  const reach = async (known: TokenView | undefined): Promise<ConfirmedCluster> => {
    const own = known ? [] : nodes.flatMap(({ config }) => config.clientUrls);
    const found = await reachCluster(known, [...endpoints, ...own], access);
    if (found.clusterId === owner.clusterId) return found;
    throw new Error(`cluster ${found.clusterId} answers in place of ${owner.clusterId}`);
  };
  const cluster = await reach(view);
  const urls = workingVoters(seatsOf(cluster)).map(endpointOf);
  const stores = flags.snapshotTo && flags.snapshotTo !== "off" ? [flags.snapshotTo] : [];
  const program = process.env.SUDO_USER ? sh`sudo muster` : sh`muster`;
  return {
    ...{ token, view, owner, cluster, access },
    memberIds: cluster.members.map(({ id }) => id),
    client: new KeyClient(urls, owner.clusterId, access),
    isExact: flags.exact ?? false,
    stores: [...new Set([...stores, ...nodes.flatMap(storeOf)])],
    async confirm(): Promise<ConfirmedCluster> {
      const now = view ? await identify(token, nodes) : { view, owner };
      if (isSameOwner(now.owner, owner)) return reach(now.view ?? view);
      throw new Error("the token has come to stand for another cluster, so nothing was changed");
    },
    commandFor: (prefix, ...words): string =>
      sh`${program} rewind ${[url, "--prefix", showKey(prefix), words, repeatedFlags(command, flags)]}`
        .code,
  };
}
