import { basename } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { TokenClient } from "../../api/token-client.ts";
import type { TokenView } from "../../api/token-view.ts";
import { isPending, isUnderWay, type Recovery, sourceOf } from "../../cluster/recovery/recovery.ts";
import { randomId } from "../../discovery/paths.ts";
import { Unplannable } from "../../operations/operation.ts";
import { passwordAdvice } from "../../operations/recovery/consequences.ts";
import { planRecovery, type RecoveryPlan } from "../../operations/recovery/plan.ts";
import { type Holder, isOutside } from "../../operations/recovery/sources.ts";
import { withCredentials } from "../../secret/access.ts";
import { formatReference, parseReference } from "../../snapshots/reference.ts";
import { UsageError } from "../exit.ts";
import { readFlagFile } from "../flags/access.ts";
import { pathArgument, periodOption, type TokenArgument } from "../flags/arguments.ts";
import { addCredentials, type SecretFlags } from "../flags/credentials.ts";
import { addTokenArgument } from "../flags/named-token.ts";
import { addServiceOptions, reasonOption, type ServiceFlags } from "../flags/service.ts";
import { isConfirmed, print, printLines, tell } from "../output.ts";
import { askForSnapshot, askHoldings, patiently, showLiveToken } from "../remote/ask-agents.ts";
import {
  canCarryOn,
  explainDelay,
  findLockout,
  followRecovery,
  type Ordered,
  whyNoWrites,
} from "../remote/follow-recovery.ts";
import { readKey } from "../remote/service-client.ts";
import { problemLines } from "../text/health.ts";
import { holdingsLines, planLines, undoLines } from "../text/recovery.ts";

interface RecoverFlags extends ServiceFlags, SecretFlags {
  from?: string;
  force?: boolean;
  dryRun?: boolean;
  yes?: boolean;
  cancel?: boolean;
  wait: number;
}

/** With --json, only the result goes to standard output. */
function show({ json }: RecoverFlags, lines: string[]): void {
  if (json) tell(...lines);
  else printLines(...lines);
}

function planAsJson({ source, order, voters, losses, notes, savesPresent }: RecoveryPlan): object {
  const { kind, name, revision, at, holder } = source;
  return {
    source: { kind, name, node: holder.name, revision, at: at && new Date(at).toISOString() },
    ...{ nodes: order.nodes.map((node) => node.name), voters, losses, notes },
    ...(order.isRollback && { isRollback: true, savesPresent }),
  };
}

const sourceNameOf = (recovery: Recovery): string | undefined =>
  sourceOf(recovery) ?? recovery.nodes[0]?.name;

/** Reads --from. A path becomes absolute, as agents read it. */
function sourceArgument(text: string): string {
  try {
    return formatReference(parseReference(pathArgument(text)));
  } catch (error) {
    throw new InvalidArgumentError((error as Error).message);
  }
}

/** The snapshot with which a rollback is undone. Without it nothing is ordered. */
async function savePresent(token: TokenClient, { from, wait }: RecoverFlags): Promise<string> {
  tell("Taking a snapshot of the present.");
  const { name } = await askForSnapshot(token, wait, from && basename(from)).catch(
    (cause: Error) => {
      throw new Error(`nothing was changed, as the present has no snapshot: ${cause.message}`, {
        cause,
      });
    },
  );
  tell(`Saved ${name}.`);
  return name;
}

/** Shows a plan and, with consent, orders it. Resolves to the recovery to follow; to none in a dry run. */
async function order(
  token: TokenClient,
  flags: RecoverFlags,
  damaged: string[],
): Promise<Ordered | undefined> {
  const before = await patiently(() => token.show());
  const { from, force } = flags;
  // One agent that reaches a leader of a cluster in use settles it.
  const isSettled = (some: Holder[]): boolean =>
    !force && !isUnderWay(before.recovery) && some.some(({ leader }) => leader?.isEmpty === false);
  const subject = from && isOutside(from) ? { outside: from } : { named: from };
  const { holders, faults } = await askHoldings(token, isSettled, subject);
  const view = await patiently(() => token.show());
  const { recovery } = view;
  const hasJustEnded = isUnderWay(before.recovery) && recovery?.state === "done";
  if (
    recovery &&
    (hasJustEnded || canCarryOn(view, holders)) &&
    (from === undefined || from === sourceNameOf(recovery))
  ) {
    tell("A recovery is under way.");
    if (flags.dryRun && flags.json) print(flags, { recovery, holdings: holders }, () => "");
    return flags.dryRun ? undefined : { id: recovery.id, holders };
  }
  if (!isSettled(holders)) {
    if (faults[0]) throw new Error(faults[0]);
    if (holders.length === 0)
      throw new Error(
        "no agent of this token is running. Start `muster run` as before on each machine that is left, even without its data dir, or on a new node with the cluster's --snapshot-to and any MUSTER_SECRET",
      );
    show(flags, holdingsLines(view, holders));
  }
  const plan = planRecovery({ view, holders, from, damaged, isForced: force });
  show(flags, ["", ...planLines(plan, view)]);
  if (flags.dryRun) {
    if (flags.json) print(flags, { ...planAsJson(plan), holdings: holders }, () => "");
    return undefined;
  }
  if (!flags.yes && !(await isConfirmed(plan.order.isRollback ? "Roll back?" : "Recover?")))
    throw new Unplannable("nothing was changed. Answer y, or give --yes");
  const presentSnapshot = plan.savesPresent ? await savePresent(token, flags) : undefined;
  const id = randomId();
  await patiently(() => token.orderRecovery({ ...plan.order, id, presentSnapshot }, view.lifeId));
  return { id, holders };
}

