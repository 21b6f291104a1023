import pRetry from "p-retry";
import { type Signature, TokenClient } from "../../api/token-client.ts";
import type { TokenView } from "../../api/token-view.ts";
import { randomId } from "../../discovery/paths.ts";
import type { Access } from "../../etcd/live/access.ts";
import { type ClusterMember, namesOf } from "../../etcd/member.ts";
import { sharesUrl } from "../../etcd/peer.ts";
import { mayPass } from "../keep-trying.ts";
import { Unplannable } from "../operation.ts";
import { type ConfirmedCluster, reachCluster } from "../reach-cluster.ts";
import { findMember } from "../recipes/members.ts";

/** How a command finds its cluster. */
export interface ClusterTarget {
  url: string | undefined;
  endpoints: readonly string[];
  access: Access;
  /** For the service, if not `access`. */
  serviceAccess?: Access;
  signature?: Signature;
}

/** One look at a token and its cluster. */
export interface Look {
  view: TokenView | undefined;
  cluster: ConfirmedCluster;
}

const leaseDuration = 20_000;

/** What `muster leave` and `muster drain` share: a cluster, its token if it has one, and the lease. */
export class ClusterSession {
  readonly token: TokenClient | undefined;
  readonly #target: ClusterTarget;
  readonly #holder: string;

  constructor(command: string, target: ClusterTarget) {
    const { url, access, serviceAccess = access } = target;
    this.token =
      url === undefined ? undefined : new TokenClient(url, serviceAccess, target.signature);
    this.#target = target;
    this.#holder = `muster ${command} ${randomId().slice(0, 6)}`;
  }

  async look(): Promise<Look> {
    const { endpoints, access } = this.#target;
    const view = await this.token?.show();
    if (view && view.state !== "complete")
      throw new Unplannable(`the token is ${view.state}, and so has no cluster`);
    return { view, cluster: await reachCluster(view, endpoints, access) };
  }

  /** Fails soon on a wrong URL or certificate, but outlasts a member that stops while it is asked. */
  firstLook(): Promise<Look> {
    return pRetry(() => this.look(), { retries: 2, minTimeout: 300, shouldRetry: mayPass });
  }

  /** Makes a change for one node under the lease, on a fresh look. `renew` is for just before the change. */
  async underLease<Result>(
    node: string,
    change: (look: Look, renew: () => Promise<void>) => Promise<Result>,
  ): Promise<Result> {
    const renew = async (): Promise<void> =>
      this.token?.holdLease({ holder: this.#holder, duration: leaseDuration, node });
    await renew();
    try {
      return await change(await this.look(), renew);
    } finally {
      await this.token?.releaseLease(this.#holder);
    }
  }
}

/** The member that a name or id means. One that has just been added has only its agent's name. */
export function findNamed(
  { view, cluster: { members } }: Look,
  name: string,
): ClusterMember | undefined {
  const agents = view?.agents.filter((agent) => agent.name === name) ?? [];
  const member =
    findMember(members, name) ??
    members.find((each) => each.name === "" && agents.some((agent) => sharesUrl(agent, each)));
  if (view && !member && agents.length === 0 && !view.left.some((peer) => peer.name === name))
    throw new Unplannable(
      `no member or agent is named ${name}. The members are ${namesOf(members)}`,
    );
  return member;
}
