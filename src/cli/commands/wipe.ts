import type { Command } from "commander";
import type { WipePlan } from "../../etcd/data-dir/change/move-aside.ts";
import { pathArgument } from "../flags/arguments.ts";
import { isConfirmed, type JsonFlag, print, tell } from "../output.ts";

interface WipeFlags extends JsonFlag {
  dataDir: string;
  walDir?: string;
  yes?: boolean;
  dryRun?: boolean;
}

function moveLines({ moves }: WipePlan): string[] {
  return moves.map(({ from, to }) => `  ${from} -> ${to}`);
}

async function confirm(plan: WipePlan): Promise<void> {
  tell("This moves aside:", ...moveLines(plan));
  if (!(await isConfirmed("Go ahead?")))
    throw new Error("nothing was moved. Answer y, or give --yes");
}

async function runWipe(flags: WipeFlags): Promise<void> {
  const { planWipe, wipe } = await import("../../etcd/data-dir/change/move-aside.ts");
  const plan = await planWipe(flags.dataDir, flags.walDir, Date.now(), "anyone");
  const { dataDir, moves, undo, warnings } = plan;
  for (const warning of warnings) tell(warning);
  if (!flags.dryRun) {
    if (moves.length > 0 && !flags.yes) await confirm(plan);
    await wipe(plan);
  }
  print(flags, { dataDir, dryRun: flags.dryRun ?? false, moves, undo }, () => {
    if (undo === null) return `${dataDir} holds nothing to wipe.`;
    if (flags.dryRun) return ["Would move aside:", ...moveLines(plan)];
    return [
      "Moved aside:",
      ...moveLines(plan),
      "To undo: stop etcd, wipe again if it has run since, and then run",
      `  ${undo}`,
    ];
  });
}

/** `muster wipe` */
export function defineWipe(command: Command): void {
  command
    .description("move a stopped node's data aside under a dated name; deletes nothing")
    .requiredOption("--data-dir <dir>", "etcd's data dir", pathArgument)
    .option("--wal-dir <dir>", "its WAL dir, if etcd has --wal-dir", pathArgument)
    .option("--yes", "do not ask")
    .option("--dry-run", "only say what would move")
    .option("--json", "print JSON")
    .addHelpText("after", "\nExample:\n  muster wipe --data-dir /var/lib/etcd")
    .action(runWipe);
}
