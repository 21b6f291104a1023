import { isIP } from "node:net";
import { type Command, InvalidArgumentError, Option } from "commander";
import { zoneSchema } from "../../cluster/agents/requests.ts";
import { bareHost } from "../../etcd/urls.ts";
import { urlVariable } from "../../node-config/launch/programs.ts";
import type { Address } from "../../server/service.ts";
import { parseLocation, parseStoreChoice } from "../../snapshots/location.ts";
import { commaList } from "../../text/list.ts";
import { formatPeriod } from "../../text/time.ts";
import { credentialOptions } from "../flags/access.ts";
import { parseAddress } from "../flags/address.ts";
import { checkedBy, parsedBy, pathArgument, periodOption, repeated } from "../flags/arguments.ts";
import type { JsonFlag } from "../output.ts";
import type { NodeFlags } from "./settings.ts";
import { usualPeriods } from "./shared-settings.ts";

/** The flags of `muster run`, which `muster install` passes on. */
export interface RunFlags extends NodeFlags, JsonFlag {
  dryRun?: boolean;
  leaveOnStop?: boolean;
}

function keepArgument(text: string): number {
  if (/^[1-9]\d{0,5}$/.test(text.trim())) return Number(text);
  throw new InvalidArgumentError("Give a whole number of at least 1.");
}

function addressArgument(text: string): Address {
  const address = parseAddress(text);
  if (address?.port) return address;
  throw new InvalidArgumentError("Give an address such as :2390, 10.0.0.1:2390 or [::]:2390.");
}

function hostArguments(text: string): string[] {
  const hosts = commaList(text).map((host) => bareHost(host).toLowerCase());
  const isHost = (host: string): boolean =>
    isIP(host) !== 0 || /^(\*\.)?[\w-]+(\.[\w-]+)*$/.test(host);
  if (hosts.length > 0 && hosts.every(isHost)) return hosts;
  throw new InvalidArgumentError("Give a host name or an address, with no scheme and no port.");
}

/** `A` and `a` are one zone. An empty one comes from an unset variable, and would quietly spread nothing. */
function zoneArgument(text: string): string {
  const zone = text.trim().toLowerCase();
  if (zone === "")
    throw new InvalidArgumentError("The zone is empty: name it, or leave the flag out.");
  return checkedBy(zoneSchema)(zone);
}

/** `--snapshot-to` */
export function snapshotToOption(help: string): Option {
  return new Option(
    "--snapshot-to <place>",
    `${help}: a directory, or s3://BUCKET/PREFIX`,
  ).argParser(parsedBy(parseLocation));
}

/** Adds the arguments and flags that describe a node under the agent. */
export function addNodeOptions(command: Command): Command {
  command
    .argument("[url]", `the cluster's token (default: ${urlVariable})`)
    .argument("[etcd flags...]", "after --, passed on to etcd")
    .option("--name <name>", "this node's own name (default: the host name)")
    .option(
      "--data-dir <dir>",
      "etcd's data dir (default: /var/lib/etcd, or a member's below it)",
      pathArgument,
    )
    .option(
      "--peer-url <url>",
      "where other members reach this node (default: port 2380 on the route to the service)",
      repeated(commaList),
    )
    .option(
      "--client-url <url>",
      "where clients and other agents reach it (default: port 2379 there)",
      repeated(commaList),
    )
    .option("--zone <zone>", "its zone, rack or room: voters are spread over them", zoneArgument)
    .option("--insecure", "without a secret, found a cluster in plain text that is open to all")
    .option(
      "--san <name>",
      "one more name or address for the node's certificates",
      repeated(hostArguments),
    )
    .option(
      "--probe-addr <address>",
      "where to answer /livez and /readyz, in plain HTTP, such as :2390",
      addressArgument,
    )
    .option("--etcd <path>", "the etcd program, 3.4 or later", pathArgument, "etcd")
    .addOption(
      periodOption(
        "--dead-after",
        "when a silent member is replaced",
        formatPeriod(usualPeriods.deadAfter),
      ),
    )
    .addOption(
      periodOption(
        "--cert-warning",
        "how long before a certificate's end health tells of it",
        "14d",
      ),
    )
    .addOption(
      new Option("--on-stale <action>", "for a data dir that does not belong")
        .choices(["refuse", "archive"])
        .default("refuse"),
    )
    .addOption(
      periodOption(
        "--keep-history",
        "how long old revisions are kept, while there is room (default: 10h for a new cluster)",
      ),
    )
    .option(
      "--snapshot-to <place>",
      "where snapshots go: a directory, s3://BUCKET/PREFIX, or off (default: beside the data dir)",
      parsedBy(parseStoreChoice),
    )
    .addOption(
      periodOption(
        "--snapshot-every",
        "how often one is taken, if anything changed",
        formatPeriod(usualPeriods.snapshotEvery),
      ),
    )
    .option(
      "--snapshot-keep <count>",
      "how many are kept (default: 24, and one a day for a week)",
      keepArgument,
    )
    .option(
      "--leave-on-stop",
      "leave the cluster on SIGTERM, for a machine that its group terminates",
    );
  for (const option of credentialOptions()) command.addOption(option);
  return command;
}
