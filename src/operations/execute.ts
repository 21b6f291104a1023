import type { Bootstrap, DataPaths } from "../etcd/command-line.ts";
import { planWipe, type WipePlan, wipe } from "../etcd/data-dir/move-aside.ts";
import type { Access } from "../etcd/live/access.ts";
import { EtcdClient } from "../etcd/live/client.ts";
import { type EtcdNode, labelOf } from "../etcd/member.ts";
import { type Peer, sharesUrl } from "../etcd/peer.ts";
import type { ClusterOperation, NodeOperation } from "./operation.ts";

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
