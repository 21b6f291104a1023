import { basename } from "node:path";
import { type Finding, finding, type Sighting } from "../../../api/diagnosis.ts";
import { inspectDataDir } from "../../../etcd/data-dir/inspect.ts";
import {
  chooseDataDir,
  dirsInUse,
  isFirstBootLeftover,
  usualDataDir,
} from "../../../etcd/data-dir/usual.ts";
import type { Access } from "../../../etcd/live/access.ts";
import { rancherOf } from "../../../etcd/rancher.ts";
import type { NodeConfig } from "../../../node-config/node-config.ts";
import { readInstalledConfigs } from "../../../node-config/read.ts";
import { isRancher, type Supervisor, supervisorOf } from "../../../operations/shell/supervisor.ts";
import type { NodeSource, Sources } from "../node-source.ts";
import { findContainer } from "./containers.ts";
import {
  explainDrift,
  type InstalledNode,
  isAsPackaged,
  isRunBy,
  mergeConfigs,
} from "./installed-node.ts";
import { findLog, findManagerLog } from "./logs.ts";
import { type OwnAccess, readNodeAccess } from "./own-access.ts";
import { findEtcdOf, findRunning, type RunningNode, wordsOf } from "./processes.ts";
import { MachineReader } from "./reader.ts";
import { findUnits, mainPidOf } from "./units.ts";
import { findDataDirs, findPods, findRanchers } from "./usual-places.ts";

/** Which nodes to take: all, one process's, or those that read one file. */
export interface Search {
  pid?: number | undefined;
  readerOf?: string;
}

/** One node of this machine, by its process, its files, its data dir, or several of these. */
interface FoundNode {
  supervisor: Supervisor;
  running?: RunningNode;
  stored?: NodeConfig | undefined;
  dataDir?: string;
}

async function placeProcess(
  running: RunningNode,
  installed: readonly InstalledNode[],
  reader: MachineReader,
): Promise<FoundNode> {
  const { config, unit, pid, invocation } = running;
  const owner = installed.find((each) => isRunBy(running, each));
  if (owner) return { running, stored: owner.config, supervisor: owner.supervisor };
  const rancher = rancherOf(config.dataDir);
  if (rancher) return { running, supervisor: { kind: rancher } };
  if (running.isInContainer) {
    const supervisor = await findContainer(running.containerId, reader);
    if (supervisor.kind !== "compose") return { running, supervisor };
    const stored = (await readInstalledConfigs(supervisor.files)).find(
      ({ runner }) => runner?.kind === "compose" && runner.service === supervisor.service,
    );
    return { running, stored, supervisor };
  }
  // A shell or cloud-init is in a unit too, which does not supervise what it starts.
  const isMain = unit !== null && (await mainPidOf(unit)) === pid;
  return { running, supervisor: isMain ? { kind: "unit", unit } : { kind: "process", invocation } };
}

function configOf({ running, stored }: FoundNode): NodeConfig | null {
  return running && stored
    ? mergeConfigs(running.config, stored)
    : (running?.config ?? stored ?? null);
}

function dataDirOf(node: FoundNode): string | null {
  return node.dataDir ?? configOf(node)?.hostDataDir ?? null;
}

/** An agent that is given no data dir chooses one, by the same rule. */
async function withAgentsDataDir(node: FoundNode): Promise<FoundNode> {
  const config = configOf(node);
  if (!config?.agentFlags || config.dataDir !== null) return node;
  return { ...node, dataDir: await chooseDataDir().catch(() => usualDataDir) };
}

/** A package enables its unit unasked. Beside a node that runs, it counts only if someone has set it up or used it. */
async function countsBesideOthers(node: InstalledNode): Promise<boolean> {
  const { hostDataDir, hostWalDir } = node.config;
  if (!node.isEnabled) return false;
  if (!isAsPackaged(node) || hostDataDir === null) return true;
  return dirsInUse([await inspectDataDir(hostDataDir, hostWalDir ?? undefined)]).length > 0;
}

/** The nodes in use. Only if there is none do disabled units count, and after them bare data dirs. */
async function findAll(reader: MachineReader, pid: number | undefined): Promise<FoundNode[]> {
  const processes = await findRunning(reader, pid);
  const installed = [
    ...(await findRanchers(reader)),
    ...(await findPods(reader)),
    ...(await findUnits(reader, processes)),
  ];
  const running = await Promise.all(processes.map((each) => placeProcess(each, installed, reader)));
  const asFound = ({ config, supervisor }: InstalledNode): FoundNode => ({
    stored: config,
    supervisor,
  });
  if (pid !== undefined) {
    // k3s has etcd inside its own process.
    const program = basename((await wordsOf(pid))[0] ?? "");
    const hosts = installed.filter(
      ({ supervisor }) => isRancher(supervisor) && program.startsWith(supervisor.kind),
    );
    return running.length > 0 ? running : hosts.map(asFound);
  }
  const idle = installed.filter(
    ({ config }) =>
      !running.some(
        (node) =>
          node.stored === config ||
          (config.hostDataDir !== null && dataDirOf(node) === config.hostDataDir),
      ),
  );
  const inUse = [...running];
  for (const node of idle)
    if (running.length > 0 ? await countsBesideOthers(node) : node.isEnabled)
      inUse.push(asFound(node));
  if (inUse.length > 0) return inUse;
  const dataDirs = await findDataDirs(reader);
  const withData = idle.filter(
    ({ config }) => dataDirs.length === 0 || dataDirs.includes(config.hostDataDir ?? ""),
  );
  return withData.length > 0
    ? withData.map(asFound)
    : dataDirs.map((dataDir) => ({ dataDir, supervisor: supervisorOf(null, dataDir) }));
}

