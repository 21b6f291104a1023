import { posix } from "node:path";
import type { ConfigSource } from "../faults.ts";
import { type FileLookup, type KnownFile, knownFile, matchFiles } from "../files.ts";
import { enterNode } from "./command.ts";
import { readFlags } from "./flags.ts";
import { hostPath } from "./host-paths.ts";
import { Launch, type Mount } from "./launch.ts";

/** What a running process was started with. */
export interface RunningProcess {
  /** How messages name it. */
  label: string;
  words: readonly string[];
  variables: Record<string, string>;
  /** As the process sees it. */
  workingDirectory: string | null;
  /** Null outside a container. */
  mounts: Mount[] | null;
  /** Where this machine sees the process's own `/`. */
  root: string;
}

function configFileOf(launch: Launch, root: string, lookup: FileLookup): KnownFile[] {
  const named = launch.agent ? undefined : readFlags(launch).values.get("config-file")?.text;
  const seen = named ? hostPath(named, { ...launch, mounts: null }) : null;
  if (seen === null) return [];
  const underRoot = posix.join(root, seen);
  const [
    file = { failure: new Error("no longer exists, though etcd was started with it; put it back") },
  ] = matchFiles(underRoot, lookup);
  return [knownFile({ ...file, path: hostPath(seen, launch) ?? underRoot }, "etcd-config-file")];
}

/** How a process was launched, with the config file that it names. */
export function launchOfProcess(process: RunningProcess, lookup: FileLookup): Launch {
  const source: ConfigSource = { path: process.label, kind: "process" };
  const files: KnownFile[] = [];
  const launch = new Launch(source, { files, installed: null, spent: { characters: 0 } });
  launch.variables = new Map(
    Object.entries(process.variables).map(([name, text]) => [name, { text, source }]),
  );
  launch.workingDirectory = process.workingDirectory;
  launch.mounts = process.mounts;
  enterNode(launch, [...process.words]);
  files.push(...configFileOf(launch, process.root, lookup));
  return launch;
}
