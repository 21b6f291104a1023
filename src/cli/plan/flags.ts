import { type Command, Option } from "commander";
import { usualAgentUnit } from "../../etcd/agent-unit.ts";
import { usualManifest } from "../../etcd/static-pod.ts";
import { parseEtcdFlags, parseNode } from "../../operations/plans/arguments.ts";
import type { NodeRequest } from "../../operations/plans/plan.ts";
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
const plainPath = matching(/^\/[\w./-]+$/, "Give an absolute path of letters, digits and ./_-.");
const unitArgument = matching(/^\w[\w@.:{}-]*$/, "Give a unit's name, such as etcd-member.");
const containerArgument = matching(/^[\w{][\w.{}-]*$/, "Give a container's name.");
const versionArgument = matching(/^\d+\.\d+(\.\d+)?$/, "Give a version such as 3.5.");
const platformHelp = "what runs etcd (default: systemd, or agent if that shows)";

/** Adds what every plan takes. */
export function addPlanOptions(command: Command): Command {
  command
    .argument("[etcd-flags...]", "after --, the nodes' other flags, such as those for TLS")
    .addOption(endpointsOption("client URLs of the cluster"))
    .addOption(serviceOption())
    .option("--json", "print JSON")
    .optionsGroup("On the nodes ({name} and {host} stand for each one's):")
    .requiredOption("--data-dir <dir>", "etcd's data dir", nodePath)
    .option("--wal-dir <dir>", "its WAL dir, if etcd has --wal-dir", nodePath)
    .addOption(new Option("--platform <kind>", platformHelp).choices(platforms))
    .option("--unit <name>", `the systemd unit (default: etcd, or ${usualAgentUnit})`, unitArgument)
    .option("--unit-dir <dir>", "where drop-ins go", plainPath, "/etc/systemd/system")
    .addOption(new Option("--no-systemd", "the same as --platform process").conflicts("platform"))
    .option("--config-file <file>", "etcd's config file, which the steps then change", nodePath)
    .option("--manifest <file>", "the static pod's manifest", nodePath, usualManifest)
    .option("--compose-file <file>", "the compose file; repeat for overrides", repeated(nodePath))
    .option("--container <name>", "the container, or compose's service", containerArgument, "etcd")
    .option("--etcd <path>", "the etcd program", pathArgument, "etcd")
    .option("--etcd-version <version>", "its version, if no node answers", versionArgument)
    .optionsGroup("Options:");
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
