import type { Logger } from "pino";
import { probe } from "../etcd/live/probe.ts";
import { leave } from "../operations/maintenance/leave.ts";
import { type NodeSettings, tokenClientOf } from "./settings/node.ts";

/** `--leave-on-stop`. The mark soon lapses, as a new machine may get this name and address. It never throws. */
export async function leaveBeforeStop(
  node: NodeSettings,
  memberId: string,
  log: Logger,
  stopNow: AbortSignal,
): Promise<void> {
  const { url, access, serviceAccess, clientUrls: endpoints } = node;
  try {
    // Without OOMPolicy=continue, systemd stops the unit because etcd was killed.
    const own = await Promise.all([
      probe(node.peerUrls[0] ?? "", "peer", access),
      probe(endpoints[0] ?? "", "client", access),
    ]);
    if (own.every(({ state }) => state !== "answered"))
      throw new Error("its etcd does not answer, which may be why the agent is stopped");
    if ((await tokenClientOf(node).show()).drain?.name === node.name)
      throw new Error("it is drained, and so is meant to come back");
    // Two signals that come together may be handled in either order.
    if (stopNow.aborted) throw new Error(`it was also sent ${stopNow.reason}`);
    log.info({ decision: "leave" }, "leaving the cluster before etcd stops");
    // Within the 90 s that systemd allows a stop.
    const times = { wait: 40_000, patience: 25_000, duration: 120_000 };
    const { warnings } = await leave({
      url,
      access,
      serviceAccess,
      endpoints,
      name: memberId,
      dryRun: false,
      ...times,
    });
    for (const warning of warnings) log.warn({ decision: "leave" }, warning);
  } catch (error) {
    log.warn({ decision: "leave" }, `this node stays a member: ${(error as Error).message}`);
  }
}
