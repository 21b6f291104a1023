import type { Command } from "commander";
import { UnitHoldsData } from "../../install/conflicting-units.ts";
import { install } from "../../install/install.ts";
import { StoreRefuses } from "../../install/try-store.ts";
import { foldersToMount, unitText } from "../../install/unit.ts";
import { UsageError } from "../exit.ts";
import { pathArgument } from "../flags/arguments.ts";
import { printLines, tell } from "../output.ts";
import { addNodeOptions } from "../run/flags.ts";
import { type InstallFlags, planInstallation } from "../run/installation.ts";
import { readOperands } from "../run/url.ts";

async function runInstall(
  word: string | undefined,
  words: string[],
  flags: InstallFlags,
  command: Command,
): Promise<void> {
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
    .addHelpText(
      "after",
      '\nExample:\n  MUSTER_SECRET_FILE=secret muster install "$URL" --on-stale archive',
    )
    .action(runInstall);
}
