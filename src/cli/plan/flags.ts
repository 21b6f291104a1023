import { type Command, Option } from "commander";
import { usualManifest } from "../../etcd/static-pod.ts";
import { parseEtcdFlags, parseNode } from "../../operations/plans/arguments.ts";
import type { NodeRequest } from "../../operations/plans/plan.ts";
import { usualAgentUnit } from "../../operations/shell/supervisor.ts";
import { UsageError } from "../exit.ts";
import { addAccessOptions, type ClusterFlags, endpointsOption } from "../flags/access.ts";
import {
  matching,
  parsedBy,
  pathArgument,
  repeated,
  type TokenArgument,
} from "../flags/arguments.ts";
import { readToken, serviceOption } from "../flags/named-token.ts";
import { type HostFlags, platforms } from "./hosts.ts";

/** The flags of all plans. */
export interface PlanFlags extends ClusterFlags, HostFlags {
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
  return [...earlier, parsedBy(parseNode)(text)];
}

// The path is one on the nodes, where the working directory is not ours.
const nodePath = matching(/^\/+[^/]/, "Give an absolute path.");

/** Adds what every plan takes. */
export function addPlanOptions(command: Command): Command {
  const machines = [
    new Option("--data-dir <dir>", "etcd's data dir").argParser(nodePath).makeOptionMandatory(),
    new Option("--wal-dir <dir>", "its WAL dir, if etcd has --wal-dir").argParser(nodePath),
    new Option(
      "--platform <kind>",
      "what runs etcd (default: systemd, or agent if that shows)",
    ).choices(platforms),
    new Option("--unit <name>", `the systemd unit (default: etcd, or ${usualAgentUnit})`).argParser(
      matching(/^\w[\w@.:{}-]*$/, "Give a unit's name, such as etcd-member."),
    ),
    new Option("--unit-dir <dir>", "where drop-ins go")
      .argParser(matching(/^\/[\w./-]+$/, "Give an absolute path of letters, digits and ./_-."))
      .default("/etc/systemd/system"),
    new Option("--no-systemd", "the same as --platform process").conflicts("platform"),
    new Option("--config-file <file>", "etcd's config file, which the steps then change").argParser(
      nodePath,
    ),
    new Option("--manifest <file>", "the static pod's manifest")
      .argParser(nodePath)
      .default(usualManifest),
    new Option("--compose-file <file>", "the compose file; repeat for overrides").argParser(
      repeated(nodePath),
    ),
    new Option("--container <name>", "the container, or compose's service")
      .argParser(matching(/^[\w{][\w.{}-]*$/, "Give a container's name."))
      .default("etcd"),
    new Option("--etcd <path>", "the etcd program").argParser(pathArgument).default("etcd"),
    new Option("--etcd-version <version>", "its version, if no node answers").argParser(
      matching(/^\d+\.\d+(\.\d+)?$/, "Give a version such as 3.5."),
    ),
  ];
  command
    .argument("[etcd-flags...]", "after --, the nodes' other flags, such as those for TLS")
    .addOption(endpointsOption("client URLs of the cluster"))
    .addOption(serviceOption())
    .option("--json", "print JSON");
  for (const option of machines)
    command.addOption(option.helpGroup("On the nodes ({name} and {host} stand for each one's):"));
  return addAccessOptions(command);
}

/** Splits the words that are no flags of ours into the token, if it comes first, and etcd's flags. */
export async function readOperands(command: Command): Promise<{
  token?: TokenArgument;
  etcdFlags: string[];
}> {
  const [first] = command.args;
  const hasToken = first !== undefined && !first.startsWith("-");
  const read = <Value>(parse: () => Value): Value => {
    try {
      return parse();
    } catch (error) {
      throw new UsageError((error as Error).message);
    }
  };
  const etcdFlags = read(() => parseEtcdFlags(command.args.slice(hasToken ? 1 : 0)));
  return hasToken
    ? { token: await read(() => readToken(first, command)), etcdFlags }
    : { etcdFlags };
}
