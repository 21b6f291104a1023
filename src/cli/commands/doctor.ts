import { type Command, InvalidArgumentError, Option } from "commander";
import { doctor, needsAction, renderReport } from "../../index.ts";
import { exitCodes, UsageError } from "../exit.ts";
import {
  addAccessOptions,
  type ClusterFlags,
  endpointsOption,
  etcdctlFlagsOf,
  readReach,
} from "../flags/access.ts";
import { pathArgument, repeated, type TokenArgument } from "../flags/arguments.ts";
import { addTokenArgument } from "../flags/named-token.ts";
import { print } from "../output.ts";

interface DoctorFlags extends ClusterFlags {
  dataDir?: string[];
  walDir?: string;
  config?: string[];
  log?: string;
  local?: boolean;
  pid?: number;
  offline?: boolean;
  alternatives?: boolean;
}

const fileFlags = ["dataDir", "walDir", "config", "log"];

function pidArgument(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give one process id.");
}

async function runDoctor(
  token: TokenArgument | undefined,
  flags: DoctorFlags,
  command: Command,
): Promise<void> {
  const { dataDir, walDir, config, endpoints, log, offline, pid } = flags;
  const hasFiles = dataDir || config || log;
  const local = flags.local || pid !== undefined || !(hasFiles || token || endpoints);
  if (!hasFiles && !local && offline)
    throw new UsageError(
      "there is nothing to examine: with --offline give --data-dir, --config, --log or --local",
    );
  if (walDir !== undefined && dataDir?.length !== 1)
    throw new UsageError("--wal-dir needs exactly one --data-dir");
  const report = await doctor({
    url: token?.url,
    dataDirs: dataDir,
    walDir,
    configFiles: config,
    log: log === "-" ? process.stdin : log,
    local,
    pid,
    offline,
    ...readReach(flags),
    etcdctlFlags: etcdctlFlagsOf(command),
  });
  print(flags, report, () => renderReport(report, flags.alternatives ? "steps" : "titles"));
  process.exitCode = needsAction(report) ? exitCodes.actionNeeded : exitCodes.fine;
}

/** `muster doctor` */
export function defineDoctor(command: Command): void {
  command
    .description(
      "tell why etcd will not form or start, and which data dirs to wipe; changes nothing",
    )
    .option("--data-dir <dir>", "a node's data dir; repeat for more nodes", repeated(pathArgument))
    .option("--wal-dir <dir>", "its WAL dir, if etcd has --wal-dir", pathArgument)
    .option(
      "--config <file>",
      "the node's configuration; repeat for drop-ins",
      repeated(pathArgument),
    )
    .addOption(endpointsOption("peer or client URLs of the cluster that the nodes should be in"))
    .option("--log <file>", "the node's etcd log, or - for standard input", pathArgument)
    .addOption(
      new Option(
        "--local",
        "find this machine's nodes, although a URL or --endpoints is given",
      ).conflicts(fileFlags),
    )
    .addOption(
      new Option("--pid <pid>", "examine only this etcd or agent")
        .argParser(pidArgument)
        .conflicts(fileFlags),
    )
    .option("--offline", "make no connection at all")
    .option("--alternatives", "also print the steps that keep the data")
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      `
With no evidence given, it finds this machine's nodes. Run it as root.

Examples:
  muster doctor
  muster doctor "$NEW_URL" --data-dir /var/lib/etcd
  muster doctor --offline --config /etc/default/etcd
  journalctl -u etcd | muster doctor --log - --endpoints 10.0.0.1:2379

Exits with 0 if all is well, 1 if action is needed, and 2 on wrong usage.`,
    )
    .action(runDoctor);
  addTokenArgument(
    addAccessOptions(command),
    "the token that the nodes are meant to be on",
    "[url]",
  );
}
