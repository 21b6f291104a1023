import { votersOf } from "../../etcd/cluster.ts";
import { withTimeout } from "../../etcd/live/access.ts";
import { EtcdClient } from "../../etcd/live/client.ts";
import { stayingVoters } from "../../operations/maintenance/standbys.ts";
import { type Decision, type Facts, governingView, type RunningFacts } from "../facts.ts";
import type { NodeSettings } from "../settings/node.ts";
import { statusCodeOf } from "./systemd.ts";

// Anyone may ask, so a cause is in fixed words: a decision's reason can hold the token's URL.

/** What the agent knows of its node between two turns. */
export interface Standing {
  facts: Facts;
  decision: Decision;
  etcd: "running" | "stopping" | "ended";
  isDefragmenting: boolean;
}

/** Shorter than the 2 s that HAProxy gives a check. */
const readTimeout = 1500;

/** Why the token wants clients off this member. The last voter that they could go to keeps them. */
function whyWithdrawn(facts: RunningFacts): string | undefined {
  const view = governingView(facts, facts.clusterId);
  if (!view) return undefined;
  const voters = votersOf(facts.cluster?.members ?? []);
  const self = voters.find(({ id }) => id === facts.memberId);
  const inUse = stayingVoters(voters, view).filter(({ name }) => name !== view.drain?.name);
  if (!self || inUse.length === 0 || inUse.includes(self)) return undefined;
  return self.name === view.drain?.name ? "the member is drained" : "the member is leaving";
}

/** Why clients should stay away, even if the node answers a read. */
export function whyKeepAway({
  facts,
  decision,
  etcd,
  isDefragmenting,
}: Standing): string | undefined {
  if (isDefragmenting) return "the member is being defragmented";
  if (etcd === "stopping") return "etcd is stopping";
  if (etcd === "ended")
    return decision.kind === "stand-by"
      ? "the node is a standby"
      : `etcd is not running (${statusCodeOf(decision)})`;
  if (facts.state === "stopped") return "etcd is starting";
  if (facts.missedMark) return "etcd may run on an old copy of its data";
  // NOSPACE is no cause: it holds for every member, and reads and the deletes that mend it still work.
  const alarms = facts.survey.probes.flatMap(({ status }) =>
    status?.memberId === facts.memberId ? status.alarms : [],
  );
  if (alarms.some(({ kind }) => kind === "CORRUPT")) return "the CORRUPT alarm is raised";
  return whyWithdrawn(facts);
}

/** Why the node's etcd gives no read through a quorum now. */
export async function whyNoRead({ clientUrls, access }: NodeSettings): Promise<string | undefined> {
  // The read needs no login, which would cost etcd a password hash each time.
  const anonymous = { ...withTimeout(access, readTimeout), user: undefined };
  try {
    await EtcdClient.use(clientUrls[0] ?? "", anonymous, (client) =>
      client.catchUp().catch((error: Error) => {
        // A handover fails the reads that are under way, on every member at once.
        if (!error.message.includes("leader changed")) throw error;
        return client.catchUp();
      }),
    );
    return undefined;
  } catch (error) {
    return (error as Error).message.includes("for learner")
      ? "the member is a learner"
      : "etcd answers no read: it hangs, or has no quorum";
  }
}

/** Shares a result among the calls made while it is awaited, and for `lifetime` after that. */
export function sharing<Argument, Result>(
  lifetime: number,
  find: (argument: Argument) => Promise<Result>,
): (argument: Argument) => Promise<Result> {
  let shared: Promise<Result> | undefined;
  let until = 0;
  return (argument) => {
    if (shared && performance.now() < until) return shared;
    until = Infinity;
    shared = find(argument).finally(() => {
      until = performance.now() + lifetime;
    });
    return shared;
  };
}
