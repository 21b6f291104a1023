import { listenUrl } from "../etcd/flags.ts";
import type { ClusterMember } from "../etcd/member.ts";
import { formatPeers, type Peer, sharesUrl } from "../etcd/peer.ts";
import type { NodeSettings } from "./node.ts";

/** The settings that the agent decides. Given as well, they could found a second cluster. */
export const ownedSetting =
  /^(name|data-dir|advertise-client-urls|initial-(advertise-peer-urls|cluster(-state|-token)?)|discovery.*|force-new-cluster|config-file)$/;

/** etcd's settings in its variables and flags, by flag name. */
export function readSettings(
  flags: readonly string[],
  env: Record<string, string | undefined>,
): Map<string, string> {
  const settings = new Map<string, string>();
  for (const [name, value] of Object.entries(env)) {
    if (name.startsWith("ETCD_") && value)
      settings.set(name.slice(5).replaceAll("_", "-").toLowerCase(), value);
  }
  for (const [index, flag] of flags.entries()) {
    const [, name, inline] = /^--?([^=]+)(?:=(.*))?$/s.exec(flag) ?? [];
    const next = flags[index + 1];
    if (name !== undefined)
      settings.set(name, inline ?? (next === undefined || next.startsWith("-") ? "true" : next));
  }
  return settings;
}

/** The flags of every start. */
export function nodeFlags(
  { name, dataDir, peerUrls, clientUrls }: NodeSettings,
  given: ReadonlyMap<string, string>,
): string[] {
  const listen = (flag: string, urls: readonly string[]): string[] =>
    given.has(flag) ? [] : [`--${flag}=${[...new Set(urls.map(listenUrl))].join(",")}`];
  return [
    `--name=${name}`,
    `--data-dir=${dataDir}`,
    `--initial-advertise-peer-urls=${peerUrls.join(",")}`,
    `--advertise-client-urls=${clientUrls.join(",")}`,
    ...listen("listen-peer-urls", peerUrls),
    ...listen("listen-client-urls", clientUrls),
  ];
}

/** With the token's spelling as cluster token, etcd derives the ids that its own discovery would. */
export function foundingFlags(founders: readonly Peer[], seed: string): string[] {
  return [
    "--initial-cluster-state=new",
    `--initial-cluster=${formatPeers(founders)}`,
    `--initial-cluster-token=${seed}`,
  ];
}

/** Exactly the current members. A restart gets `existing` too, so that it can never found a cluster. */
export function joiningFlags(node: Peer, members: readonly ClusterMember[]): string[] {
  // A member has no name until it starts, and etcd would merge two of one name.
  const isNamed = ({ name }: Peer): boolean =>
    /^[^=,]+$/.test(name) &&
    name !== node.name &&
    members.filter((other) => other.name === name).length === 1;
  const others = members
    .filter((member) => !sharesUrl(member, node))
    .map((member) => (isNamed(member) ? member : { ...member, name: member.id }));
  return [
    "--initial-cluster-state=existing",
    `--initial-cluster=${formatPeers([...others, node])}`,
  ];
}
