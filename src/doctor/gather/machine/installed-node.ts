import { type Finding, finding } from "../../../api/diagnosis.ts";
import type { NodeConfig } from "../../../node-config/node-config.ts";
import type { Supervisor } from "../../../operations/shell/supervisor.ts";
import type { RunningNode } from "./processes.ts";

/** A node that this machine is set up to run, whether it runs or not. */
export interface InstalledNode {
  config: NodeConfig;
  supervisor: Supervisor;
  /** The machine starts it at boot. */
  isEnabled: boolean;
  mainPid?: number | undefined;
}

/** The settings that say which node it is, and in which cluster. */
const identity = [
  "name",
  "initial-advertise-peer-urls",
  "initial-cluster",
  "discovery",
  "discovery-token",
];

/** The settings that someone gives a packaged etcd to put it to use. */
const setUp = [
  "discovery",
  "discovery-token",
  "discovery-srv",
  "initial-cluster",
  "initial-advertise-peer-urls",
  "listen-peer-urls",
];

/** Whether its settings are still those of a package: a cluster of one, at etcd's default peer address. */
export function isAsPackaged({ config, supervisor }: InstalledNode): boolean {
  return (
    supervisor.kind === "unit" &&
    !config.agentFlags &&
    !config.isOpenEnded &&
    config.faults.length === 0 &&
    !setUp.some((name) => name in config.settings)
  );
}

/** Whether a process is what an installed node started. A container is no child of what starts it, so its data tells. */
export function isRunBy(
  { config, lineage, unit, isInContainer }: RunningNode,
  installed: InstalledNode,
): boolean {
  const { supervisor, mainPid } = installed;
  const hasSameData =
    config.hostDataDir !== null && config.hostDataDir === installed.config.hostDataDir;
  if (supervisor.kind !== "unit") return hasSameData;
  if (isInContainer)
    return hasSameData || (!!installed.config.runner && config.name === installed.config.name);
  return unit === supervisor.unit || (mainPid !== undefined && lineage.includes(mainPid));
}

function isKnownTo(stored: NodeConfig, name: string): boolean {
  return name in stored.settings ? !stored.unsettled.includes(name) : !stored.isOpenEnded;
}

/** The settings of the next start: the files', and the process's where they do not settle one. The data is where the process has it. */
export function mergeConfigs(running: NodeConfig, stored: NodeConfig): NodeConfig {
  const from = (name: string): NodeConfig => (isKnownTo(stored, name) ? stored : running);
  const names = [...new Set([...Object.keys(running.settings), ...Object.keys(stored.settings)])];
  const settings = names.flatMap((name) => {
    const value = from(name).settings[name];
    return value === undefined ? [] : [[name, value]];
  });
  const data = running.isOpenEnded || running.hostDataDir === null ? stored : running;
  return {
    ...stored,
    settings: Object.fromEntries(settings),
    name: from("name").name,
    discovery: from("discovery").discovery,
    discoveryToken: from("discovery-token").discoveryToken,
    discoveryEndpoints: from("discovery-endpoints").discoveryEndpoints,
    peerUrls: from("initial-advertise-peer-urls").peerUrls,
    clientUrls: from("advertise-client-urls").clientUrls,
    dataDir: data.dataDir,
    walDir: data.walDir,
    hostDataDir: data.hostDataDir,
    hostWalDir: data.hostWalDir,
    hostFiles: { ...stored.hostFiles, ...running.hostFiles },
    agentFlags: running.agentFlags ?? stored.agentFlags,
    secret: running.isOpenEnded ? stored.secret : running.secret,
    stored,
    program: running.program,
    unsettled: [],
    isOpenEnded: running.isOpenEnded && stored.isOpenEnded,
  };
}

/** What a restart would change. */
export function explainDrift({ pid, config: running }: RunningNode, stored: NodeConfig): Finding[] {
  if (running.isOpenEnded) return [];
  const changed = identity.filter(
    (name) => isKnownTo(stored, name) && stored.settings[name] !== running.settings[name],
  );
  const movesData =
    running.hostDataDir && stored.hostDataDir && running.hostDataDir !== stored.hostDataDir;
  const moved = `Process ${pid} runs on ${running.hostDataDir}, and its settings now name ${stored.hostDataDir}, so a restart would leave its data behind. Put the old path back, or stop it and move the data`;
  const pending = `The settings of process ${pid} have changed since it started (${changed.join(", ")}). It is judged by the new ones`;
  return [
    ...(movesData ? [finding("error", "restart-pending", moved)] : []),
    ...(changed.length > 0 ? [finding("info", "restart-pending", pending)] : []),
  ];
}
