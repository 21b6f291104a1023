import { findUrlFault } from "./urls.ts";

/** A node as discovery and `--initial-cluster` describe it. */
export interface Peer {
  name: string;
  peerUrls: string[];
}

const unfilledName =
  /^[\w.-]*(\$[A-Za-z_]|\$\{\w+\}|\{[A-Z_0-9]+\}|\{\{[^{}]*\}\}|%[A-Za-z]\b)[\w.-]*$/;

function splitPairs(value: string): [name: string, url: string][] {
  return value
    .split(",")
    .filter((pair) => pair !== "")
    .map((pair) => {
      const equals = pair.indexOf("=");
      return equals < 0 ? [pair, ""] : [pair.slice(0, equals), pair.slice(equals + 1).trim()];
    });
}

/** Reads `name=url[,name=url]`. URLs keep their exact text, because ids hash it. */
export function parsePeer(value: string): Peer {
  const pairs = splitPairs(value);
  return { name: pairs[0]?.[0] ?? "", peerUrls: pairs.map(([, url]) => url) };
}

/** Reads `--initial-cluster`, where a name stands once for each of its URLs. */
export function parsePeers(value: string): Peer[] {
  const urls = new Map<string, string[]>();
  for (const [name, url] of splitPairs(value)) urls.set(name, [...(urls.get(name) ?? []), url]);
  return Array.from(urls, ([name, peerUrls]) => ({ name, peerUrls }));
}

/** Writes peers in the form of `--initial-cluster`, which for one peer is its discovery value. */
export function formatPeers(peers: readonly Peer[]): string {
  return peers
    .flatMap(({ name, peerUrls }) => peerUrls.toSorted().map((url) => `${name}=${url}`))
    .join(",");
}

/** Why a discovery value does not describe one usable node, with the fix. */
export function findPeerFault(value: string): string | undefined {
  const pairs = splitPairs(value);
  const name = pairs[0]?.[0];
  if (name === undefined || pairs.some(([, url]) => url === "")) {
    return "the value must be NAME=PEER_URL, such as infra0=http://10.0.0.1:2380, with no comma in the name";
  }
  if (name === "") return "the node's name is empty: set --name";
  if (unfilledName.test(name)) {
    return `the name ${JSON.stringify(name)} holds a variable that was never filled in: fix --name`;
  }
  if (pairs.some(([other]) => other !== name)) {
    return "the value names more than one node: register each under its own key";
  }
  if (new Set(pairs.map(([, url]) => url)).size < pairs.length) {
    return "the value lists one peer URL twice: fix --initial-advertise-peer-urls";
  }
  const fault = pairs.map(([, url]) => findUrlFault(url)).find(Boolean);
  return fault && `the peer URL ${fault.message}: fix --initial-advertise-peer-urls`;
}

/** Whether two lists hold the same URLs. */
export function sameUrls(a: readonly string[], b: readonly string[]): boolean {
  return a.toSorted().join() === b.toSorted().join();
}

/** Whether two nodes claim one address. */
export function sharesUrl(a: Pick<Peer, "peerUrls">, b: Pick<Peer, "peerUrls">): boolean {
  return a.peerUrls.some((url) => b.peerUrls.includes(url));
}

/** Whether two descriptions are of one node, by name and address both. */
export function isSamePeer(a: Peer, b: Peer): boolean {
  return a.name === b.name && sameUrls(a.peerUrls, b.peerUrls);
}

/** Finds the first of some nodes that is the same as another, without going through them all. */
export function indexPeers<Node extends Peer>(
  nodes: readonly Node[],
): (peer: Peer) => Node | undefined {
  const keyOf = ({ name, peerUrls }: Peer): string =>
    `${name.length} ${name}${peerUrls.toSorted().join()}`;
  let byKey: Map<string, Node> | undefined;
  return (peer) => {
    byKey ??= new Map(nodes.toReversed().map((node) => [keyOf(node), node]));
    return byKey.size > 0 ? byKey.get(keyOf(peer)) : undefined;
  };
}

/** Tells whether a node claims an address of any of these. */
export function urlTest(
  nodes: readonly Pick<Peer, "peerUrls">[],
): (node: Pick<Peer, "peerUrls">) => boolean {
  const urls = new Set(nodes.flatMap(({ peerUrls }) => peerUrls));
  return ({ peerUrls }) => peerUrls.some((url) => urls.has(url));
}

/** Whether any of these members speaks to its peers in plain text. */
export function hasPlainPeer(members: readonly Pick<Peer, "peerUrls">[]): boolean {
  return members.some(({ peerUrls }) => peerUrls.some((url) => url.startsWith("http:")));
}
