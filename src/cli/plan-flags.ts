import { resolve } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseEtcdFlags, parseNode } from "../operations/plans/arguments.ts";
import type { NodeRequest } from "../operations/plans/plan.ts";
import type { Host } from "../operations/shell/site.ts";
import { type AccessFlags, addAccessOptions, splitList } from "./access.ts";
import { pathArgument, repeated, type TokenArgument, tokenArgument } from "./arguments.ts";
import { UsageError } from "./exit.ts";
import type { JsonFlag } from "./output.ts";

/** The flags of all plans. */
export interface PlanFlags extends AccessFlags, JsonFlag {
  endpoints?: string[];
  dataDir: string;
  walDir?: string;
  unit: string;
  unitDir: string;
  systemd: boolean;
  etcd: string;
  etcdVersion?: string;
  node?: NodeRequest[];
  add?: NodeRequest[];
  remove?: string[];
  member?: string;
  survivor?: string;
  snapshot?: string;
  backupDir?: string;
  empty?: boolean;
  keepData?: boolean;
}

/** Collects nodes. */
export function nodeArgument(text: string, earlier: NodeRequest[] = []): NodeRequest[] {
  try {
    return [...earlier, parseNode(text)];
  } catch (error) {
    throw new InvalidArgumentError(`${(error as Error).message}.`);
  }
}

function matching(pattern: RegExp, hint: string): (text: string) => string {
  return (text) => {
    if (pattern.test(text)) return text;
    throw new InvalidArgumentError(hint);
  };
}

// The path is one on the nodes, where the working directory is not ours.
const nodePath = matching(/^\/+[^/]/, "Give an absolute path.");

/** Adds what every plan takes. */
export function addPlanOptions(command: Command): Command {
  const machines = [
    new Option("--data-dir <dir>", "etcd's data dir").argParser(nodePath).makeOptionMandatory(),
    new Option("--wal-dir <dir>", "its WAL dir, if etcd has --wal-dir").argParser(nodePath),
    new Option("--unit <name>", "its systemd unit")
      .argParser(matching(/^\w[\w@.:{}-]*$/, "Give a unit's name, such as etcd-member."))
      .default("etcd"),
    new Option("--unit-dir <dir>", "where drop-ins go")
      .argParser(matching(/^\/[\w./-]+$/, "Give an absolute path of letters, digits and ./_-."))
      .default("/etc/systemd/system"),
    new Option("--no-systemd", "start and stop etcd with plain commands"),
    new Option("--etcd <path>", "the etcd program").argParser(pathArgument).default("etcd"),
    new Option("--etcd-version <version>", "its version, if no node answers").argParser(
      matching(/^\d+\.\d+(\.\d+)?$/, "Give a version such as 3.5."),
    ),
  ];
  command
    .argument("[etcd-flags...]", "after --, the nodes' other flags, such as those for TLS")
    .option("--endpoints <urls>", "client URLs of the cluster", repeated(splitList))
    .option("--json", "print JSON");
  for (const option of machines)
    command.addOption(option.helpGroup("On the nodes ({name} and {host} stand for each one's):"));
  return addAccessOptions(command);
}

/** Splits the words that are no flags of ours into the token, if it comes first, and etcd's flags. */
export function readOperands(words: readonly string[]): {
  token?: TokenArgument;
  etcdFlags: string[];
} {
  const [first] = words;
  try {
    return first === undefined || first.startsWith("-")
      ? { etcdFlags: parseEtcdFlags(words) }
      : { token: tokenArgument(first), etcdFlags: parseEtcdFlags(words.slice(1)) };
  } catch (error) {
    throw new UsageError((error as Error).message);
  }
}

/** How the nodes run etcd. */
export function readHosts(flags: PlanFlags, etcdFlags: string[]): Host {
  const dataDir = resolve(flags.dataDir);
  const walDir = flags.walDir && resolve(flags.walDir);
  if (walDir && `${dataDir}/`.startsWith(`${walDir}/`))
    throw new UsageError("--wal-dir cannot be, or hold, the data dir");
  return {
    supervisor: flags.systemd
      ? { kind: "systemd", unit: flags.unit, unitDir: resolve(flags.unitDir) }
      : { kind: "nohup" },
    program: flags.etcd,
    dataDir,
    walDir: walDir === `${dataDir}/member/wal` ? undefined : walDir,
    flags: etcdFlags,
  };
}
