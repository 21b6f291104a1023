import { posix } from "node:path";
import { describeCandidate, showFaults } from "./described.ts";
import type { ConfigSource } from "./faults.ts";
import { type HeldFile, holdFile } from "./held-file.ts";
import { enterNode } from "./launch/command.ts";
import { readFlags } from "./launch/flags.ts";
import { hostPath } from "./launch/host-paths.ts";
import { Launch, type Mount } from "./launch/launch.ts";
import { runsNode } from "./launch/programs.ts";
import { type FileLookup, matchFiles } from "./machine.ts";
import type { NodeConfig } from "./node-config.ts";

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

function configFileOf(launch: Launch, root: string, lookup: FileLookup): HeldFile[] {
  const named = launch.agent ? undefined : readFlags(launch).values.get("config-file")?.text;
  const seen = named ? hostPath(named, { ...launch, mounts: null }) : null;
  if (seen === null) return [];
  const underRoot = posix.join(root, seen);
  const [
    file = { failure: new Error("no longer exists, though etcd was started with it; put it back") },
  ] = matchFiles(underRoot, lookup);
  return [holdFile({ ...file, path: hostPath(seen, launch) ?? underRoot }, "etcd-config-file")];
}

/** The node that a process is, or null if it is neither etcd nor `muster run`. */
export function describeProcess(process: RunningProcess, lookup: FileLookup): NodeConfig | null {
  if (!runsNode(process.words)) return null;
  const source: ConfigSource = { path: process.label, kind: "process" };
  const files: HeldFile[] = [];
  const launch = new Launch(source, { files, installed: null, budget: { characters: 0 } });
  launch.variables = new Map(
    Object.entries(process.variables).map(([name, text]) => [name, { text, source }]),
  );
  launch.workingDirectory = process.workingDirectory;
  launch.mounts = process.mounts;
  enterNode(launch, [...process.words]);
  files.push(...configFileOf(launch, process.root, lookup));
  const node = describeCandidate({ launch, hasCommand: true });
  return { ...node, faults: showFaults(node.faults) };
}
