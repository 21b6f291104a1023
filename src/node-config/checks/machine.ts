import { posix } from "node:path";
import { isLocalOnly, splitUrl } from "../../etcd/urls.ts";
import { show } from "../faults.ts";
import { isSettled } from "../launch/deferred.ts";
import { mountAt } from "../launch/host-paths.ts";
import type { Launch } from "../launch/launch.ts";
import type { ConfigFault, NodeConfig } from "../node-config.ts";
import { labelOf, nodeFault } from "./across-nodes.ts";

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
function storeOf({ launch: { mounts }, config }: Started): string | undefined {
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
  const store = storeOf(node);
  const sharer = neighbours.find((other) => store !== undefined && storeOf(other) === store);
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
