import { formatPeers } from "../../etcd/peer.ts";
import { sh } from "../shell.ts";
import { restoreSnapshot } from "../steps/commands.ts";
import { verifyStep } from "./checks.ts";
import { existingFlags, hostOf } from "./launch.ts";
import { type Context, type Node, type PlanStep, type SnapshotFile, stepOn } from "./model.ts";
import { emptyStep, startStep, stopAllSteps } from "./node-steps.ts";
import { holdsMember } from "./preflight.ts";
import { serviceOf } from "./service.ts";

/** What no snapshot holds. */
export const v2Loss = "All v2 keys: a snapshot holds only the v3 store.";

/** With the same file on every node, founds a cluster on it. Fresh ids make etcd reject stale dirs. */
export function refoundSteps(
  context: Context,
  { path, hasHash }: Pick<SnapshotFile, "path" | "hasHash">,
  nodes: readonly Node[],
  old: readonly Node[],
): PlanStep[] {
  const restoreStep = (node: Node): PlanStep => {
    const host = hostOf(context.hosts, node);
    const restore = restoreSnapshot({
      version: context.version,
      file: path,
      hasHash,
      name: node.name,
      dataDir: host.dataDir,
      walDir: host.walDir,
      seed: `muster-${context.nonce}`,
      peers: formatPeers(nodes),
      peerUrls: node.peerUrls.join(","),
    });
    return stepOn(
      node,
      "Restore the snapshot.",
      sh`${restore}${serviceOf(host).handOver}`,
      holdsMember(host),
    );
  };
  return [
    ...stopAllSteps(context, nodes, old),
    ...nodes.flatMap((node) => [emptyStep(context, node), restoreStep(node)]),
    ...nodes.map((node) =>
      startStep(context, node, existingFlags(nodes), "Start etcd. It serves once a majority runs."),
    ),
    verifyStep(context, nodes),
  ];
}
