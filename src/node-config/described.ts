import { resolve } from "node:path";
import type { Candidate } from "./candidates.ts";
import { findFaults } from "./checks/checks.ts";
import { clusterFaults } from "./checks/cluster.ts";
import { listenFaults } from "./checks/listen.ts";
import { storageFaults } from "./checks/storage.ts";
import { isSettled, reveal } from "./launch/deferred.ts";
import { hostPath } from "./launch/host-paths.ts";
import type { Launch } from "./launch/launch.ts";
import { limits } from "./limits.ts";
import type { ConfigFault, NodeConfig } from "./node-config.ts";
import { type SettingsInForce, settingsOf } from "./settings.ts";
import { commaList } from "./text.ts";

/** A node of which only what is wrong is known. */
export function nothingBut(faults: ConfigFault[]): NodeConfig {
  return {
    ...{ name: null, dataDir: null, walDir: null, hostDataDir: null, hostWalDir: null },
    ...{ discovery: null, discoveryToken: null, discoveryEndpoints: [], discoverySource: null },
    ...{ peerUrls: [], clientUrls: [], settings: {}, unit: null, faults },
    ...{ runner: null, agentFlags: null, files: [], hostFiles: {} },
    ...{ program: null, workingDirectory: null, unsettled: [], isOpenEnded: true },
  };
}

/** The faults as they are shown: bounded, and with no control characters. */
export function showFaults(faults: ConfigFault[]): ConfigFault[] {
  return faults.slice(0, limits.faults).map((found) => ({
    ...found,
    message: reveal(found.message).replace(/\p{Cc}/gu, "?"),
  }));
}

function filesOf({ holders, usedFiles }: Launch): NodeConfig["files"] {
  const sources = [...holders, ...[...usedFiles].map(({ source }) => source)];
  const kinds = new Map(sources.map(({ path, kind }) => [resolve(path), kind]));
  return Array.from(kinds, ([path, kind]) => ({ path, kind }));
}

function hostFilesOf(launch: Launch, values: SettingsInForce["values"]): Record<string, string> {
  return Object.fromEntries(
    [...values].flatMap(([name, { text }]) => {
      const path = name.endsWith("-file") ? hostPath(text, launch) : null;
      return path === null ? [] : [[name, path]];
    }),
  );
}

const revealAll = (texts: Iterable<[string, string]>): Record<string, string> =>
  Object.fromEntries(Array.from(texts, ([name, text]) => [name, reveal(text)]));

/** What one launch amounts to. */
export function describeCandidate({ launch, hasCommand }: Candidate): NodeConfig {
  const { values, faults, isOpenEnded, isFromFile = false } = settingsOf(launch, hasCommand);
  for (const [name, { text }] of values) if (reveal(text) === "") values.delete(name);
  const settings = revealAll([...values].map(([name, { text }]) => [name, text]));
  const hasDefault = !isOpenEnded && !launch.agent;
  const defaultDir = hasDefault ? `${values.get("name")?.text ?? "default"}.etcd` : undefined;
  const dataDir = values.get("data-dir")?.text ?? defaultDir;
  const walDir = values.get("wal-dir")?.text;
  const { workingDirectory, program, agent } = launch;
  const node = { launch, values, isOpenEnded, isFromFile, hasCommand };
  const ofValues = findFaults(values, isOpenEnded).filter(
    // The agent takes the token's own spelling.
    ({ code }) => !(agent && code === "discovery-trailing-slash"),
  );
  return {
    name: settings.name ?? null,
    dataDir: settings["data-dir"] ?? null,
    walDir: settings["wal-dir"] ?? null,
    discovery: settings.discovery ?? null,
    discoveryToken: settings["discovery-token"] ?? null,
    discoveryEndpoints: commaList(settings["discovery-endpoints"] ?? ""),
    peerUrls: commaList(settings["initial-advertise-peer-urls"] ?? ""),
    clientUrls: commaList(settings["advertise-client-urls"] ?? ""),
    hostDataDir: dataDir === undefined ? null : hostPath(dataDir, launch),
    hostWalDir: walDir === undefined ? null : hostPath(walDir, launch),
    settings,
    unit: launch.unit,
    runner: launch.runner,
    program: program && reveal(program),
    workingDirectory: workingDirectory && isSettled(workingDirectory) ? workingDirectory : null,
    agentFlags: agent && revealAll(agent.flags),
    files: filesOf(launch),
    hostFiles: hostFilesOf(launch, values),
    unsettled: [...values].filter(([, { text }]) => !isSettled(text)).map(([name]) => name),
    isOpenEnded,
    discoverySource: (values.get("discovery") ?? values.get("discovery-token"))?.source ?? null,
    faults: [
      ...launch.faults,
      ...faults,
      ...ofValues,
      ...clusterFaults(node),
      ...listenFaults(node),
      ...storageFaults(launch, dataDir, walDir),
    ],
  };
}
