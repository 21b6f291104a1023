import { findCandidates } from "./candidates.ts";
import { withClusterFaults } from "./checks/across-nodes.ts";
import { withMachineFaults } from "./checks/machine.ts";
import { describeCandidate, nothingBut, showFaults } from "./described.ts";
import { fault, unreadable } from "./faults.ts";
import { type Contents, combine } from "./formats/contents.ts";
import { readContents } from "./formats/recognise.ts";
import { type GivenFile, textOfFile } from "./held-file.ts";
import type { Surroundings } from "./launch/launch.ts";
import { type FileLookup, type Machine, matchFiles } from "./machine.ts";
import type { NodeConfig } from "./node-config.ts";
import { groupByNode } from "./node-groups.ts";

export type { FileLookup, GivenFile, Machine };

type Part = Partial<Contents> & { path: string; isLost?: true; isBlank?: boolean };

function partOf(file: GivenFile): Part {
  try {
    const text = textOfFile(file);
    const isBlank = !/^[ \t]*[^#;\s]/m.test(text);
    return { path: file.path, isBlank, ...readContents(file.path, text) };
  } catch (cause) {
    return { path: file.path, faults: [unreadable(file, cause)], isLost: true };
  }
}

function describeParts(parts: Part[], installed: Surroundings["installed"]): NodeConfig[] {
  const contents = combine(parts);
  const all = { path: parts.map(({ path }) => path).join(", ") };
  const last = [...contents.files, ...contents.starters, ...contents.units].at(-1);
  const isLost = parts.some((part) => part.isLost);
  let nodes: NodeConfig[];
  try {
    const candidates = last ? findCandidates(contents, last.source, installed) : [];
    nodes = withMachineFaults(
      candidates.map((found) => ({ ...found, config: describeCandidate(found) })),
    );
  } catch (cause) {
    nodes = [nothingBut([unreadable(all, cause)])];
  }
  if (nodes.length === 0 && (isLost || !installed)) nodes = [nothingBut([])];
  return nodes.map((node, index) => {
    const faults = [...(index === 0 ? contents.faults : []), ...node.faults];
    const isEmpty = parts.length > 0 && Object.keys(node.settings).length === 0;
    if (isEmpty && !installed && faults.every(({ severity }) => severity === "info")) {
      const problem = "no etcd settings were found; add the file that holds them with --config";
      const severity = parts.every(({ isBlank }) => isBlank) ? "error" : "warning";
      faults.push(fault(severity, "config-empty", all, problem));
    }
    // The file that could not be read may move the directories.
    return { ...node, ...(isLost && { hostDataDir: null, hostWalDir: null }), faults };
  });
}

const shown = (node: NodeConfig): NodeConfig => ({ ...node, faults: showFaults(node.faults) });

/** One config for each node that the files start, later files over earlier ones. Never empty, and never throws. */
export function describeNodes(files: readonly GivenFile[]): NodeConfig[] {
  const describe = (parts: Part[]): NodeConfig[] => describeParts(parts, null);
  return withClusterFaults(groupByNode(files.map(partOf), describe).flatMap(describe)).map(shown);
}

/** Whether a file that could not be understood may be a node's. */
function mayConcernEtcd(file: GivenFile): boolean {
  return "failure" in file || /etcd|muster/i.test(file.path + Buffer.from(file.bytes).toString());
}

/**
 * The nodes that a machine's own files start, if any. What they refer to is fetched through
 * `lookup`. It never throws.
 */
export function describeInstalled(
  paths: readonly string[],
  machine: Machine,
  lookup: FileLookup,
): NodeConfig[] {
  const files = paths.flatMap((path): GivenFile[] => {
    const found = matchFiles(path, lookup);
    return found.length > 0 ? found : [{ path, failure: new Error("does not exist") }];
  });
  const parts = files.map(partOf);
  if (parts.some(({ isLost }) => isLost) && !files.some(mayConcernEtcd)) return [];
  return withClusterFaults(describeParts(parts, { machine, lookup })).map(shown);
}
