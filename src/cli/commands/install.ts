import { type Command, InvalidArgumentError } from "commander";
import { UnitHoldsData } from "../../install/conflicting-units.ts";
import { whyWrongForUnits } from "../../install/etcd-program.ts";
import { install } from "../../install/install.ts";
import { StoreRefuses } from "../../install/try-store.ts";
import { foldersToMount, unitText } from "../../install/unit.ts";
import { UsageError } from "../exit.ts";
import { pathArgument } from "../flags/arguments.ts";
import { printLines, tell } from "../output.ts";
import { addNodeOptions } from "../run/flags.ts";
import { type InstallFlags, planInstallation } from "../run/installation.ts";
import { readOperands } from "../run/url.ts";

function versionArgument(text: string): string {
  if (/^v?3\.\d+\.\d+$/.test(text)) return text.replace("v", "");
  throw new InvalidArgumentError("Give a release of etcd 3, such as 3.6.5.");
}

async function runInstall(
  word: string | undefined,
  words: string[],
  flags: InstallFlags,
  command: Command,
): Promise<void> {
  if (flags.checkEtcd !== undefined) {
    const obstacle = await whyWrongForUnits(flags.checkEtcd, flags.etcd);
    if (obstacle) throw new UsageError(obstacle);
    return;
  }
  const { url, etcdFlags } = readOperands(word, words, process.env);
  try {
    const installation = await planInstallation(url, etcdFlags, command);
    if (!flags.dryRun) return await install(installation, printLines);
    for (const { unit } of installation.conflicts)
      tell(`This would stop and disable ${unit}, whose etcd is empty.`);
    const folders = await foldersToMount(installation.node);
    printLines(unitText(installation.command, "etcd", folders));
  } catch (error) {
    if (error instanceof UnitHoldsData) tell(error.report);
    throw error instanceof StoreRefuses ? new UsageError(error.message) : error;
  }
}

/** `muster install` */
export function defineInstall(command: Command): void {
  addNodeOptions(command)
    .description("write and start the agent's systemd unit; takes the flags of `muster run`")
    .option("--unit-dir <dir>", "where the unit goes", pathArgument, "/etc/systemd/system")
    .option("--dry-run", "check the host and print the unit, and change nothing")
    .option(
      "--check-etcd <version>",
      "only check that this host's member can run that etcd",
      versionArgument,
    )
    .addHelpText(
      "after",
      '\nExample:\n  MUSTER_SECRET_FILE=secret muster install "$URL" --on-stale archive',
    )
    .action(runInstall);
}
