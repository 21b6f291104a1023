import type { Command } from "commander";
import { pathArgument } from "../flags/arguments.ts";
import { type JsonFlag, print } from "../output.ts";

interface MendFlags extends JsonFlag {
  dataDir: string;
  walDir?: string;
  loseRestoredKeys?: boolean;
}

async function runMend(flags: MendFlags): Promise<void> {
  const { mend } = await import("../../etcd/data-dir/change/mend.ts");
  const { dataDir, walDir, loseRestoredKeys = false } = flags;
  const mended = await mend(dataDir, walDir, loseRestoredKeys);
  print(flags, { dataDir, mended }, () =>
    mended
      ? [
          `At its next start etcd applies the WAL after index ${mended.index} to ${mended.keepsDb ? "its db" : "an empty db"}.`,
          `What was in the way is in ${mended.aside}.`,
        ]
      : `The db in ${dataDir} is not behind its snapshot, so nothing was changed.`,
  );
}

/** `muster mend` */
export function defineMend(command: Command): void {
  command
    .description("let etcd start on a db that is older than its snapshot; deletes nothing")
    .requiredOption("--data-dir <dir>", "etcd's data dir", pathArgument)
    .option("--wal-dir <dir>", "its WAL dir, if etcd has --wal-dir", pathArgument)
    .option("--lose-restored-keys", "go on although the keys of an earlier restore are gone")
    .option("--json", "print JSON")
    .addHelpText("after", "\nExample:\n  muster mend --data-dir /var/lib/etcd")
    .action(runMend);
}
