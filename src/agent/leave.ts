import pRetry from "p-retry";
import { TokenClient } from "../api/token-client.ts";
import { seatsOf } from "../etcd/cluster.ts";
import type { Access } from "../etcd/live/access.ts";
import type { LiveCluster } from "../etcd/live/clusters.ts";
import { isDenied } from "../etcd/live/failure.ts";
import { type ClusterMember, labelOf } from "../etcd/member.ts";
import { type Peer, sharesUrl } from "../etcd/peer.ts";
import { execute } from "../operations/execute.ts";
import { type ClusterOperation, Unplannable } from "../operations/operation.ts";
import { reachCluster } from "../operations/reach-cluster.ts";
import { findMember, removeMember } from "../operations/recipes/members.ts";
import { randomName } from "../tokens/names.ts";
import { addressesOf } from "./addresses.ts";

/** Who leaves which cluster. */
export interface LeaveOptions {
  url: string | undefined;
  endpoints: readonly string[];
  /** The member's name or id. */
  name: string;
  access: Access;
  dryRun: boolean;
}

/** What leaving takes. */
export interface Departure {
  /** Null if it is no member, or no longer one. */
  member: ClusterMember | null;
  /** Who takes over, if it is the leader. */
  newLeader: ClusterMember | null;
  remaining: ClusterMember[];
}

const leaseDuration = 20_000;
const patience = 60_000;

/** Plans a removal, or refuses one that is not safe. */
export function planDeparture(
  cluster: LiveCluster,
  name: string,
): Departure & { operations: ClusterOperation[] } {
  const member = findMember(cluster.members, name) ?? null;
  const remaining = cluster.members.filter((each) => each !== member);
  const operations = member ? removeMember(seatsOf(cluster), member) : [];
  const heir = member?.id === cluster.leaderId ? operations[0]?.via[0] : undefined;
  return {
    member,
    newLeader: remaining.find((each) => heir && sharesUrl(each, heir)) ?? null,
    remaining,
    operations,
  };
}

/** Removes a member: under the token's lease, leadership first, and marked so that its agent stays away. */
export async function leave({
  url,
  endpoints,
  name,
  access,
  dryRun,
}: LeaveOptions): Promise<Departure> {
  const link = url === undefined ? undefined : new TokenClient(url, access);
  const holder = `muster leave ${randomName().slice(0, 6)}`;
  let view = await link?.show();
  if (view && view.state !== "complete")
    throw new Error(`the token is ${view.state}, and so has no cluster to leave`);
  const reach = (): Promise<LiveCluster> =>
    reachCluster(
      { ...addressesOf(view ?? null), named: endpoints },
      view?.clusterId ?? undefined,
      access,
    );
  const standbys = view?.agents.filter((agent) => agent.name === name) ?? [];
  // A member that has just been added has no name yet.
  const idIn = ({ members }: LiveCluster): string =>
    members.find(
      (member) => member.name === "" && standbys.some((agent) => sharesUrl(agent, member)),
    )?.id ?? name;
  const initial = await reach();
  const first = planDeparture(
    initial,
    initial.members.some((member) => member.name === name) ? name : idIn(initial),
  );
  if (
    view &&
    !first.member &&
    standbys.length === 0 &&
    !view.left.some((peer) => peer.name === name)
  ) {
    throw new Error(
      `no member or agent is named ${name}. The members are ${first.remaining.map(labelOf).join(", ")}`,
    );
  }
  if (dryRun)
    return { member: first.member, newLeader: first.newLeader, remaining: first.remaining };

  // A standby of the same name at another address is the member's successor.
  const marks: Peer[] = first.member
    ? [{ ...first.member, name: first.member.name || name }]
    : standbys;
  let { newLeader } = first;
  const attempt = async (): Promise<Departure> => {
    await link?.holdLease({ holder, duration: leaseDuration });
    view = await link?.show();
    const cluster = await reach();
    const next = planDeparture(cluster, first.member?.id ?? idIn(cluster));
    await link?.holdLease({ holder, duration: leaseDuration });
    // Before the removal, or its agent could come straight back.
    for (const peer of marks) await link?.markLeft(peer);
    newLeader = next.newLeader ?? newLeader;
    await execute(next.operations, access);
    return { member: first.member, newLeader, remaining: next.remaining };
  };
  try {
    // A request can time out and still have worked, so each try takes a fresh look.
    return await pRetry(attempt, {
      retries: Number.POSITIVE_INFINITY,
      maxRetryTime: patience,
      minTimeout: 500,
      factor: 1,
      shouldRetry: ({ error }) => !(error instanceof Unplannable || isDenied(error)),
    });
  } catch (error) {
    if (first.member) await link?.allowBack(first.member.name || name).catch(() => {});
    throw error;
  } finally {
    await link?.releaseLease(holder);
  }
}
