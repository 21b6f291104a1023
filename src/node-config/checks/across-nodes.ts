import { posix } from "node:path";
import { defaultSeed } from "../../etcd/ids.ts";
import { formatPeers, type Peer, sharesUrl } from "../../etcd/peer.ts";
import { isLocalOnly, splitUrl } from "../../etcd/urls.ts";
import { isSettled } from "../deferred.ts";
import { fault, show } from "../faults.ts";
import { mountAt } from "../launch/host-paths.ts";
import type { Launch } from "../launch/launch.ts";
import type { ConfigFault, NodeConfig } from "../node-config.ts";
import { plainMembers } from "./checked-node.ts";

/** A node as it is compared with others. What is not settled is left out. */
interface Compared {
  config: NodeConfig;
  name: string | undefined;
  peerUrls: string[];
  members: Peer[];
  listedUrls: Set<string>;
  /** What every founder must have alike, by setting. */
  founding: Map<string, string>;
}

function settled({ settings, unsettled }: NodeConfig, name: string): string | undefined {
  return unsettled.includes(name) ? undefined : settings[name];
}

function compared(config: NodeConfig): Compared {
  const members = plainMembers(settled(config, "initial-cluster"));
  const founding = new Map<string, string>();
  // A joiner's list grows with the cluster, and its token is not used.
  if (members.length > 0 && (config.settings["initial-cluster-state"] ?? "new") === "new") {
    founding.set(
      "initial-cluster",
      formatPeers(members.toSorted((a, b) => a.name.localeCompare(b.name))),
    );
    const isDefault = !config.isOpenEnded && !("initial-cluster-token" in config.settings);
    const token = isDefault ? defaultSeed : settled(config, "initial-cluster-token");
    if (token) founding.set("initial-cluster-token", token);
  }
  for (const name of ["discovery", "discovery-token"]) {
    const token = config.agentFlags ? undefined : settled(config, name);
    if (token) founding.set(name, token);
  }
  return {
    config,
    name: settled(config, "name"),
    peerUrls: settled(config, "initial-advertise-peer-urls") ? config.peerUrls : [],
    members,
    listedUrls: new Set(members.flatMap(({ peerUrls }) => peerUrls)),
    founding,
  };
}

function lists(a: Compared, b: Compared): boolean {
  if (a.members.length < 2) return false;
  // Two clusters may have members of the same names.
  const isNamed = b.members.length < 2 && a.members.some(({ name }) => name === b.name);
  return isNamed || [...b.peerUrls, ...b.listedUrls].some((url) => a.listedUrls.has(url));
}

function areRelated(a: Compared, b: Compared): boolean {
  const discovers = ({ config }: Compared): boolean =>
    (config.discovery ?? config.discoveryToken) !== null;
  return lists(a, b) || lists(b, a) || (discovers(a) && discovers(b));
}

/** Whether two nodes are meant to be members of one cluster. */
export function areOfOneCluster(a: NodeConfig, b: NodeConfig): boolean {
  return areRelated(compared(a), compared(b));
}

/** How a message names one of several nodes. */
function labelOf({ runner, name, files }: NodeConfig): string {
  if (runner?.kind === "compose") return `service ${runner.service}`;
  if (runner?.kind === "container" && runner.name) return `container ${runner.name}`;
  return name ? `node ${name}` : `the node of ${files.at(-1)?.path}`;
}

/** A fault of one of several nodes. */
function nodeFault(
  config: NodeConfig,
  severity: ConfigFault["severity"],
  code: ConfigFault["code"],
  problem: string,
): ConfigFault {
  return fault(severity, code, config.files.at(-1) ?? { path: labelOf(config) }, problem);
}

function listDifference(own: Compared, usual: Compared): string {
  const entries = ({ members }: Compared): string[] => formatPeers(members).split(",");
  const only = (a: Compared, b: Compared): string => {
    const others = new Set(entries(b));
    return entries(a)
      .filter((entry) => !others.has(entry))
      .join();
  };
  const [extra, lacking] = [only(own, usual), only(usual, own)];
  return [extra && `has ${show(extra)}`, lacking && `lacks ${show(lacking)}`]
    .filter(Boolean)
    .join(" and ");
}

/** The odd one out is at fault, and in a tie the later one. */
function differenceFaults(node: Compared, cluster: Compared[]): ConfigFault[] {
  return [...node.founding].flatMap(([name, text]) => {
    const holders = cluster.filter(({ founding }) => founding.has(name));
    const votes = (holder: Compared): number =>
      holders.filter(({ founding }) => founding.get(name) === holder.founding.get(name)).length;
    const usual = holders.reduce((best, holder) => (votes(holder) > votes(best) ? holder : best));
    const expected = usual.founding.get(name) ?? "";
    if (expected === text) return [];
    const [own, other] = [labelOf(node.config), labelOf(usual.config)];
    const effect = "so on empty data dirs they do not form one cluster. Give every node the same";
    if (name === "initial-cluster") {
      const problem = `the initial-cluster of ${own} ${listDifference(node, usual)}, unlike that of ${other}, ${effect}`;
      return [nodeFault(node.config, "error", "initial-cluster-differs", problem)];
    }
    const problem = `${name} is ${show(text)} for ${own} and ${show(expected)} for ${other}, ${effect}`;
    // Nothing shows that nodes with different discovery tokens belong together.
    const severity = name === "initial-cluster-token" ? "error" : "warning";
    return [nodeFault(node.config, severity, "initial-cluster-token-differs", problem)];
  });
}

