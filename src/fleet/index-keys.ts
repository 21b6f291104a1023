import { noCluster } from "../cluster/cluster.ts";
import { onceEach } from "../cluster/health/once.ts";
import { limits } from "../discovery/limits.ts";
import { logLabel } from "../discovery/paths.ts";
import { listedEntries } from "../discovery/token.ts";
import { type Peer, parsePeer } from "../etcd/peer.ts";
import type { Records } from "./records.ts";
import type { SearchTerm } from "./search-term.ts";
import { labelPairs } from "./tags.ts";

// A token has any number of labels and nodes, so no column can hold them. They are its keys in one index.
// A write removes the keys that the old records yield, so a change to these rules needs a migration.

const urlsPerNode = 4;

/** A name, an address or a part of a path as searches compare it, so that a URL finds its host. */
export function searchKey(text: string): string {
  const bare = text
    .trim()
    .toLowerCase()
    .replace(/^\w+:\/\/|^\/+|(?<!\/)\/+$|[[\]]/g, "");
  return `s ${bare.slice(0, limits.nameBytes).replace(/\p{Cc}|\p{Cs}/gu, "?")}`;
}

/** The key of a label given as `KEY=VALUE`. */
export function labelKey(pair: string): string {
  return `l ${pair}`;
}

/** Whoever is, or is awaited as, one of a token's nodes. */
function nodesOf({ token, cluster }: Records): (Peer & { clientUrls?: string[] })[] {
  const awaited = token.founding
    ? undefined
    : token.ancestors.find(({ members }) => members.length > 0);
  return [
    ...(cluster.roster?.members ?? []),
    ...cluster.agents,
    ...listedEntries(token).map(({ value }) => parsePeer(value)),
    ...(awaited?.members ?? []),
  ];
}

/** What a search finds a token by, besides its id, under each one's key. */
export function searchTermsOf(records: Records): Map<string, SearchTerm> {
  const { token, cluster, tags } = records;
  const terms = new Map<string, SearchTerm>();
  const seen = new Set([""]);
  const add = (field: SearchTerm["field"], text = "", node = ""): void => {
    if (seen.has(text) || terms.size >= limits.searchKeys) return;
    seen.add(text);
    const key = searchKey(text);
    if (!terms.has(key)) terms.set(key, node ? { field, text, node } : { field, text });
  };
  add("name", tags.name);
  // An alert names a cluster by these. A minted token's short form is the start of its id.
  if (cluster !== noCluster) {
    add("cluster", token.founding?.clusterId ?? "");
    if (!token.minted) add("cluster", logLabel(token));
  }
  const segments = token.minted ? [] : token.id.split("/");
  for (const index of segments.keys()) add("path", segments.slice(index).join("/"));
  for (const { name, peerUrls, clientUrls = [] } of nodesOf(records)) {
    add("node", name);
    for (const urls of [peerUrls, clientUrls])
      for (const url of urls.slice(0, urlsPerNode)) add("address", url, name);
  }
  return terms;
}

/** Every key of a token. A write asks for those before and after it, to weigh them and to store them. */
export const indexKeysOf: (records: Records) => readonly string[] = onceEach((records: Records) => [
  ...labelPairs(records.tags.labels).map(labelKey),
  ...[...searchTermsOf(records).keys()].sort(),
]);
