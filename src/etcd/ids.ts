import { hash } from "node:crypto";

/** The seed of a cluster that was given no `--initial-cluster-token`. */
export const defaultSeed = "etcd-cluster";

function idOf(input: string | Buffer): string {
  return BigInt(`0x${hash("sha1", input).slice(0, 16)}`).toString(16);
}

/**
 * The id that etcd gives a founding member. The seed is the discovery URL exactly as typed, the
 * bare token in v3 discovery, or `--initial-cluster-token`.
 */
export function deriveMemberId(peerUrls: readonly string[], seed: string): string {
  return idOf(peerUrls.toSorted().join("") + seed);
}

/** The id of the cluster that these members found. */
export function deriveClusterId(memberIds: readonly string[]): string {
  const padded = memberIds.map((id) => id.padStart(16, "0")).sort();
  return idOf(Buffer.from(padded.join(""), "hex"));
}

/** Whether text reads as a hashed id. etcd drops leading zeros, so a few digits may be missing. */
export function looksLikeId(text: string): boolean {
  return /^[0-9a-f]{10,16}$/.test(text);
}

/** An id as etcd prints it, from the decimal that its APIs send. */
export function idFromDecimal(decimal: string): string {
  return BigInt(decimal).toString(16);
}

/** An id as etcd's APIs take it. */
export function idToDecimal(id: string): string {
  return BigInt(`0x${id}`).toString();
}

/** All that a cluster's id derives from. */
export interface Origin {
  seed: string;
  /** Of each founder. */
  peerUrls: string[][];
}

/** The id of the cluster with this origin. */
export function clusterIdFrom({ seed, peerUrls }: Origin): string {
  return deriveClusterId(peerUrls.map((urls) => deriveMemberId(urls, seed)));
}
