import type { Command } from "commander";
import { TokenClient } from "../../api/token-client.ts";
import { UsageError } from "../exit.ts";
import {
  addAccessOptions,
  type ClusterFlags,
  endpointsOption,
  readAccess,
  readReach,
} from "../flags/access.ts";
import { periodOption, type TokenArgument } from "../flags/arguments.ts";
import { addTokenArgument, nodesTokenInVariable } from "../flags/named-token.ts";
import { reasonOption } from "../flags/service.ts";
import { print, tell } from "../output.ts";

interface LeaveFlags extends ClusterFlags {
  name: string;
  dryRun?: boolean;
  undo?: boolean;
  reason?: string;
  for?: number;
  wait: number;
}

async function undo(token: TokenArgument | undefined, flags: LeaveFlags): Promise<void> {
  if (!token || flags.dryRun)
    throw new UsageError("--undo needs the token's URL, and has no --dry-run");
  const { name, reason } = flags;
  const link = new TokenClient(token.url, readAccess(flags), { key: token.key, reason });
  const { left, agents } = await link.show();
  if (![...left, ...agents].some((node) => node.name === name))
    throw new Error(`no node named ${name} has left`);
  await link.allowBack(name);
  print(
    flags,
    { name, mayJoin: true },
    () => `${name} may join again. Wipe its data dir, and start its agent.`,
  );
}

async function runLeave(
  given: TokenArgument | undefined,
  flags: LeaveFlags,
  command: Command,
): Promise<void> {
  // Endpoints may be those of another cluster.
  const token = given ?? (flags.endpoints ? undefined : await nodesTokenInVariable(command));
  if (flags.undo) return undo(token, flags);
  if (!token && !flags.endpoints)
    throw new UsageError("give the token's URL, or for a cluster without agents --endpoints");
  const { leave } = await import("../../operations/maintenance/leave.ts");
  const { name, dryRun = false } = flags;
  const departure = await leave({
    url: token?.url,
    name,
    ...readReach(flags),
    signature: { key: token?.key, reason: flags.reason },
    dryRun,
    wait: flags.wait,
    duration: flags.for,
    onWait: (reason) => tell(`Waiting: ${reason}`),
  });
  const { member, newLeader, remaining, successor, warnings } = departure;
  print(flags, { ...departure, dryRun }, () => [
    ...(successor ? [`${successor} ${dryRun ? "would join" : "joined"} first.`] : []),
    ...(newLeader ? [`${dryRun ? "Would move" : "Moved"} leadership to ${newLeader.name}.`] : []),
    member
      ? `${dryRun ? "Would remove" : "Removed"} ${name} (${member.id}). Its data dir is not touched.`
      : `${name} is not a member.`,
    ...(token || !member
      ? []
      : ["No token was given, so nothing keeps an agent on that node from joining again."]),
    `Remaining: ${remaining.map((each) => each.name || each.id).join(", ")}`,
  ]);
  for (const warning of warnings) tell(`warning: ${warning}`);
}

/** `muster leave` */
export function defineLeave(command: Command): void {
  command
    .description("remove a member safely, and keep its agent from bringing it back")
    .requiredOption("--name <name>", "the member's name or id, or a standby's name")
    .addOption(endpointsOption())
    .addOption(periodOption("--for", "let a node of this name and address join again after this"))
    .addOption(periodOption("--wait", "how long a standby may take to join first", "5m"))
    .option("--dry-run", "only say what would be done")
    .option("--undo", "let a node that left join again")
    .addOption(reasonOption())
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      '\nExample, from 5 members to 3:\n  muster token resize "$URL" 3 --key "$KEY"\n  muster leave "$URL" --name n5\n  muster leave "$URL" --name n4',
    )
    .action(runLeave);
  addTokenArgument(addAccessOptions(command), "the cluster's token", "[url]");
}
