import { execute } from "../../operations/execute.ts";
import { keepTrying } from "../../operations/keep-trying.ts";
import { confirm } from "../../operations/reach-cluster.ts";
import { findMembers, leastTimeout, reconnect } from "../../operations/readdress/readdress.ts";
import { decide } from "../decide/decide.ts";
import { type Change, type Facts, isChange, type Readdress } from "../facts.ts";
import { type NodeSettings, timingOf, tokenClientOf } from "../settings/node.ts";

/** What a change needs besides the decision. */
export interface ChangeContext {
  observe(): Promise<Facts>;
  signal: AbortSignal;
}

// etcd refuses a change until every voter has been connected for 5 s.
const settleTime = 15_000;

type ChangeKind = Pick<Change, "kind" | "member">;

function isSameChange(a: Change, b: ChangeKind): boolean {
  return a.kind === b.kind && a.member?.id === b.member?.id;
}

/** Decides again on a membership that is read under the lease. Resolves to whether the change was still called for. */
async function attempt(
  change: ChangeKind,
  { observe }: ChangeContext,
  holdLease: () => Promise<void>,
): Promise<boolean> {
  await holdLease();
  const seen = await observe();
  if (!seen.cluster) throw new Error("no member named a leader on the second look");
  const facts = { ...seen, cluster: await confirm(seen.cluster, seen.node.access) };
  const decision = decide(facts);
  if (!isChange(decision) || !isSameChange(decision, change)) return false;
  // Probing can outlast the lease. If another took it meanwhile, the membership may have moved.
  await holdLease();
  const current = await confirm(facts.cluster, facts.node.access);
  if (JSON.stringify(current.members) !== JSON.stringify(facts.cluster.members)) return false;
  await execute(decision.operations, facts.node.access);
  return true;
}

/** Does some work, which takes and renews the lease as it needs to, and then gives that up. */
export async function withLease(
  node: NodeSettings,
  terms: { duration: number; ignoresDrain: boolean },
  work: (holdLease: () => Promise<void>) => Promise<void>,
): Promise<void> {
  const token = tokenClientOf(node);
  // The service knows a drained node's own changes by this form.
  const holder = `${node.name} at ${node.peerUrls.join(",")}`;
  try {
    await work(() => token.holdLease({ holder, ...terms }));
  } finally {
    await token.releaseLease(holder);
  }
}

/** Makes one membership change, under the lease. */
export function makeChange(
  change: Change,
  { node, view }: Facts,
  context: ChangeContext,
): Promise<void> {
  const { lease, busyTick } = timingOf(node.deadAfter);
  const work = async (holdLease: () => Promise<void>): Promise<void> => {
    if (!(await attempt(change, context, holdLease)) || change.kind !== "replace") return;
    // The lease is kept, so that the freed place goes to the node that freed it.
    await keepTrying(settleTime, () => attempt({ kind: "add-learner" }, context, holdLease), {
      pause: busyTick,
      signal: context.signal,
    });
  };
  const isOwnAddress = change.kind === "update-url";
  // A member's own address concerns nobody else, and it must be able to start without the service.
  return isOwnAddress && (view === null || view.endedAt)
    ? work(async () => {})
    : withLease(node, { duration: lease, ignoresDrain: isOwnAddress }, work);
}

/** Does what `muster readdress` does. The lease keeps two agents from taking the streams from each other. */
export function readdress(
  { clusterId, peerUrls }: Readdress,
  { node }: Facts,
  { signal }: ChangeContext,
): Promise<void> {
  const search = { clusterId, peerUrls, own: node, access: node.access };
  const duration = Math.max(timingOf(node.deadAfter).lease, 3 * leastTimeout);
  return withLease(node, { duration, ignoresDrain: true }, async (holdLease) => {
    await holdLease();
    await reconnect(await findMembers(search), search, { signal, holdLease });
  });
}
