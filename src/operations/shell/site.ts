import type { Step } from "../../api/diagnosis.ts";
import type { DataPaths } from "../../etcd/command-line.ts";
import type { Survey } from "../../etcd/live/clusters.ts";
import { labelOf } from "../../etcd/member.ts";
import type { Peer } from "../../etcd/peer.ts";
import { splitUrl } from "../../etcd/urls.ts";
import { type Code, sh, variable, type Word } from "../../text/shell.ts";
import { mapNames, type OwnSettings, type Supervisor } from "./supervisor.ts";

/** How machines run etcd. `{name}` and `{host}` stand for each node's own. An empty `dataDir` is not known. */
export interface Host extends DataPaths {
  supervisor: Supervisor;
  /** The supervisor runs `muster run`, which runs etcd. */
  hasAgent?: boolean;
  /** Its agent has a secret that none of its files holds, so a start takes that from the operator's shell. */
  takesSecretFromShell?: boolean;
  settings?: OwnSettings;
  /** It was read off one machine, and holds no patterns. */
  isSeen?: boolean;
  program: string;
  /** The operator's other etcd flags, each as `--flag` or `--flag=value`. */
  flags: string[];
}

/** All that steps are filled in from, besides their operations. */
export interface Site {
  hosts: Host;
  survey: Survey | null;
  /** Null if it is not known. */
  version: string | null;
  etcdctlFlags: readonly string[];
  /** The agents' secret stands for the TLS flags. */
  hasSecret?: boolean;
  /** In their place for `muster`, where it finds the certificates on the node. */
  musterFlags?: readonly string[] | undefined;
  /** A Muster service, from which a machine can get the command. */
  serviceUrl?: string | undefined;
  /** Names the files that must be fresh. */
  nonce: string;
}

/** A step for a person. One without a command is done by hand, or only checks. */
export interface ShellStep extends Step {
  /** Null for the machine that rendered it. */
  node: string | null;
  /** Exits with 0 only once the step has worked. */
  check: string;
}

/** A step on a node, or with null on the operator's machine. */
export function stepOn(
  node: Peer | null,
  text: string,
  command: Code | null,
  check: Code,
): ShellStep {
  return { node: node && labelOf(node), text, command: command?.code ?? null, check: check.code };
}

/** The hosts' settings for one node. */
export function hostOf(hosts: Host, { name, peerUrls }: Peer): Host {
  if (hosts.isSeen) return hosts;
  const { host } = splitUrl(peerUrls[0] ?? "");
  const fill = (text: string): string =>
    text.replace(/\{(name|host)\}/g, (_, part) => (part === "name" ? name : host));
  const { settings } = hosts;
  return {
    ...hosts,
    supervisor: mapNames(hosts.supervisor, fill),
    ...(settings && { settings: { ...settings, files: settings.files.map(fill) } }),
    dataDir: fill(hosts.dataDir),
    walDir: hosts.walDir && fill(hosts.walDir),
    flags: hosts.flags.map(fill),
  };
}

/** The data dir, or a variable for it. */
export function dataDirOf({ dataDir }: Host): Word {
  return dataDir || variable("DATA_DIR");
}

/** The flags that give a command of `muster` a node's dirs, or variables for them. */
export function dirFlagsOf(host: Host): Word {
  const { dataDir, walDir } = host;
  const unknownWal = dataDir ? [] : { code: `\${WAL_DIR:+--wal-dir} \${WAL_DIR:+"$WAL_DIR"}` };
  return ["--data-dir", dataDirOf(host), walDir ? ["--wal-dir", walDir] : unknownWal];
}

/** A node's peer URLs, or a variable for them. */
export function peerUrlsOf({ peerUrls }: Peer): Word {
  return peerUrls.toSorted().join(",") || variable("PEER_URL");
}

/** Repeats a command for up to a minute. etcd refuses a membership change until every voter has been connected for 5 s. */
export function retried(command: Code): Code {
  return sh`(n=0; until ${command}; do n=$((n + 1)); [ $n -lt 60 ] || { echo this has not worked within a minute >&2; exit 1; }; sleep 1; done)`;
}

/** Succeeds if no etcd holds the dir. The first test keeps flock from creating a db. */
export function isUnlocked(host: Host): Code {
  const db = sh`${dataDirOf(host)}/member/snap/db`;
  return sh`{ [ ! -e ${db} ] || flock -n ${db} true; }`;
}

/** Succeeds if the dirs hold a member's db and WAL. */
export function holdsMember(host: Host): Code {
  const member = sh`${dataDirOf(host)}/member`;
  return sh`test -s ${member}/snap/db && ls ${host.walDir ?? sh`${member}/wal`} | grep -q '[.]wal$'`;
}
