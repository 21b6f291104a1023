import { resolve } from "node:path";
import { usualAgentUnit } from "../../etcd/agent-unit.ts";
import { parseFlags, withoutFlags } from "../../etcd/command-line.ts";
import type { Host } from "../../operations/shell/site.ts";
import type { Supervisor } from "../../operations/shell/supervisor.ts";
import { UsageError } from "../exit.ts";

/** The values of `--platform`. */
export const platforms = [
  "systemd",
  "agent",
  "pod",
  "compose",
  "container",
  "k3s",
  "rke2",
  "process",
] as const;
type PlatformName = (typeof platforms)[number];

/** The flags that say how the nodes run etcd. */
export interface HostFlags {
  dataDir: string;
  walDir?: string;
  platform?: PlatformName;
  unit?: string;
  unitDir: string;
  systemd: boolean;
  configFile?: string | undefined;
  manifest: string;
  composeFile?: string[];
  container: string;
  etcd: string;
}

function supervisorOf(platform: PlatformName, flags: HostFlags): Supervisor {
  const { unit = "etcd", configFile, composeFile, container } = flags;
  switch (platform) {
    case "systemd":
      return configFile
        ? { kind: "unit", unit }
        : { kind: "systemd", unit, unitDir: resolve(flags.unitDir) };
    case "agent":
      return { kind: "unit", unit: flags.unit ?? usualAgentUnit };
    case "pod":
      return { kind: "pod", manifest: flags.manifest };
    case "compose":
      if (!composeFile) throw new UsageError("--platform compose needs --compose-file");
      return { kind: "compose", files: composeFile, service: container };
    case "container":
      return { kind: "container", engine: "docker", name: container };
    case "process": {
      if (!configFile) return { kind: "nohup" };
      const words = [flags.etcd, "--config-file", configFile];
      return {
        kind: "process",
        invocation: { words, variables: {}, directory: null, process: null, log: null },
      };
    }
    default:
      return { kind: platform };
  }
}

function hostsOn(platform: PlatformName, flags: HostFlags, etcdFlags: string[]): Host {
  const dataDir = resolve(flags.dataDir);
  const walDir = flags.walDir && resolve(flags.walDir);
  if (walDir && `${dataDir}/`.startsWith(`${walDir}/`))
    throw new UsageError("--wal-dir cannot be, or hold, the data dir");
  const configFile = flags.configFile ?? parseFlags(etcdFlags).get("config-file");
  if (configFile !== undefined && ["agent", "k3s", "rke2"].includes(platform))
    throw new UsageError(
      `--config-file does not go with --platform ${platform}, which sets etcd's flags itself`,
    );
  if (configFile?.startsWith("/") === false)
    throw new UsageError("--config-file needs an absolute path");
  return {
    supervisor: supervisorOf(platform, { ...flags, configFile }),
    hasAgent: platform === "agent",
    settings: { files: configFile ? [configFile] : [], values: null },
    program: flags.etcd,
    dataDir,
    walDir: walDir === `${dataDir}/member/wal` ? undefined : walDir,
    flags: withoutFlags(etcdFlags, ["config-file"]),
  };
}

/** How the nodes run etcd; and, unless the flags rule that out, how they do if agents turn out to run it. */
export function readHosts(
  flags: HostFlags,
  etcdFlags: string[],
): { hosts: Host; agentHosts?: Host } {
  const named =
    flags.platform ??
    (flags.systemd ? undefined : "process") ??
    (flags.composeFile && "compose") ??
    (flags.unit?.startsWith("muster") ? "agent" : undefined);
  const hosts = hostsOn(named ?? "systemd", flags, etcdFlags);
  return named || hosts.supervisor.kind !== "systemd"
    ? { hosts }
    : { hosts, agentHosts: hostsOn("agent", flags, etcdFlags) };
}
