import type { Peer } from "./peer.ts";

/** A member of a cluster, as etcd itself records it. Ids are hex, as etcd prints them. */
export interface ClusterMember {
  id: string;
  /** Empty until the member has started. */
  name: string;
  peerUrls: string[];
  clientUrls: string[];
  isLearner: boolean;
}

/** A node as it is, or is to be. A name or a list of URLs is empty if it is not known. */
export interface EtcdNode extends Peer {
  clientUrls: string[];
  /** The client URL at which it answered. */
  endpoint?: string | undefined;
  /** Whatever listen URLs its machine has were not made for these addresses. */
  hasNewAddress?: boolean;
}

/** A member as etcd's APIs send it, and as its files hold it. */
export interface WireMember {
  name?: string;
  peerURLs?: string[] | null | undefined;
  clientURLs?: string[] | null | undefined;
  isLearner?: boolean;
}

/** A member from any of etcd's APIs and files, which differ only in how they write the id. */
export function toMember(id: string, wire: WireMember): ClusterMember {
  const [peerUrls, clientUrls] = [wire.peerURLs ?? [], wire.clientURLs ?? []];
  return { id, name: wire.name ?? "", peerUrls, clientUrls, isLearner: wire.isLearner ?? false };
}

/** A member's name, or its address while it has none. */
export function labelOf({ name, peerUrls }: Peer): string {
  return name || peerUrls.join(",");
}

/** Members' labels, for a sentence. */
export function namesOf(members: readonly Peer[]): string {
  return members.map(labelOf).join(", ");
}

/** A member publishes its client URLs when it first serves; founders have a name from the start. */
export function hasStarted({ clientUrls }: EtcdNode): boolean {
  return clientUrls.length > 0;
}

/** A node that a token lists, as a member of its cluster. */
export function asMember({ id, name, peerUrls }: Peer & { id: string | null }): ClusterMember {
  return { id: id ?? "", name, peerUrls, clientUrls: [], isLearner: false };
}
