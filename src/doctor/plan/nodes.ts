import type { ClusterMember } from "../../etcd/member.ts";
import { sameUrls } from "../../etcd/peer.ts";
import { type Node, type NodeRequest, Unplannable } from "./model.ts";

/** The parts of a URL as written. The URL class would drop a default port. */
export function splitUrl(url: string): { scheme: string; host: string; port: string } {
  const [, scheme = "http", host = "", port = ""] = /^(\w+):\/\/(.*):(\d+)$/.exec(url) ?? [];
  return { scheme, host, port };
}

/** Names for a sentence. A member that never started has only its id. */
export function namesOf(members: readonly { name: string; id?: string }[]): string {
  return members.map(({ name, id }) => name || id).join(", ");
}

/** A member where it is now. */
export function nodeOf({ id, name, peerUrls, clientUrls }: ClusterMember): Node {
  return { name: name || id, peerUrls, clientUrls, hasNewAddress: false };
}

/** A requested node. Without a client URL it keeps its own, or follows the other members' pattern. */
export function resolveNode(request: NodeRequest, known: readonly ClusterMember[]): Node {
  const { name, peerUrl, clientUrl } = request;
  const { scheme, host } = splitUrl(peerUrl);
  const earlier = known.find((member) => member.name === name && member.clientUrls.length > 0);
  const model = (earlier?.clientUrls ?? known.flatMap((member) => member.clientUrls))[0];
  const pattern = model ? splitUrl(model) : { scheme, port: "2379" };
  const implied = earlier?.peerUrls.some((url) => splitUrl(url).host === host)
    ? earlier.clientUrls
    : [`${pattern.scheme}://${host}:${pattern.port}`];
  const [peerUrls, clientUrls] = [[peerUrl], clientUrl ? [clientUrl] : implied];
  const staysPut =
    earlier && sameUrls(earlier.peerUrls, peerUrls) && sameUrls(earlier.clientUrls, clientUrls);
  return { name, peerUrls, clientUrls, hasNewAddress: !staysPut };
}

/** The one member with this name or id. */
export function findMember(
  members: readonly ClusterMember[],
  label: string,
): ClusterMember | undefined {
  const found = members.filter(({ id, name }) => name === label || id === label);
  if (found.length < 2) return found[0];
  const ids = found.map(({ id }) => id).join(", ");
  throw new Unplannable(`several members are called ${label}: give one of the ids ${ids}`);
}

/** As `findMember`, for one that must be there. */
export function requireMember(members: readonly ClusterMember[], label: string): ClusterMember {
  const member = findMember(members, label);
  if (member) return member;
  throw new Unplannable(
    `${label} is not a member; the members are ${namesOf(members)}. To add a node, use \`muster plan scale --add\``,
  );
}

/** Refuses nodes that could not form one cluster. */
export function checkDistinct(nodes: readonly Node[]): void {
  const names = nodes.map(({ name }) => name);
  const urls = nodes.flatMap(({ peerUrls }) => peerUrls);
  // Many clusters advertise localhost to clients on every member, so only new ones are compared.
  const clientUrls = nodes.flatMap((node) => (node.hasNewAddress ? node.clientUrls : []));
  const settled = new Set(nodes.flatMap((node) => (node.hasNewAddress ? [] : node.clientUrls)));
  const repeated = [names, [...urls, ...clientUrls, ...settled]]
    .flatMap((list) => list.filter((item, index) => list.indexOf(item) !== index))
    .at(0);
  if (repeated !== undefined)
    throw new Unplannable(`${repeated} would be used twice: each node needs its own name and URLs`);
}

/** The nodes that were asked for, or else the voters as they were. */
export function chooseNodes(
  requests: readonly NodeRequest[],
  known: readonly ClusterMember[],
): Node[] {
  const nodes =
    requests.length > 0
      ? requests.map((request) => resolveNode(request, known))
      : known.filter((member) => !member.isLearner && member.clientUrls.length > 0).map(nodeOf);
  if (nodes.length === 0)
    throw new Unplannable(
      "the nodes are not known: give each as --node NAME=PEER_URL[,CLIENT_URL]",
    );
  checkDistinct(nodes);
  return nodes;
}
