import { resolve } from "node:path";
import type { Command } from "commander";
import { findUrlFault } from "../../etcd/urls.ts";
import { UsageError } from "../exit.ts";
import { matching, pathArgument } from "../flags/arguments.ts";
import { type JsonFlag, print } from "../output.ts";

interface RebuildFlags extends JsonFlag {
  dataDir: string;
  walDir?: string;
  backupDir?: string;
  name: string;
  peerUrl: string;
  id: string;
  etcd: string;
  check?: boolean;
}

const idArgument = matching(/^[\w-]{1,64}$/, "Give up to 64 letters, digits, - and _.");

async function runRebuild(flags: RebuildFlags): Promise<void> {
  const { checkRebuild, rebuild } = await import("../../agent/index.ts");
  const { askVersion } = await import("../run/settings.ts");
  const { name, id, backupDir, etcd } = flags;
  const peerUrls = flags.peerUrl.split(",");
  const fault = peerUrls.map((url) => findUrlFault(url)).find(Boolean);
  if (fault) throw new UsageError(`--peer-url: ${fault.message}`);
  // etcd runs in another folder.
  const program = { path: etcd.includes("/") ? resolve(etcd) : etcd, flags: [], env: process.env };
  const [dataDir, walDir] = [resolve(flags.dataDir), flags.walDir && resolve(flags.walDir)];
  const node = { name, peerUrls, clientUrls: [], dataDir, walDir, version: askVersion(program) };
  const request = { id, node, backupDir };
  const { clusterId, isRebuilt } = await checkRebuild(request);
  if (flags.check && !isRebuilt) throw new Error(`${dataDir} has not been rebuilt with this --id`);
  const movedTo = isRebuilt ? [] : await rebuild(request, program);
  print(flags, { dataDir, clusterId, movedTo }, () => [
    `${dataDir} is the data dir of ${name} in the new cluster ${clusterId}.`,
    ...movedTo.map((path) => `Its old data is in ${path}.`),
  ]);
}

/** `muster rebuild` */
export function defineRebuild(command: Command): void {
  command
    .description("make a stopped node a new cluster of one, with all its data; deletes nothing")
    .requiredOption("--data-dir <dir>", "etcd's data dir", pathArgument)
    .option("--wal-dir <dir>", "its WAL dir, if etcd has --wal-dir", pathArgument)
    .option("--backup-dir <dir>", "take the data from a v2 `etcdctl backup`", pathArgument)
    .requiredOption("--name <name>", "the node's name")
    .requiredOption("--peer-url <urls>", "its peer URLs in the new cluster")
    .requiredOption("--id <word>", "a fresh word that the cluster id derives from", idArgument)
    .option("--etcd <path>", "the etcd program", pathArgument, "etcd")
    .option("--check", "change nothing, and exit with 0 only if this rebuild is done")
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      "\nIt is one step of `muster plan restore --survivor`, which prints it with the others.",
    )
    .action(runRebuild);
}
