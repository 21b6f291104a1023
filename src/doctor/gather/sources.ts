import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Readable } from "node:stream";
import { inspectDataDir } from "../../etcd/data-dir/inspect.ts";
import { ownMember } from "../../etcd/data-dir/membership.ts";
import type { Access } from "../../etcd/live/access.ts";
import type { NodeConfig } from "../../node-config/node-config.ts";
import { readNodeConfigs } from "../../node-config/read.ts";

import { findNodes } from "./machine/find-nodes.ts";
import type { NodeSource, Sources } from "./node-source.ts";

/** The evidence to look at. Every part is optional. */
export interface DoctorOptions {
  /** The token that the nodes are meant to be on. */
  url?: string | undefined;
  dataDirs?: readonly string[] | undefined;
  /** The WAL dir of the only data dir. */
  walDir?: string | undefined;
  /** One node's files, later ones over earlier ones; or files that describe several. */
  configFiles?: readonly string[] | undefined;
  /** Peer or client URLs of the cluster that the nodes are meant to be in. */
  endpoints?: readonly string[] | undefined;
  /** An etcd log: a file's path, or a stream. */
  log?: string | Readable | undefined;
  /** Find this machine's nodes, in place of dirs and files. */
  local?: boolean | undefined;
  /** As `local`, for this one process. */
  pid?: number | undefined;
  /** Make no connection at all. */
  offline?: boolean | undefined;
  access?: Access | undefined;
  /** Flags to repeat in printed etcdctl commands. */
  etcdctlFlags?: readonly string[] | undefined;
}

/** Nodes on different machines have one path, and what is there on this machine is at most one's. */
async function withOwnDirOnly(config: NodeConfig, all: readonly NodeConfig[]): Promise<NodeConfig> {
  const { hostDataDir, hostWalDir, name } = config;
  if (hostDataDir === null || all.filter((each) => each.hostDataDir === hostDataDir).length < 2)
    return config;
  const owner = ownMember(await inspectDataDir(hostDataDir, hostWalDir ?? undefined));
  return owner?.name === name ? config : { ...config, hostDataDir: null, hostWalDir: null };
}

/** The services of a compose file share a machine. If one has its dir here, another's that is missing is lost. */
function expectedDirs({ runner, hostDataDir }: NodeConfig, all: readonly NodeConfig[]): string[] {
  const isHere = all.some((each) => each.hostDataDir !== null && existsSync(each.hostDataDir));
  return runner?.kind === "compose" && hostDataDir !== null && isHere ? [hostDataDir] : [];
}

/** Gives each of several configs its dir, by path or by the member's name. The log and the other dirs stand apart. */
async function pairUp(
  given: readonly NodeConfig[],
  { dataDirs = [], log }: DoctorOptions,
): Promise<NodeSource[]> {
  const configs = await Promise.all(given.map((config) => withOwnDirOnly(config, given)));
  const owners = new Map<string, NodeConfig | undefined>();
  for (const path of dataDirs) {
    const byPath = configs.find(({ hostDataDir }) => hostDataDir === resolve(path));
    const name = byPath ? undefined : ownMember(await inspectDataDir(path))?.name;
    owners.set(path, byPath ?? configs.find((config) => config.name === name));
  }
  const dirsOf = (config: NodeConfig | undefined): string[] =>
    dataDirs.filter((path) => owners.get(path) === config);
  const rest: NodeSource = { config: null, dataDirs: dirsOf(undefined), log, placement: null };
  return [
    ...configs.map((config) => ({
      config,
      dataDirs: dataDirs.length > 0 ? dirsOf(config) : expectedDirs(config, configs),
      placement: null,
    })),
    ...(rest.dataDirs.length > 0 || log !== undefined ? [rest] : []),
  ];
}

/** An environment file names no data dir where a package's unit does. If this machine's unit reads that very file, it is the rest of it. */
async function completeFromUnit(config: NodeConfig): Promise<Sources | undefined> {
  const [file, ...others] = config.files;
  const isInstalled = file?.kind === "environment-file" && file.path.startsWith("/etc/");
  if (!isInstalled || others.length > 0 || config.dataDir !== null) return undefined;
  const found = await findNodes({ readerOf: file.path });
  return found.sources.length > 0 ? found : undefined;
}

/** What the options point to: the evidence that was given, or else this machine's nodes. */
export async function findSources(options: DoctorOptions): Promise<Sources> {
  const { configFiles = [], dataDirs = [], walDir, log, pid, local, offline } = options;
  if (local || pid !== undefined) return findNodes({ pid });
  const configs = configFiles.length > 0 ? await readNodeConfigs(configFiles) : [];
  if (configs.length > 1) return { sources: await pairUp(configs, options), findings: [] };
  const [config = null] = configs;
  const isAlone = config && dataDirs.length === 0 && log === undefined && !offline;
  const completed = isAlone ? await completeFromUnit(config) : undefined;
  return (
    completed ?? { sources: [{ config, dataDirs, walDir, log, placement: null }], findings: [] }
  );
}
