import { hasAddress } from "../../etcd/listen.ts";
import type { LiveCluster } from "../../etcd/live/clusters.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { type Peer, parsePeers, sameUrls, sharesUrl } from "../../etcd/peer.ts";
import { rancherOf } from "../../etcd/rancher.ts";
import { findUrlFault, isLocalOnly, splitUrl } from "../../etcd/urls.ts";
import type { NodeConfig } from "../../node-config/node-config.ts";
import type { Evidence, Subject } from "../evidence.ts";
import { configuredPeerUrls, selfIn } from "./subjects.ts";

/** The cluster that `initial-cluster` describes. What k3s and RKE2 write there is no operator's intent. */
export function listedPeers(config: NodeConfig | null): Peer[] {
  const peers = parsePeers(config?.settings["initial-cluster"] ?? "");
  const isUsable = peers.every(({ peerUrls }) => !peerUrls.some(findUrlFault));
  return isUsable && !rancherOf(config?.dataDir) ? peers : [];
}

/** Whether a list has a node, by its name or by an address. */
export function isAmong(node: Peer, peers: readonly Peer[]): boolean {
  return peers.some((peer) => peer.name === node.name || sharesUrl(peer, node));
}

/** Whether the node's cluster has never had another member. */
export function isSolitary(subject: Subject): boolean {
  const { members = [], removedIds = [], pending = [] } = subject.dir?.membership ?? {};
  return (
    members.length === 1 && !!selfIn(members, subject) && removedIds.length + pending.length === 0
  );
}

/** Whether it founded a cluster by itself, though its settings list several. Its own cluster may have grown since this dir was written. */
export function hasBootedAlone(subject: Subject, { survey }: Evidence): boolean {
  const hasGrown = survey?.probes.some(
    ({ clusterId, members }) => clusterId === subject.clusterId && members.length > 1,
  );
  return isSolitary(subject) && listedPeers(subject.config).length > 1 && !hasGrown;
}

/** Whether etcd may resolve two URLs to one: a name against an address, or a short name against a full one. */
function mayResolveAlike(one: string, other: string): boolean {
  const [a, b] = [splitUrl(one), splitUrl(other)];
  const isAlias =
    hasAddress(one) !== hasAddress(other) ||
    `${a.host}.`.startsWith(`${b.host}.`) ||
    `${b.host}.`.startsWith(`${a.host}.`);
  return (
    isAlias && a.scheme === b.scheme && a.port === b.port && isLocalOnly(one) === isLocalOnly(other)
  );
}

function ownEntry({ config }: Subject): Peer | undefined {
  return listedPeers(config).find(({ name }) => name === config?.name);
}

/** The node's configured peer URLs, as these members spell them. etcd records `initial-cluster`'s, if they resolve to the advertised ones. */
export function peerUrlsAmong(
  subject: Subject,
  members: readonly ClusterMember[],
): string[] | undefined {
  const configured = configuredPeerUrls(subject);
  const listed = ownEntry(subject)?.peerUrls ?? [];
  const isAlias =
    listed.length === configured?.length &&
    listed.every((url) => configured.some((own) => mayResolveAlike(own, url)));
  return isAlias && members.some(({ peerUrls }) => sameUrls(peerUrls, listed))
    ? listed
    : configured;
}

/** The member that a cluster has at the node's configured address. */
export function seatAtAddress<Listed extends ClusterMember>(
  subject: Subject,
  members: readonly Listed[],
): Listed | undefined {
  const peerUrls = peerUrlsAmong(subject, members) ?? ownEntry(subject)?.peerUrls ?? [];
  return members.find((member) => sharesUrl(member, { peerUrls }));
}

/** The node's configured peer URLs, if they are not those that its cluster has for it. */
export function findMovedUrls(
  subject: Subject,
  cluster: LiveCluster | undefined,
): string[] | undefined {
  const members = cluster?.clusterId === subject.clusterId ? cluster.members : subject.members;
  const configured = peerUrlsAmong(subject, members);
  const recorded = selfIn(members, subject)?.peerUrls;
  return recorded && configured && !sameUrls(configured, recorded) ? configured : undefined;
}
