import { withEvent } from "../../discovery/lifecycle.ts";
import type { Requester } from "../../discovery/policy.ts";
import { Refusal } from "../../discovery/refusal.ts";
import type { Cluster, Drain, TokenAndCluster } from "../cluster.ts";
import { isLive } from "./agent.ts";
import type { Heartbeat } from "./requests.ts";

/** The drain in force. There is at most one. */
export function activeDrain({ drain }: Cluster, now: number): Drain | undefined {
  return drain && drain.until > now ? drain : undefined;
}

/** Refuses anything but the drained node's own changes. */
export function refuseWhileDrained(
  cluster: Cluster,
  isOwn: (name: string) => boolean,
  now: number,
): void {
  const drain = activeDrain(cluster, now);
  if (!drain || isOwn(drain.name)) return;
  throw new Refusal(
    "conflict",
    `${drain.name} is drained until it is back, or ${new Date(drain.until).toISOString()}. \`muster drain --undo\` ends that`,
  );
}

/** Drains a node for a time, or with none ends its drain. */
export function setDrain(
  { token, cluster }: TokenAndCluster,
  name: string,
  duration: number,
  requester: Requester,
): TokenAndCluster {
  const { now } = requester;
  if (duration === 0 && activeDrain(cluster, now)?.name !== name) return { token, cluster };
  refuseWhileDrained(cluster, (drained) => drained === name, now);
  const runId = cluster.agents.find(
    (agent) => agent.name === name && agent.runId && isLive(agent, now),
  )?.runId;
  const drain = duration > 0 ? { name, until: now + duration, runId } : undefined;
  const message = drain ? `${name} is drained` : `${name} is no longer drained`;
  return {
    token: withEvent(token, requester, "membership", message),
    cluster: { ...cluster, drain },
  };
}

/** The drain after a heartbeat. It ends once the node has restarted and serves again. */
export function drainAfter(
  drain: Drain | undefined,
  beat: Heartbeat,
  isServing: boolean,
): Drain | undefined {
  if (drain?.name !== beat.name) return drain;
  // A node that was drained while its etcd was stopped has no run id, and shows a restart only by its decision.
  const hasRestarted =
    drain.hasRestarted ||
    beat.activity === "start" ||
    (drain.runId !== undefined && (beat.runId ?? drain.runId) !== drain.runId);
  return hasRestarted && isServing ? undefined : { ...drain, hasRestarted };
}