function sightingsOf(node: FoundNode, logs: (string | undefined)[]): Sighting[] {
  const { supervisor, running } = node;
  const config = configOf(node);
  const places: Record<Sighting["kind"], (string | null | undefined)[]> = {
    process: [running && `${running.pid} (${config?.agentFlags ? "muster run" : "etcd"})`],
    unit: [supervisor.kind === "unit" ? supervisor.unit : null],
    container: [supervisor.kind === "container" ? supervisor.name : null],
    settings: config?.files.map(({ path }) => path) ?? [],
    "data-dir": [dataDirOf(node), config?.hostWalDir],
    certificate: [
      ...new Set([config?.hostFiles["cert-file"], config?.hostFiles["peer-cert-file"]]),
    ],
    log: logs,
  };
  const name = config?.name ?? dataDirOf(node) ?? "default";
  return (Object.keys(places) as Sighting["kind"][]).flatMap((kind) =>
    places[kind].flatMap((place) => (place ? [{ node: name, kind, place }] : [])),
  );
}

function explainNothing({ pid }: Search): Finding {
  const message =
    pid === undefined
      ? "No etcd was found on this machine: no process, unit, static pod or usual data dir. Run this on a node, or give --data-dir, --config, --log, --endpoints or a token's URL"
      : `Process ${pid} does not run etcd or \`muster run\`. Leave out --pid to find those that do`;
  return finding("error", "no-node-found", message);
}

async function findUnusedDirs(
  nodes: readonly FoundNode[],
  reader: MachineReader,
): Promise<string[]> {
  const used = nodes.map(dataDirOf);
  const unused: string[] = [];
  for (const path of used.includes(null) ? [] : await findDataDirs(reader))
    if (!used.includes(path) && !isFirstBootLeftover(await inspectDataDir(path))) unused.push(path);
  return unused;
}

function explainUnused(path: string): Finding {
  const message = `${path} holds etcd data that no node here uses. If a node should, correct its data dir; \`muster doctor --data-dir\` tells whose it is`;
  return finding("warning", "data-dir-unused", message);
}

/** Finds this machine's nodes, and where their evidence is. It only reads. */
export async function findNodes(search: Search): Promise<Sources> {
  const { pid, readerOf } = search;
  const reader = new MachineReader();
  const nodes = (await Promise.all((await findAll(reader, pid)).map(withAgentsDataDir))).filter(
    ({ stored }) => readerOf === undefined || stored?.files.some(({ path }) => path === readerOf),
  );
  const unusedDirs =
    pid === undefined && readerOf === undefined ? await findUnusedDirs(nodes, reader) : [];
  const [sources, found]: [NodeSource[], Sighting[]] = [[], []];
  for (const node of nodes) {
    const { supervisor, running, dataDir } = node;
    const log = await findLog(supervisor, running, reader);
    const managerLog = await findManagerLog(supervisor, reader);
    const placement = { supervisor, hasProcess: running !== undefined, unusedDirs };
    sources.push({
      config: configOf(node),
      dataDirs: dataDir ? [dataDir] : [],
      log: log?.stream,
      managerLog: managerLog?.stream,
      placement,
    });
    found.push(...sightingsOf(node, [log?.place, managerLog?.place]));
  }
  const findings = [
    ...nodes.flatMap(({ running, stored }) =>
      running && stored ? explainDrift(running, stored) : [],
    ),
    ...unusedDirs.map(explainUnused),
    ...(nodes.length === 0 ? [explainNothing(search)] : []),
  ];
  return { sources, found, findings: [...reader.findings(), ...findings] };
}

/** A systemd unit that runs etcd or an agent. */
export interface UnitNode {
  unit: string;
  config: NodeConfig;
  /** It runs, or starts at boot. */
  isWanted: boolean;
}

/** This machine's units that run a node, with the settings of the process if there is one. */
export async function findUnitNodes(): Promise<UnitNode[]> {
  const reader = new MachineReader();
  const processes = await findRunning(reader);
  const units = await findUnits(reader, processes);
  return units.map((installed) => {
    const running = processes.find((each) => isRunBy(each, installed));
    const { config, isEnabled } = installed;
    return {
      unit: config.unit ?? "",
      config: running?.config ?? config,
      isWanted: isEnabled || running !== undefined,
    };
  });
}

/** A node of this machine, and how it reaches its cluster. */
export interface OwnNode extends OwnAccess {
  config: NodeConfig;
}

/** This machine's agents and running nodes, or else all that have settings, with what their agents have chosen. */
export async function findOwnConfigs(): Promise<NodeConfig[]> {
  const reader = new MachineReader();
  const all = await findAll(reader, undefined);
  // While an agent is stopped, another etcd here must not be taken for its node.
  const inUse = all.filter((node) => node.running || configOf(node)?.agentFlags);
  const configs: NodeConfig[] = [];
  for (const node of inUse.length > 0 ? inUse : all) {
    const config = configOf(node);
    if (!config) continue;
    const [etcd] =
      config.agentFlags && node.running ? await findEtcdOf(node.running.pid, reader) : [];
    const { peerUrls, clientUrls, hostDataDir } = etcd?.config ?? config;
    configs.push({ ...config, peerUrls, clientUrls, hostDataDir });
  }
  return configs;
}

/** Those nodes. Their own secrets or certificates fill in what was not given. */
export async function findOwnNodes(given: Access): Promise<OwnNode[]> {
  const configs = await findOwnConfigs();
  return Promise.all(
    configs.map(async (config) => ({ config, ...(await readNodeAccess(config, given)) })),
  );
}
