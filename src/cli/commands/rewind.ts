import { type Command, InvalidArgumentError, Option } from "commander";
import type { Key } from "../../etcd/keys.ts";
import { isDenied } from "../../etcd/live/failure.ts";
import { apply, type Outcome } from "../../operations/rewind/apply.ts";
import { prefixOf } from "../../operations/rewind/bursts.ts";
import { fates, keyBesideFolder, writesOf } from "../../operations/rewind/changes.ts";
import type { Plan } from "../../operations/rewind/compare.ts";
import { searchHistory } from "../../operations/rewind/history.ts";
import { parseKey, showKey } from "../../operations/rewind/key-text.ts";
import { Spool } from "../../operations/rewind/spool.ts";
import { parseStoreChoice } from "../../snapshots/location.ts";
import {
  formatReference,
  parseReference,
  type SnapshotReference,
} from "../../snapshots/reference.ts";
import { iso } from "../../text/time.ts";
import { exitCodes, UsageError } from "../exit.ts";
import { addAccessOptions, endpointsOption } from "../flags/access.ts";
import { parsedBy, pathArgument, type TokenArgument } from "../flags/arguments.ts";
import { addTokenArgument } from "../flags/named-token.ts";
import { isConfirmed, print, printLines, tell } from "../output.ts";
import { planFromRevision, planFromSnapshot } from "../rewind/past.ts";
import { saveThePresent, whyNoRoom, whyNoSnapshot } from "../rewind/safeguards.ts";
import { choicesAmong, listElsewhere, listHere } from "../rewind/stores.ts";
import { findTarget, type Target, type TargetFlags } from "../rewind/target.ts";
import {
  commandBefore,
  historyLines,
  keyCount,
  leaseChangesOf,
  outcomeLines,
  planLines,
  snapshotLines,
  under,
} from "../rewind/text.ts";

interface RewindFlags extends TargetFlags {
  prefix: Key;
  rev?: number;
  from?: SnapshotReference;
  dryRun?: boolean;
  yes?: boolean;
}

const progressInterval = 5000;

