import { setTimeout as sleep } from "node:timers/promises";
import type { Access } from "../etcd/live/access.ts";
import { EtcdClient } from "../etcd/live/client.ts";
import type { LiveCluster } from "../etcd/live/survey.ts";
import type { ClusterMember } from "../etcd/member.ts";
import { type Peer, sharesUrl } from "../etcd/peer.ts";
import { randomName } from "../tokens/names.ts";
import { labelOf, leadsOf, pickEndpoint, reachCluster, votersOf } from "./cluster.ts";
import { TokenLink } from "./token-link.ts";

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

/** A refusal that trying again would not change. */
class UnsafeDeparture extends Error {}

const leaseDuration = 20_000;
const patience = 60_000;

/** Plans a removal, and refuses one after which the members that answer would be no quorum. */
export function planDeparture({ members, nodes, leaderId }: LiveCluster, name: string): Departure {
  const [member, namesake] = members.filter((each) => each.name === name || each.id === name);
  if (namesake) throw new UnsafeDeparture(`two members are named ${name}: give the id of one`);
  const remaining = members.filter((each) => each !== member);
  if (!member || member.isLearner) return { member: member ?? null, newLeader: null, remaining };
  const voters = votersOf(remaining);
  if (voters.length === 0)
    throw new UnsafeDeparture(
      `${name} is the last voting member, and holds the cluster's only data`,
    );
  const indexOf = ({ id }: ClusterMember): number =>
    nodes.find((node) => node.memberId === id && node.leaderId)?.raftIndex ?? -1;
  const healthy = voters
    .filter((voter) => indexOf(voter) >= 0)
    .sort((a, b) => indexOf(b) - indexOf(a));
  if (healthy.length <= voters.length / 2) {
    const down = voters
      .filter((voter) => !healthy.includes(voter))
      .map(labelOf)
      .join(", ");
    throw new UnsafeDeparture(
      `without ${name} only ${healthy.length} of ${voters.length} members would answer, which is no quorum. First bring back or remove ${down}`,
    );
  }
  return { member, newLeader: leaderId === member.id ? (healthy[0] ?? null) : null, remaining };
}

/** Removes a member: under the token's lease, leadership first, and marked so that its agent stays away. */
export async function leave({
  url,
  endpoints,
  name,
  access,
  dryRun,
}: LeaveOptions): Promise<Departure> {
  const link = url === undefined ? undefined : new TokenLink(url, access);
  const holder = `muster leave ${randomName().slice(0, 6)}`;
  let view = await link?.show();
  if (view && view.state !== "complete")
    throw new Error(`the token is ${view.state}, and so has no cluster to leave`);
  const reach = (): Promise<LiveCluster> =>
    reachCluster(
      { ...leadsOf(view ?? null), named: endpoints },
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
  if (dryRun) return first;

  // A standby of the same name at another address is the member's successor.
  const marks: Peer[] = first.member
    ? [{ ...first.member, name: first.member.name || name }]
    : standbys;
  let { newLeader } = first;
  const attempt = async (): Promise<Departure | undefined> => {
    await link?.holdLease(holder, leaseDuration);
    view = await link?.show();
    const cluster = await reach();
    const next = planDeparture(cluster, first.member?.id ?? idIn(cluster));
    await link?.holdLease(holder, leaseDuration);
    // Before the removal, or its agent could come straight back.
    for (const peer of marks) await link?.markLeft(peer);
    const { member, newLeader: heir } = next;
    if (!member) return next;
    newLeader = heir ?? newLeader;
    if (heir)
      await EtcdClient.use(pickEndpoint(cluster), access, (client) => client.moveLeader(heir.id));
    else
      await EtcdClient.use(pickEndpoint(cluster, member.id), access, (client) =>
        client.remove(member.id),
      );
    return undefined;
  };
  const deadline = Date.now() + patience;
  try {
    for (;;) {
      const done = await attempt().catch((error: Error) => {
        // A request can time out and still have worked, so each failure is followed by a fresh look.
        if (
          error instanceof UnsafeDeparture ||
          /permission denied|user name/.test(error.message) ||
          Date.now() > deadline
        )
          throw error;
        return sleep(500, undefined);
      });
      if (done) return { member: first.member, newLeader, remaining: done.remaining };
    }
  } catch (error) {
    if (first.member) await link?.allowBack(first.member.name || name).catch(() => {});
    throw error;
  } finally {
    await link?.releaseLease(holder);
  }
}
