import { deriveClusterId, deriveMemberId, looksLikeId } from "../etcd/ids.ts";
import { parsePeer } from "../etcd/peer.ts";
import type { Entry, Member } from "./token.ts";

/** The spelling of the token that these nodes hashed, if any of their ids reveals it. */
export function seedOf(entries: readonly Entry[]): string | undefined {
  return entries.find((entry) => entry.seed !== undefined)?.seed;
}

/** The spelling that a node hashed into its key, if it is among these. */
export function traceSeed(
  { key, value }: Pick<Entry, "key" | "value">,
  spellings: Iterable<string>,
): string | undefined {
  if (!/^[0-9a-f]{1,16}$/.test(key)) return undefined;
  const { peerUrls } = parsePeer(value);
  for (const spelling of spellings) {
    if (deriveMemberId(peerUrls, spelling) === key) return spelling;
  }
  return undefined;
}

/** The nodes behind entries. etcd registers under its id; a script may use any key. */
export function membersOf(entries: readonly Entry[]): Member[] {
  const seed = seedOf(entries);
  return entries.map(({ key, value, source, at }) => {
    const { name, peerUrls } = parsePeer(value);
    const derived = seed === undefined ? null : deriveMemberId(peerUrls, seed);
    return { id: looksLikeId(key) ? key : derived, name, peerUrls, source, at };
  });
}

/** The id of the cluster that these entries found. etcd ignores the keys and hashes the URLs. */
export function clusterIdOf(entries: readonly Entry[]): string | null {
  const seed = seedOf(entries);
  const ids = entries.map((entry) =>
    seed === undefined || entry.seed === seed
      ? entry.key
      : deriveMemberId(parsePeer(entry.value).peerUrls, seed),
  );
  return ids.every(looksLikeId) ? deriveClusterId(ids) : null;
}
