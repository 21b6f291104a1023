import type { Command } from "commander";
import { TokenClient } from "../../api/token-client.ts";
import {
  addAccessOptions,
  type ClusterFlags,
  endpointsOption,
  readAccess,
  readReach,
} from "../flags/access.ts";
import { periodOption, type TokenArgument } from "../flags/arguments.ts";
import { addTokenArgument, findOwnToken, nodesTokenInVariable } from "../flags/named-token.ts";
import { reasonOption } from "../flags/service.ts";
import { print, tell } from "../output.ts";

interface DrainFlags extends ClusterFlags {
  name: string;
  for: number;
  wait: number;
  undo?: boolean;
  reason?: string;
}

async function undo({ url, key }: TokenArgument, flags: DrainFlags): Promise<void> {
  const token = new TokenClient(url, readAccess(flags), { key, reason: flags.reason });
  const { drain, roster } = await token.show();
  const name = roster?.members.find(({ id }) => id === flags.name)?.name ?? flags.name;
  if (drain && drain.name !== name) throw new Error(`${name} is not drained, but ${drain.name} is`);
  await token.drain(name, 0);
  print(flags, { name, isDrained: false }, () => `${name} is not drained.`);
}

async function runDrain(
  given: TokenArgument | undefined,
  flags: DrainFlags,
  command: Command,
): Promise<void> {
  const token = given ?? (await nodesTokenInVariable(command)) ?? (await findOwnToken(command));
  if (flags.undo) return undo(token, flags);
  const { drain } = await import("../../operations/maintenance/drain.ts");
  const { name, wait } = flags;
  const { member, newLeader, upgradeObstacle } = await drain({
    ...{ url: token.url, name, wait, duration: flags.for },
    ...readReach(flags),
    signature: { key: token.key, reason: flags.reason },
    onWait: (reason) => tell(`Waiting: ${reason}`),
  });
  if (upgradeObstacle) tell(`Do not upgrade to 3.6 yet: ${upgradeObstacle}.`);
  const until = member && new Date(Date.now() + flags.for).toISOString();
  print(flags, { name, isDrained: member !== null, until, newLeader, upgradeObstacle }, () => [
    ...(newLeader ? [`Moved leadership to ${newLeader}.`] : []),
    member
      ? `${name} may be stopped now. It is not replaced until it is back, or until ${until}.`
      : `${name} is no member, and may be stopped at any time.`,
  ]);
}

/** `muster drain` */
export function defineDrain(command: Command): void {
  command
    .description("wait until a node can be stopped without an outage, and keep its place")
    .requiredOption("--name <name>", "the member's name")
    .addOption(periodOption("--for", "how long it may stay away", "30m"))
    .addOption(periodOption("--wait", "how long to wait for a safe moment", "5m"))
    .addOption(endpointsOption())
    .option("--undo", "end the drain now")
    .addOption(reasonOption())
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      '\nOn a node, root needs no URL.\n\nExample, on each node in turn or all at once:\n  muster drain --name "$(hostname)" && systemctl restart muster-node',
    )
    .action(runDrain);
  addTokenArgument(addAccessOptions(command), undefined, "[url]");
}
