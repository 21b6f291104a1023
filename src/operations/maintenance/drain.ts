import { type Seat, seatsOf, whyNotDrain } from "../../etcd/cluster.ts";
import type { Access } from "../../etcd/live/access.ts";
import { isServingAt } from "../../etcd/live/client.ts";
import type { LiveCluster } from "../../etcd/live/clusters.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { whyNotUpgrade } from "../../etcd/version-rules.ts";
import { execute } from "../execute.ts";
import { keepTrying } from "../keep-trying.ts";
import { Unplannable } from "../operation.ts";
import { confirm } from "../reach-cluster.ts";
import { handOver } from "../recipes/members.ts";
import { ClusterSession, type ClusterTarget, findNamed, type Look } from "./cluster-session.ts";

/** Which node to drain. Times are in milliseconds. */
export interface DrainOptions extends ClusterTarget {
  name: string;
  /** How long it is not replaced. */
  duration: number;
  /** How long to wait for a safe moment. */
  wait: number;
  /** Told each new reason for waiting. */
  onWait(reason: string): void;
}

/** A node that may now be stopped. */
export interface Drained {
  /** Null for a standby, which needs no drain. */
  member: ClusterMember | null;
  newLeader: string | null;
  /** Why it must not come back on the next minor version of etcd. */
  upgradeObstacle?: string | undefined;
}

/** The members, of which only those are up that can answer a read. */
function servingSeats(cluster: LiveCluster, access: Access): Promise<Seat[]> {
  const serves = ({ endpoint, isLearner }: Seat): Promise<boolean> | boolean =>
    endpoint !== undefined && !isLearner && isServingAt(endpoint, access);
  return Promise.all(seatsOf(cluster).map(async (seat) => ({ ...seat, isUp: await serves(seat) })));
}

/** Resolves once a node can be stopped without an outage, and keeps it from being replaced meanwhile. */
export async function drain(options: DrainOptions): Promise<Drained> {
  const { name, access } = options;
  const session = new ClusterSession("drain", options);
  const first = await session.firstLook();
  const member = findNamed(first, name);
  if (!member) return { member: null, newLeader: null };
  const requireSafe = async ({ view, cluster }: Look): Promise<Seat[]> => {
    const seats = await servingSeats(cluster, access);
    if (!seats.some(({ id }) => id === member.id))
      throw new Unplannable("it is no longer a member");
    const obstacle = whyNotDrain(member, seats);
    // No waiting makes a cluster of one or two survive a stop.
    if (obstacle && Math.max(seats.length, view?.targetSize ?? 0) < 3)
      throw new Unplannable(obstacle);
    if (obstacle) throw new Error(obstacle);
    return seats;
  };
  const attempt = async (look: Look, renew: () => Promise<void>): Promise<Drained> => {
    const seats = await requireSafe(look);
    const operations = handOver(seats, member);
    await renew();
    await execute(operations, access);
    const after = await confirm(look.cluster, access);
    if (after.leaderId === member.id) throw new Error(`${name} still leads`);
    await session.token?.drain(member.name || name, options.duration);
    const heir =
      look.cluster.leaderId === member.id
        ? after.members.find(({ id }) => id === after.leaderId)
        : undefined;
    return { member, newLeader: heir?.name ?? null, upgradeObstacle: whyNotUpgrade(look.cluster) };
  };
  let lastReason = "";
  return keepTrying(options.wait, async () => {
    try {
      const look = await session.look();
      const drained = look.view?.drain?.name;
      if (drained && drained !== member.name)
        throw new Error(`${drained} is drained, and not back yet`);
      // First without the lease, which the replacement that this waits for needs.
      await requireSafe(look);
      return await session.underLease(member.name || name, attempt);
    } catch (error) {
      const { message } = error as Error;
      if (message !== lastReason && !(error instanceof Unplannable)) options.onWait(message);
      lastReason = message;
      throw error;
    }
  }).catch((error: Error) => {
    throw new Error(`${name} was not drained, so do not stop it: ${error.message}`);
  });
}
