import type { EtcdNode } from "./member.ts";
import { formatPeers, type Peer, sharesUrl } from "./peer.ts";

/** Where a node finds its discovery service: v2 by a URL, v3 by a token and an endpoint. */
export type Discovery = { url: string } | { token: string; endpoint: string };

/** How a node with no WAL finds its cluster. A restart is a `join` too, so that it can never found one. */
export type Bootstrap =
  | { kind: "found"; founders: readonly Peer[]; seed: string }
  | { kind: "join"; members: readonly Peer[] }
  | { kind: "discover"; discovery: Discovery };

/** Where a node keeps its data. */
export interface DataPaths {
  dataDir: string;
  walDir?: string | undefined;
}

/** The flags that say how a node with no WAL finds its cluster. Left over from before, they could found a second one. */
export const bootstrapFlags = [
  ...["initial-cluster", "initial-cluster-state", "force-new-cluster"],
  ...["discovery", "discovery-srv", "discovery-srv-name", "discovery-token", "discovery-endpoints"],
];

/** The flags that whoever starts a node must decide. */
export const decidedFlags = [
  ...["name", "data-dir", "initial-advertise-peer-urls", "advertise-client-urls"],
  ...["initial-cluster-token", ...bootstrapFlags],
];

/** The variable that etcd, or etcdctl, reads for a flag. */
export function variableOf(flag: string, program: "ETCD" | "ETCDCTL" = "ETCD"): string {
  return `${program}_${flag.replaceAll("-", "_").toUpperCase()}`;
}

/** The flag for which etcd reads a variable. */
export function flagOfVariable(variable: string): string {
  return variable.slice("ETCD_".length).toLowerCase().replaceAll("_", "-");
}

/** The values on a command line, by flag name. */
export function parseFlags(words: readonly string[]): Map<string, string> {
  return new Map(
    words.flatMap((word, index): [string, string][] => {
      const [, name, inline] = /^--?([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
      const next = words[index + 1] ?? "-";
      return name === undefined ? [] : [[name, inline ?? (next.startsWith("-") ? "true" : next)]];
    }),
  );
}

/** A command line without these flags and their values. */
export function withoutFlags(words: readonly string[], names: readonly string[]): string[] {
  const isDropped = (word = ""): boolean => names.some((name) => parseFlags([word]).has(name));
  const isValueOf = (word: string, flag = ""): boolean =>
    !word.startsWith("-") && !flag.includes("=");
  return words.filter(
    (word, at) => !isDropped(word) && !(isDropped(words[at - 1]) && isValueOf(word, words[at - 1])),
  );
}

/** The variables that must be unset beside these flags. etcd exits if both are set, even if one is empty. */
export function conflictingVariables(words: readonly string[]): string[] {
  return [...new Set([...decidedFlags, ...parseFlags(words).keys()])].map((flag) =>
    variableOf(flag),
  );
}

/** Settings as flags. */
export function toFlags(settings: Record<string, string>): string[] {
  return Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
}

/** The settings that say where a node is reached. */
export function addressSettings({ peerUrls, clientUrls }: EtcdNode): Record<string, string> {
  return {
    "initial-advertise-peer-urls": peerUrls.join(","),
    "advertise-client-urls": clientUrls.join(","),
  };
}

/** The settings that say which node this is. */
export function nodeSettings(
  node: EtcdNode,
  { dataDir, walDir }: DataPaths,
): Record<string, string> {
  return {
    name: node.name,
    "data-dir": dataDir,
    ...(walDir ? { "wal-dir": walDir } : {}),
    ...addressSettings(node),
  };
}

/** The settings of a discovery service. */
export function discoverySettings(discovery: Discovery): Record<string, string> {
  if ("url" in discovery) return { discovery: discovery.url };
  const { token, endpoint } = discovery;
  return {
    "discovery-token": token,
    "discovery-endpoints": endpoint,
    ...(endpoint.startsWith("https://") ? { "discovery-insecure-transport": "false" } : {}),
  };
}

/** A member has no name until it starts, and etcd would merge two of one name. */
function othersOf(node: Peer, members: readonly Peer[]): Peer[] {
  const others = members.filter((member) => !sharesUrl(member, node));
  const isNamed = ({ name }: Peer): boolean =>
    /^[^=,]+$/.test(name) && [node, ...others].filter((other) => other.name === name).length === 1;
  return others.map((member, index) =>
    isNamed(member) ? member : { ...member, name: `unnamed-${index}` },
  );
}

/** The settings of a bootstrap. With a token's seed, founders derive the ids that discovery would. */
export function bootstrapSettings(node: Peer, how: Bootstrap): Record<string, string> {
  if (how.kind === "discover") return discoverySettings(how.discovery);
  return how.kind === "found"
    ? {
        "initial-cluster-state": "new",
        "initial-cluster": formatPeers(how.founders),
        "initial-cluster-token": how.seed,
      }
    : {
        "initial-cluster-state": "existing",
        "initial-cluster": formatPeers([...othersOf(node, how.members), node]),
      };
}
