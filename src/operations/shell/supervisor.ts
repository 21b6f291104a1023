import { type RancherFlavour, rancherOf } from "../../etcd/rancher.ts";
import type { NodeConfig } from "../../node-config/node-config.ts";

/** A program as it was started, so that it can be started again. */
export interface Invocation {
  words: string[];
  /** Those that etcd or the agent reads. */
  variables: Record<string, string>;
  directory: string | null;
  /** Null if it was not seen running. */
  process: { pid: number; uid: number; gid: number } | null;
  /** The file that it logs to. */
  log: string | null;
}

/** What starts and stops etcd on a machine. A null name is not known. */
export type Supervisor =
  /** A unit whose command line the steps replace, with a drop-in. */
  | { kind: "systemd"; unit: string; unitDir: string }
  /** Nothing: the steps run etcd with a command line of their own. */
  | { kind: "nohup" }
  // With the rest, the node keeps its own settings.
  | { kind: "unit"; unit: string | null }
  | { kind: "process"; invocation: Invocation }
  | { kind: "pod"; manifest: string }
  | { kind: "compose"; files: string[]; service: string; project?: string | undefined }
  | { kind: "container"; engine: string; name: string | null }
  | { kind: RancherFlavour };

/** A node's own settings, which steps change in place. */
export interface OwnSettings {
  /** The files that `muster configure` is given. With none, they are changed by hand. */
  files: string[];
  /** Which of the files' nodes it is, if they hold several. */
  node?: string | undefined;
  /** Null if they were not read. */
  values: Record<string, string> | null;
  /** What a person must know to change them. */
  hint?: string | undefined;
}

/** Whether the steps start etcd with a command line of their own. */
export function replacesCommand({ kind }: Supervisor): boolean {
  return kind === "systemd" || kind === "nohup";
}

/** Whether etcd is a part of k3s or RKE2, which write its settings themselves. */
export function isRancher(supervisor: Supervisor): supervisor is { kind: RancherFlavour } {
  return supervisor.kind === "k3s" || supervisor.kind === "rke2";
}

/** A supervisor with each of its names and paths rewritten. */
export function mapNames(supervisor: Supervisor, fill: (text: string) => string): Supervisor {
  switch (supervisor.kind) {
    case "systemd":
      return { ...supervisor, unit: fill(supervisor.unit) };
    case "unit":
      return { ...supervisor, unit: supervisor.unit && fill(supervisor.unit) };
    case "process": {
      const { invocation } = supervisor;
      return { ...supervisor, invocation: { ...invocation, words: invocation.words.map(fill) } };
    }
    case "pod":
      return { ...supervisor, manifest: fill(supervisor.manifest) };
    case "compose":
      return {
        ...supervisor,
        files: supervisor.files.map(fill),
        service: fill(supervisor.service),
      };
    case "container":
      return { ...supervisor, name: supervisor.name && fill(supervisor.name) };
    default:
      return supervisor;
  }
}

/** What runs a node, as far as its files and the path of its data tell. */
export function supervisorOf(config: NodeConfig | null, dataDir?: string): Supervisor {
  const rancher = rancherOf(dataDir ?? config?.dataDir);
  if (rancher) return { kind: rancher };
  const { runner = null, unit = null } = config ?? {};
  if (unit !== null || runner === null) return { kind: "unit", unit };
  if (runner.kind !== "script") return runner;
  const invocation = {
    words: [runner.path],
    variables: {},
    directory: null,
    process: null,
    log: null,
  };
  return { kind: "process", invocation };
}