function revisionArgument(text: string): number {
  if (/^\s*[1-9]\d{0,14}\s*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a revision, from 1. Without --rev this lists some.");
}

async function listChanges(target: Target, flags: RewindFlags): Promise<void> {
  const { prefix } = flags;
  const dbBytes = Math.max(...target.cluster.nodes.map((node) => node.dbInUse || node.dbSize));
  const history = await searchHistory(target.client, prefix, dbBytes, () =>
    tell("Searching etcd's history."),
  );
  const { revision, oldest, searchedAfter, bursts } = history;
  const isWhole = searchedAfter <= 1;
  const here = isWhole ? [] : choicesAmong(target, await listHere(target));
  const choices =
    isWhole || here.length > 0 ? here : choicesAmong(target, await listElsewhere(target, []));
  const changes = bursts.map((burst) => ({
    ...{ kind: burst.kind, keys: burst.keys.size, prefix: showKey(prefixOf(burst, prefix)) },
    ...{ firstRevision: burst.first, lastRevision: burst.last, isChurn: burst.isChurn },
    command: commandBefore(burst, prefix, target),
  }));
  const snapshots = choices.map(({ name, at, revision, location, node = null }) => ({
    ...{ name, at: iso(at), revision, location, node },
  }));
  print(flags, { revision, oldestRevision: oldest, searchedAfter, changes, snapshots }, () => [
    ...historyLines(history, prefix, target),
    ...(isWhole ? [] : snapshotLines(choices, prefix, target, searchedAfter)),
  ]);
}

function planAsJson(plan: Plan): object {
  const { prefix, revision, snapshot, changes, unchanged, notes, doubts } = plan;
  const lists = [
    ...fates.map((fate) => [fate, changes[fate].map(({ key }) => key)] as const),
    ...Object.entries(leaseChangesOf(plan)),
  ];
  return {
    ...{ prefix: showKey(prefix), revision, from: snapshot ? formatReference(snapshot) : null },
    ...Object.fromEntries(lists.map(([name, keys]) => [name, keys.map(showKey)])),
    ...{ unchanged, notes: [...notes, ...doubts] },
  };
}

function outcomeAsJson({ done, changed, leaseGone, tooLarge, failure }: Outcome): object {
  return {
    ...{ done, changed: changed.map(showKey), leaseGone: leaseGone.map(showKey) },
    ...{ tooLarge: tooLarge.map(showKey), failure: failure ?? null },
  };
}

async function getConsent(target: Target, plan: Plan, flags: RewindFlags): Promise<void> {
  const obstacle = whyNoSnapshot(target, flags.snapshotTo);
  if (obstacle) throw new Error(`nothing was changed, as ${obstacle}`);
  const [doubt] = plan.doubts;
  if (flags.yes && doubt)
    throw new Error(`nothing was changed. ${doubt} To take it, leave --yes out and answer y`);
  await target.client.checkMayWrite(plan.prefix);
  const question = `Change ${keyCount(writesOf(plan.changes).length)}${flags.snapshotTo === "off" ? ", with no snapshot first" : ""}?`;
  if (!flags.yes && !(await isConfirmed(question)))
    throw new Error(`nothing was changed. Answer y${doubt ? "" : ", or give --yes"}`);
}

async function carryOut(
  target: Target,
  plan: Plan,
  spool: Spool,
  flags: RewindFlags,
): Promise<void> {
  const { client } = target;
  const writes = writesOf(plan.changes);
  const cluster = await target.confirm();
  client.close();
  // Read first, so that the snapshot holds this revision when etcd no longer does.
  const before = await client.revision(plan.prefix);
  const saved =
    flags.snapshotTo === "off"
      ? undefined
      : formatReference(await saveThePresent({ ...target, cluster }, flags.snapshotTo, plan));
  const undo = target.commandFor(plan.prefix, "--rev", String(before));
  tell(
    ...(saved ? [`Saved the present as ${saved}.`] : []),
    `To undo this rewind${saved ? "" : ", until etcd compacts its history"}:`,
    `  $ ${undo}`,
  );
  let toldAt = performance.now();
  const outcome = await apply(client, writes, spool, (count) => {
    if (performance.now() - toldAt < progressInterval) return;
    toldAt = performance.now();
    tell(`${count} of ${writes.length}`);
  });
  const result = { ...outcomeAsJson(outcome), snapshot: saved ?? null, undo };
  print(flags, { ...planAsJson(plan), result }, () => outcomeLines(outcome, plan));
  if (outcome.failure)
    throw new Error(`it stopped there: ${outcome.failure}. Run this again for the rest`);
  if (outcome.changed.length + outcome.tooLarge.length > 0)
    process.exitCode = exitCodes.actionNeeded;
}

async function rewind(target: Target, plan: Plan, spool: Spool, flags: RewindFlags): Promise<void> {
  const { prefix } = plan;
  const writes = writesOf(plan.changes);
  const beside = keyBesideFolder(prefix, writes);
  if (beside)
    plan.notes.push(`The prefix has no slash at its end, so it also takes in ${showKey(beside)}.`);
  // With --json, only the result goes to standard output.
  (flags.json ? tell : printLines)(...planLines(plan));
  const obstacle = writes.length > 0 && (await whyNoRoom(target, plan));
  if (obstacle) throw new Error(`nothing was changed, as ${obstacle}`);
  if (writes.length === 0 || flags.dryRun)
    return print(flags, { ...planAsJson(plan), result: null }, () =>
      writes.length === 0 ? "There is nothing to change." : "Nothing was changed.",
    );
  await getConsent(target, plan, flags);
  await carryOut(target, plan, spool, flags);
}

async function runRewind(
  { url }: TokenArgument,
  flags: RewindFlags,
  command: Command,
): Promise<void> {
  const { prefix, rev, from, yes, dryRun } = flags;
  const point = rev ?? from;
  if (yes && !point)
    throw new UsageError("--yes needs --rev or --from. Without the three, this lists the choices");
  if (flags.exact && !point) throw new UsageError("--exact needs --rev or --from");
  if (yes && !dryRun && prefix === "")
    throw new UsageError(
      "an empty --prefix is every key, and may come from an unset variable. If you mean it, leave --yes out and answer y",
    );
  const target = await findTarget(url, flags, command);
  try {
    if (!point) return await listChanges(target, flags);
    const spool = new Spool();
    const plan = await (typeof point === "number"
      ? planFromRevision(target, prefix, point, spool)
      : planFromSnapshot(target, prefix, point, spool));
    await rewind(target, plan, spool, flags);
  } catch (error) {
    // A file can be denied too.
    if (!isDenied(error) || !/^(etcdserver|rpc error):/.test((error as Error).message)) throw error;
    throw new Error(
      `${(error as Error).message}. Give the --user and password of one who may read and write every key ${under(prefix)}, or a narrower prefix`,
    );
  } finally {
    target.client.close();
  }
}

/** `muster rewind` */
export function defineRewind(command: Command): void {
  command
    .description("put the keys under a prefix back as they were, on a live cluster")
    .requiredOption("--prefix <prefix>", "of the keys; \\xNN is any byte", parsedBy(parseKey))
    .addOption(
      new Option("--rev <revision>", "go back to this revision")
        .argParser(revisionArgument)
        .conflicts("from"),
    )
    .option("--from <snapshot>", "go back to a snapshot: a name, a path or an s3:// URL", (text) =>
      parsedBy(parseReference)(pathArgument(text)),
    )
    .option(
      "--snapshot-to <place>",
      "a store to read, and to save the present in from here; off saves none",
      parsedBy(parseStoreChoice),
    )
    .option("--exact", "the prefix is one whole key; longer keys are left alone")
    .option("--dry-run", "only show what would change")
    .option("--yes", "do not ask")
    .option("--json", "print JSON")
    .addOption(endpointsOption())
    .addHelpText(
      "after",
      `
Without --rev or --from it lists the last changes, each with the command that undoes it.

Examples:
  sudo muster rewind "$URL" --prefix /app/
  sudo muster rewind "$URL" --prefix /app/config/ --rev 5099`,
    )
    .action(runRewind);
  addTokenArgument(addAccessOptions(command));
}
