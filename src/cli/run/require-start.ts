import { join } from "node:path";
import { type NodeSettings, preview } from "../../agent/index.ts";
import { TokenClient } from "../../api/token-client.ts";
import { inspectDataDir } from "../../etcd/data-dir/inspect.ts";
import { isFirstBootLeftover } from "../../etcd/data-dir/usual.ts";
import { whyWrongVersion } from "../../install/etcd-program.ts";
import { whoseSecretLacks } from "../../secret/fit.ts";
import { UsageError } from "../exit.ts";
import { throwIfRefused } from "./refusal.ts";

/** Throws what the agent would refuse. A secret that is new to the unit is also checked beside a running etcd. */
export async function requireStart(node: NodeSettings, hasNewSecret: boolean): Promise<void> {
  const dir = await inspectDataDir(node.dataDir, node.walDir);
  if (isFirstBootLeftover(dir)) {
    // That dir will be moved aside.
    const blank = { ...node, dataDir: join(node.dataDir, "blank"), walDir: undefined };
    const decision = await preview(blank);
    if (decision.kind === "refuse" && decision.lacks) throwIfRefused(decision, node.url);
  } else {
    const decision = dir.holder.isHeld ? undefined : await preview(node);
    if (decision) throwIfRefused(decision, node.url);
    const obstacle = decision?.kind !== "archive" && whyWrongVersion(node.version, dir);
    if (obstacle) throw new UsageError(obstacle);
  }
  if (!hasNewSecret) return;
  const view = await new TokenClient(node.url, node.serviceAccess).show().catch(() => undefined);
  const mayArchive = !dir.holder.isHeld && node.onStale === "archive" && view !== undefined;
  const owner = whoseSecretLacks(node.heldSecretIds, mayArchive ? null : dir.record, view);
  if (owner)
    throw new UsageError(
      `${owner === "token" ? "the token's cluster" : "this node's member"} has another secret. Give that one, or to replace it, give NEW,OLD`,
    );
}
