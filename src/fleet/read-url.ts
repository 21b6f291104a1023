import { withEvent } from "../discovery/lifecycle.ts";
import { randomId } from "../discovery/paths.ts";
import type { Requester } from "../discovery/policy.ts";
import type { Token } from "../discovery/token.ts";
import { requireLive } from "../discovery/token.ts";
import { lookalikesIn, type Mask, mask, maskOf } from "../text/mask.ts";
import type { Changes, Records } from "./records.ts";
import { labelPairs, type Tags } from "./tags.ts";

/** A new read id has 96 random bits. It starts with the time, so that a commit's mints share one page of its index. */
export function newReadId(now: number): string {
  return (Math.floor(now) >>> 0).toString(16).padStart(8, "0") + randomId().slice(8);
}

/** The URL that only reads. It cannot be turned back into the token. */
export function readUrlOf({ readId }: Tags, baseUrl: string): string | null {
  return readId === undefined ? null : `${baseUrl}/api/v1/read/${readId}`;
}

/** Whether a successor may still have the read URL that the old token showed. */
export function keepsReadUrl({ tags }: Records): boolean {
  return tags.readId !== undefined && !tags.isReadIdReplaced;
}

/** What the answer to a rotation says of that. */
export function readUrlNote(successor: Records): string | undefined {
  return keepsReadUrl(successor)
    ? "The read URL still works, also for whoever saw it through the old token. To end it, repeat this rotation with replaceReadUrl=true"
    : undefined;
}

/** Gives a token a new read URL, which ends the old one. */
export function replaceReadUrl(
  { token, tags }: Records,
  readId: string,
  requester: Requester,
): Changes {
  return {
    token: withEvent(requireLive(token), requester, "edited", "its read URL was replaced"),
    tags: { ...tags, readId, isReadIdReplaced: true },
  };
}

/** What gives a token away, in this life or an earlier one. A short chosen name is no secret from whoever sees the nodes' names, and only its path is. */
export function spellingsOfToken({ id, ancestors }: Token): string[] {
  return [...new Set([id, ...ancestors.map((life) => life.token)])].flatMap((each) => {
    const last = each.slice(each.lastIndexOf("/") + 1);
    return [...(each.startsWith("/") ? [each] : []), ...(last.length >= 16 ? [last] : [])];
  });
}

/** A node, as it is shown. */
interface NamedNode {
  name: string;
  zone?: string | undefined;
  peerUrls: string[];
  clientUrls: string[];
  metricsUrl?: string | undefined;
}

/** The mask for all that is told of a cluster to those who must not have its token. Its nodes can still be told apart, and reached. */
export function maskForCluster({ token, tags }: Records, nodes: readonly NamedNode[]): Mask {
  const names = nodes.flatMap(({ name, zone = "", peerUrls, clientUrls, metricsUrl = "" }) => [
    ...[name, zone],
    ...[...peerUrls, ...clientUrls, metricsUrl].map((url) => url.split("/", 3)[2] ?? ""),
  ]);
  const spared = lookalikesIn([...names, tags.name ?? "", ...labelPairs(tags.labels)]);
  const tokens = [...spellingsOfToken(token), tags.readId ?? ""];
  const forWords = maskOf({ tokens, spared });
  // Hosts are often named after a token that is itself made of words, however long.
  const isRandom = (spelling: string): boolean =>
    /[a-f\d]{16}/i.test(spelling) || mask(spelling) !== spelling;
  const forAddresses = maskOf({ tokens: tokens.filter(isRandom), spared });
  return (text) => (/^https?:\/\/[\w.:[\]-]+\/?$/.test(text) ? forAddresses : forWords)(text);
}
