import { listenUrl, variableOf } from "../../etcd/flags.ts";
import { formatPeers, type Peer } from "../../etcd/peer.ts";
import { type Code, sh } from "../shell.ts";
import type { Hosts, Node } from "./model.ts";
import { splitUrl } from "./nodes.ts";

/** The flags that a plan decides, whatever the machine had before. */
export const managedFlags = [
  ...["name", "data-dir", "wal-dir", "initial-advertise-peer-urls", "advertise-client-urls"],
  ...["initial-cluster", "initial-cluster-state", "initial-cluster-token", "force-new-cluster"],
  ...["discovery", "discovery-srv", "discovery-srv-name", "discovery-token", "discovery-endpoints"],
];

/** The name in `--name=value`. */
export function flagName(flag: string): string {
  return flag.replace(/^-+|=.*$/gs, "");
}

/** The hosts' settings for one node. */
export function hostOf(hosts: Hosts, { name, peerUrls }: Peer): Hosts {
  const { host } = splitUrl(peerUrls[0] ?? "");
  const fill = (text: string): string =>
    text.replace(/\{(name|host)\}/g, (_, part) => (part === "name" ? name : host));
  return {
    systemd: hosts.systemd && { ...hosts.systemd, unit: fill(hosts.systemd.unit) },
    program: hosts.program,
    dataDir: fill(hosts.dataDir),
    walDir: hosts.walDir && fill(hosts.walDir),
    flags: hosts.flags.map(fill),
  };
}

/** Whether the operator gave this flag. */
export function hasFlag({ flags }: Hosts, name: string): boolean {
  return flags.some((flag) => flagName(flag) === name);
}

/** The listen settings that follow from a node's URLs, except those that the operator gave. */
export function impliedListening(host: Hosts, node: Node): [name: string, urls: string][] {
  const listen = (urls: string[]): string => [...new Set(urls.map(listenUrl))].join(",");
  const settings: [string, string][] = [
    ["listen-peer-urls", listen(node.peerUrls)],
    ["listen-client-urls", listen(node.clientUrls)],
  ];
  return settings.filter(([name]) => !hasFlag(host, name));
}

/** The flags that say which node this is. */
export function identityFlags({ dataDir, walDir }: Hosts, { name }: Peer): string[] {
  return [`--name=${name}`, `--data-dir=${dataDir}`, ...(walDir ? [`--wal-dir=${walDir}`] : [])];
}

/** For a node of a cluster that exists. Should it lose its disk, it cannot found another. */
export function existingFlags(peers: readonly Peer[]): string[] {
  return ["--initial-cluster-state=existing", `--initial-cluster=${formatPeers(peers)}`];
}

/** Becomes etcd. Old bootstrap variables go first, as do all that a flag would shadow, which etcd refuses. */
export function execEtcd(host: Hosts, flags: readonly string[]): Code {
  const variables = [...new Set([...managedFlags, ...flags.map(flagName)])].map(variableOf);
  return sh`unset ${variables}; exec ${host.program} ${flags}`;
}

/** The shell code that runs a node. One that stays put keeps the listen URLs of its environment. */
export function launch(host: Hosts, node: Node, bootstrap: readonly string[]): Code {
  const listening = impliedListening(host, node);
  const flags = [
    ...identityFlags(host, node),
    `--initial-advertise-peer-urls=${node.peerUrls.join(",")}`,
    `--advertise-client-urls=${node.clientUrls.join(",")}`,
    ...(node.hasNewAddress ? listening.map(([name, urls]) => `--${name}=${urls}`) : []),
    ...bootstrap,
    ...host.flags,
  ];
  const defaults = (node.hasNewAddress ? [] : listening).map(
    ([name, urls]) => sh`[ "$${variableOf(name)}" ] || export ${variableOf(name)}=${urls};`,
  );
  return sh`${[defaults, execEtcd(host, flags)]}`;
}
