import { setTimeout as sleep } from "node:timers/promises";
import { EtcdClient } from "../etcd/live/client.ts";
import { confirm, pickEndpoint } from "./cluster.ts";
import { decide } from "./decide.ts";
import { type Change, type Facts, isChange } from "./facts.ts";
import { timingOf } from "./node.ts";
import type { TokenLink } from "./token-link.ts";

/** What a change needs besides the decision. */
export interface ChangeContext {
  link: TokenLink;
  observe(): Promise<Facts>;
  signal: AbortSignal;
}

// etcd refuses a change until every voter has been connected for 5 s.
const settleTime = 15_000;

function isSameChange(a: Change, b: Change): boolean {
  return a.kind === b.kind && ("member" in a && a.member.id) === ("member" in b && b.member.id);
}

function send(client: EtcdClient, change: Change, { node }: Facts): Promise<void> {
  switch (change.kind) {
    case "add-learner":
      return client.addLearner(node.peerUrls);
    case "promote":
      return client.promote(change.member.id);
    case "update-url":
      return client.updateUrls(change.member.id, node.peerUrls);
    case "remove":
    case "replace":
      return client.remove(change.member.id);
  }
}

/** Decides again on a membership that is read under the lease. Resolves to whether the change was still called for. */
async function attempt(
  change: Change,
  { observe }: ChangeContext,
  hold: () => Promise<void>,
): Promise<boolean> {
  await hold();
  const seen = await observe();
  if (!seen.cluster) return false;
  const facts = { ...seen, cluster: await confirm(seen.cluster, seen.node.access) };
  const decision = decide(facts);
  if (!isChange(decision) || !isSameChange(decision, change)) return false;
  // Probing can outlast the lease. If another took it meanwhile, the membership may have moved.
  await hold();
  const current = await confirm(facts.cluster, facts.node.access);
  if (JSON.stringify(current.members) !== JSON.stringify(facts.cluster.members)) return false;
  await EtcdClient.use(pickEndpoint(current), facts.node.access, (client) =>
    send(client, decision, facts),
  );
  return true;
}

/** Makes one membership change, under the lease. */
export async function makeChange(
  change: Change,
  { node, view }: Facts,
  context: ChangeContext,
): Promise<void> {
  const { link, signal } = context;
  const { lease, busyTick } = timingOf(node.deadAfter);
  const holder = `${node.name} at ${node.peerUrls.join(",")}`;
  // A member's own address concerns nobody else, and it must be able to start without the service.
  const needsLease = change.kind !== "update-url" || (view !== null && !view.endedAt);
  const hold = async (): Promise<void> => (needsLease ? link.holdLease(holder, lease) : undefined);
  try {
    if (!(await attempt(change, context, hold)) || change.kind !== "replace") return;
    // The lease is kept, so that the freed place goes to the node that freed it.
    for (let waited = 0; waited < settleTime && !signal.aborted; waited += busyTick) {
      if (
        (await attempt({ kind: "add-learner" }, context, hold).catch(() => undefined)) !== undefined
      )
        return;
      await sleep(busyTick);
    }
  } finally {
    if (needsLease) await link.releaseLease(holder);
  }
}
