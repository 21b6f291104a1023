import type { Bootstrap, DataPaths } from "../etcd/command-line.ts";
import { planWipe, type WipePlan, wipe } from "../etcd/data-dir/change/move-aside.ts";
import type { Access } from "../etcd/live/access.ts";
import { EtcdClient } from "../etcd/live/client.ts";
import { type EtcdNode, labelOf } from "../etcd/member.ts";
import { formatPeers, type Peer, sharesUrl } from "../etcd/peer.ts";
import { bumpFlags, runSnapshotTool, type SnapshotTool } from "../etcd/snapshot-tool.ts";
import type {
  ClusterOperation,
  NodeOperation,
  RestoreOperation,
  UpkeepOperation,
} from "./operation.ts";

const upkeepTimeout = 10 * 60_000;

/** The node that this process runs etcd for. */
export interface LocalNode extends DataPaths {
  start(how: Bootstrap): void;
  stop(): Promise<void>;
  onMovedAside(plan: WipePlan): void;
}

/** The client URL to send to. */
export function endpointOf(node: EtcdNode | undefined): string {
  const url = node?.endpoint ?? node?.clientUrls[0];
  if (url === undefined) throw new Error("no voting member answers");
  return url;
}

async function send(client: EtcdClient, operation: ClusterOperation): Promise<void> {
  const idOf = async (node: Peer): Promise<string> => {
    const member = (await client.members()).find((each) => sharesUrl(each, node));
    if (!member) throw new Error(`${labelOf(node)} is no longer a member`);
    return member.id;
  };
  switch (operation.kind) {
    case "addLearner":
      return client.addLearner(operation.node.peerUrls);
    case "promote":
      return client.promote(operation.id ?? (await idOf(operation.node)));
    case "remove":
      return client.remove(operation.member.id);
    case "updateUrls":
      return client.updateUrls(operation.member.id, operation.node.peerUrls);
    case "moveLeader": {
      const [heir] = operation.via;
      if (heir && (await client.status()).leaderId === operation.from.id)
        await client.moveLeader(await idOf(heir));
    }
  }
}

async function performOn(local: LocalNode, operation: NodeOperation): Promise<void> {
  if (operation.kind === "start") return local.start(operation.how);
  if (operation.kind === "stop") return local.stop();
  const plan = await planWipe(local.dataDir, local.walDir, Date.now());
  await wipe(plan);
  local.onMovedAside(plan);
}

/** Performs operations in order, and stops at the first that fails. Those on a node need `local`. */
export async function execute(
  operations: readonly (ClusterOperation | NodeOperation)[],
  access: Access,
  local?: LocalNode,
): Promise<void> {
  for (const operation of operations) {
    if ("via" in operation) {
      const target = operation.kind === "moveLeader" ? operation.from : operation.via[0];
      await EtcdClient.use(endpointOf(target), access, (client) => send(client, operation));
    } else if (local) await performOn(local, operation);
    else throw new Error(`${operation.kind} must run on ${labelOf(operation.node)}`);
  }
}

/** Compacts, defragments and disarms, in order. */
export async function executeUpkeep(
  operations: readonly UpkeepOperation[],
  access: Access,
): Promise<void> {
  for (const operation of operations) {
    const url = endpointOf("node" in operation ? operation.node : operation.via[0]);
    await EtcdClient.use(url, { ...access, timeout: upkeepTimeout }, async (client) => {
      if (operation.kind !== "disarm") return client[operation.kind]();
      for (const alarm of await client.listAlarms()) await client.disarm(alarm);
    });
  }
}

/** Restores a snapshot into a dir that does not exist yet. */
export async function executeRestore(
  { node, file, seed, peers, bump }: RestoreOperation,
  dataDir: string,
  tool: SnapshotTool,
  signal: AbortSignal,
): Promise<void> {
  const flags = [
    ...[`--name=${node.name}`, `--data-dir=${dataDir}`, `--initial-cluster-token=${seed}`],
    `--initial-cluster=${formatPeers(peers)}`,
    `--initial-advertise-peer-urls=${node.peerUrls.join(",")}`,
    ...(file.hasHash ? [] : ["--skip-hash-check"]),
    ...(bump && tool.canBump ? bumpFlags(bump) : []),
  ];
  await runSnapshotTool(tool.path, ["snapshot", "restore", file.path, ...flags], signal);
}
