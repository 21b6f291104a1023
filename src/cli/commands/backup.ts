import type { Command } from "commander";
import { pathArgument } from "../flags/arguments.ts";
import { type JsonFlag, print, tell } from "../output.ts";
import { readDatabaseSetting } from "../serve/settings.ts";

interface BackupFlags extends JsonFlag {
  db?: string;
}

async function runBackup(file: string, flags: BackupFlags): Promise<void> {
  const { backUp } = await import("../../store/backup.ts");
  const tokens = await backUp(readDatabaseSetting(flags.db), file);
  print(
    flags,
    { file, tokens },
    () => `Wrote ${tokens} tokens to ${file}. It holds their URLs, so keep it private.`,
  );
}

async function runRestore(file: string, flags: BackupFlags): Promise<void> {
  const { restore } = await import("../../store/backup.ts");
  const { warnings, ...totals } = await restore(file, readDatabaseSetting(flags.db));
  const kept =
    totals.kept > 0 ? ` ${totals.kept} were there already, and were left as they are.` : "";
  print(
    flags,
    totals,
    () =>
      `Restored ${totals.restored} tokens.${kept} The admin key is in no backup: to keep it, set DISC_ADMIN_KEY.`,
  );
  for (const warning of warnings) tell(`warning: ${warning}`);
}

function addBackupOptions(command: Command): Command {
  return command
    .argument("<file>", "the backup", pathArgument)
    .option("--db <location>", "as for `muster serve`, or DISC_DB")
    .option("--json", "print JSON");
}

/** `muster backup` */
export function defineBackup(command: Command): void {
  addBackupOptions(command)
    .description(
      "copy the service's tokens to a file, even while it is serving. For etcd's own data, see `muster snapshot`",
    )
    .addHelpText("after", '\nExample:\n  muster backup "muster-$(date +%F).db"')
    .action(runBackup);
}

/** `muster restore` */
export function defineRestore(command: Command): void {
  addBackupOptions(command)
    .description(
      "copy a backup's tokens, team keys and audit log into a SQLite or PostgreSQL database",
    )
    .addHelpText(
      "after",
      "\nExample:\n  muster restore muster.backup --db postgres://muster@db/muster",
    )
    .action(runRestore);
}
