import type { Access } from "../etcd/live/access.ts";
import { EtcdClient } from "../etcd/live/client.ts";
import { type EtcdNode, labelOf } from "../etcd/member.ts";
import { type Peer, sharesUrl } from "../etcd/peer.ts";
import type { ClusterOperation, UpkeepOperation } from "./operation.ts";

/** How long a compaction or a defragmentation may take. */
export const upkeepTimeout = 10 * 60_000;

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

/** Performs changes of membership in order, and stops at the first that fails. */
export async function execute(
  operations: readonly ClusterOperation[],
  access: Access,
): Promise<void> {
  for (const operation of operations) {
    const target = operation.kind === "moveLeader" ? operation.from : operation.via[0];
    await EtcdClient.use(endpointOf(target), access, (client) => send(client, operation));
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
      if (operation.kind !== "disarm") return void (await client[operation.kind]());
      for (const alarm of await client.listAlarms())
        if (!operation.onlyNospace || alarm.kind === "NOSPACE") await client.disarm(alarm);
    });
  }
}