function twinFaults(node: Compared, earlier: Compared[]): ConfigFault[] {
  const peers = earlier.filter(
    ({ config }) =>
      config.discovery === node.config.discovery &&
      config.discoveryToken === node.config.discoveryToken,
  );
  const sameName = peers.find(({ name }) => name !== undefined && name === node.name);
  const sameUrl = peers.find((other) => sharesUrl(other, node));
  const twin = sameName ?? sameUrl;
  if (!twin) return [];
  const shared = sameName
    ? `name ${show(node.name ?? "")}`
    : `peer URL ${show(node.peerUrls.join())}`;
  const [own, other] = [node, twin].map(({ config, peerUrls }) =>
    labelOf(node.config) === labelOf(twin.config)
      ? `the node at ${show(peerUrls.join())}`
      : labelOf(config),
  );
  const problem = `${own} has the same ${shared} as ${other}, so they cannot both become members. Give each its own`;
  return [nodeFault(node.config, "error", "initial-cluster-duplicate", problem)];
}

/** Adds what is wrong between nodes that are meant to form one cluster. */
export function withClusterFaults(configs: NodeConfig[]): NodeConfig[] {
  if (configs.length < 2) return configs;
  const nodes = configs.map(compared);
  return nodes.map((node) => {
    const cluster = nodes.filter((other) => other === node || areRelated(node, other));
    const earlier = cluster.slice(0, cluster.indexOf(node));
    const faults = [
      ...node.config.faults,
      ...differenceFaults(node, cluster),
      ...twinFaults(node, earlier),
    ];
    return { ...node.config, faults };
  });
}

/** A node, and how it is started. */
interface Started {
  launch: Launch;
  config: NodeConfig;
}

/** A compose file is for one machine. A script may hold the commands for several, one after another. */
function shareMachine(a: Started, b: Started): boolean {
  if ([a, b].some(({ launch }) => launch.container?.ports === null)) return false;
  if (a.config.runner?.kind === "compose") return b.config.runner?.kind === "compose";
  const [first, second] = [a, b].map(({ config: { peerUrls, runner, unsettled } }) => {
    const [url] = peerUrls;
    if (url === undefined || unsettled.includes("initial-advertise-peer-urls")) return undefined;
    const { host } = splitUrl(url);
    return isLocalOnly(url) || (runner?.kind === "container" && runner.name === host)
      ? "here"
      : host;
  });
  return first !== undefined && first === second;
}

/** The data dir as a path of the machine or within a named volume. */
function dataPlaceOf({ launch: { mounts }, config }: Started): string | undefined {
  const { hostDataDir, dataDir, unsettled } = config;
  if (hostDataDir !== null) return hostDataDir;
  if (!dataDir?.startsWith("/") || unsettled.includes("data-dir")) return undefined;
  const mount = mountAt(dataDir, mounts ?? []);
  return mount?.volume && isSettled(mount.volume)
    ? posix.join(mount.volume, mount.rest)
    : undefined;
}

function sharedPort(a: Started, b: Started): number | undefined {
  const others = b.launch.container?.ports ?? [];
  return a.launch.container?.ports?.find(({ address, host }) =>
    others.some(
      (other) => other.host === host && (!address || !other.address || address === other.address),
    ),
  )?.host;
}

function clashFaults(node: Started, earlier: Started[]): ConfigFault[] {
  const neighbours = earlier.filter((other) => shareMachine(node, other));
  const own = labelOf(node.config);
  const faults: ConfigFault[] = [];
  const store = dataPlaceOf(node);
  const sharer = neighbours.find((other) => store !== undefined && dataPlaceOf(other) === store);
  if (sharer && store) {
    const problem = `${own} has the same data dir as ${labelOf(sharer.config)}, ${show(store)}, and only one etcd can hold it. Give each its own`;
    faults.push(nodeFault(node.config, "error", "nodes-share-data-dir", problem));
  }
  const rival = neighbours.find((other) => sharedPort(node, other) !== undefined);
  if (rival) {
    const problem = `${own} publishes port ${sharedPort(node, rival)}, as ${labelOf(rival.config)} does, so only one of them starts. Give each its own port on the host`;
    faults.push(nodeFault(node.config, "error", "nodes-share-port", problem));
  }
  return faults;
}

/** The nodes' configs, with what they claim twice on one machine. */
export function withMachineFaults(nodes: Started[]): NodeConfig[] {
  return nodes.map((node, index) => ({
    ...node.config,
    faults: [...node.config.faults, ...clashFaults(node, nodes.slice(0, index))],
  }));
}