function printResult(
  view: TokenView & { recovery: Recovery },
  { holders }: Ordered,
  url: string,
  flags: RecoverFlags,
): void {
  const { recovery, clusterId, health } = view;
  const { state, presentSnapshot } = recovery;
  if (state === "failed")
    throw new Error(
      `the recovery ended, and no data was moved: ${recovery.failure}\nRun this again for a new plan. --from names another source`,
    );
  const lockout = findLockout(view);
  if (lockout)
    throw new Error(
      [
        `cluster ${clusterId} has the data, but ${lockout}`,
        `It needs the root password that the snapshot's cluster had: ${passwordAdvice}. They then finish by themselves.`,
        ...undoLines(recovery, url),
      ].join("\n"),
    );
  if (state !== "done") {
    tell(...explainDelay(view, recovery));
    throw new Error(
      `the recovery is still ${state}, and the agents carry on. Run this again to follow it, or to do without a node that is gone${isPending(recovery) ? "; --cancel ends it" : ""}`,
    );
  }
  const obstacle = whyNoWrites(view, holders);
  if (obstacle)
    throw new Error(
      `cluster ${clusterId} has the data, but refuses writes: ${obstacle}. If an alarm stays, \`muster doctor\` has the steps`,
    );
  const source = { kind: sourceOf(recovery) ? "snapshot" : "dir", name: sourceNameOf(recovery) };
  print(flags, { clusterId, source, presentSnapshot, health }, () => [
    `Recovered: cluster ${clusterId} takes writes, with ${health.votersUp} of ${view.targetSize} voters.`,
    ...undoLines(recovery, url),
    ...problemLines(health, url),
  ]);
}

async function runRecover({ url }: TokenArgument, flags: RecoverFlags): Promise<void> {
  const key = readKey(flags.key);
  if (flags.force && flags.from === undefined)
    throw new UsageError("--force needs --from SNAPSHOT. `muster snapshot list` shows them");
  if (!key && (!flags.dryRun || isOutside(flags.from ?? "")))
    throw new UsageError(
      "this needs the token's key, its team's or the admin's, in --key or DISC_KEY",
    );
  const given = { ca: readFlagFile("--cacert", flags.cacert), timeout: 10_000 };
  const access = flags.credentials ? withCredentials(given, flags.credentials) : given;
  const token = new TokenClient(url, access, { key, reason: flags.reason });
  const { recovery } = await showLiveToken(token);
  if (flags.cancel) {
    await token.cancelRecovery();
    const isCancelled = isPending(recovery);
    return print(flags, { isCancelled }, () =>
      isCancelled
        ? "Cancelled. The nodes start on their old data again."
        : "No recovery is under way.",
    );
  }
  const damaged: string[] = [];
  const tooOld = new Set<string>();
  for (;;) {
    const ordered = await order(token, flags, damaged);
    if (!ordered) return;
    const view = await followRecovery(token, ordered, flags.wait);
    const { isDamaged, neededVersion, failure, nodes } = view.recovery;
    const snapshot = sourceOf(view.recovery) ?? "";
    const attempt = `${nodes[0]?.name} ${snapshot}`;
    // The next plan has another source or other nodes, so it is shown and asked for anew.
    if (isDamaged && snapshot && flags.from === undefined) {
      tell(`${failure}. It is passed over.`);
      damaged.push(snapshot);
    } else if (neededVersion && !tooOld.has(attempt)) {
      tell(`${failure}. No data was moved.`);
      tooOld.add(attempt);
    } else return printResult(view, ordered, url, flags);
  }
}

/** `muster recover` */
export function defineRecover(command: Command): void {
  command
    .description("bring back a cluster that has lost most of its members, or roll a live one back")
    .option(
      "--from <node|snapshot>",
      "the source; a snapshot may be a path on a node, or an s3:// URL (default: the newest)",
      sourceArgument,
    )
    .option("--force", "roll a live cluster back to --from, after a snapshot of the present")
    .option("--dry-run", "only show what the agents hold, and the plan")
    .option("--yes", "do not ask")
    .addOption(periodOption("--wait", "how long to follow the agents", "10m"))
    .addOption(
      new Option("--cancel", "end a recovery that has moved no data yet").conflicts([
        "dryRun",
        "from",
        "force",
      ]),
    )
    .addOption(reasonOption())
    .addHelpText(
      "after",
      `
The agents carry it out, so start one on each node first. Without --force it is refused while any reaches a leader.

Examples:
  muster recover "$URL" --key "$KEY"
  muster recover "$URL" --key "$KEY" --from SNAPSHOT --force`,
    )
    .action(runRecover);
  addTokenArgument(addCredentials(addServiceOptions(command)));
}
