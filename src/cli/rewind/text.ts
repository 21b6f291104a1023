import type { Key } from "../../etcd/keys.ts";
import type { Outcome } from "../../operations/rewind/apply.ts";
import { type Burst, prefixOf, widestGap } from "../../operations/rewind/bursts.ts";
import { type Difference, type Fate, fates, writesOf } from "../../operations/rewind/changes.ts";
import type { Plan } from "../../operations/rewind/compare.ts";
import type { History } from "../../operations/rewind/history.ts";
import { showKey } from "../../operations/rewind/key-text.ts";
import { formatReference } from "../../snapshots/reference.ts";
import { paragraph, table } from "../../text/layout.ts";
import { toMinute } from "../../text/time.ts";
import type { Choice } from "./stores.ts";
import type { Target } from "./target.ts";

type Commands = Pick<Target, "commandFor">;

const shownKeys = 10;
const shownSnapshots = 10;

export const keyCount = (count: number): string => `${count} ${count === 1 ? "key" : "keys"}`;

/** Where a prefix's keys are, for a sentence. */
export const under = (prefix: Key): string =>
  prefix === "" ? "in the cluster" : `under ${showKey(prefix)}`;

function keyLines(heading: string, keys: readonly Key[]): string[] {
  if (keys.length === 0) return [];
  const more = keys.length - shownKeys;
  return [
    ...paragraph("", `${heading.replace("KEYS", keyCount(keys.length))}:`),
    ...keys.slice(0, shownKeys).map((key) => `  ${showKey(key)}`),
    ...(more > 0 ? [`  and ${more} more, which --json lists`] : []),
  ];
}

/** The command that goes back to just before a burst. */
export function commandBefore(burst: Burst, prefix: Key, { commandFor }: Commands): string {
  const exact = burst.keys.size === 1 ? "--exact" : [];
  return commandFor(prefixOf(burst, prefix), "--rev", String(burst.first - 1), exact);
}

function burstLines(burst: Burst, history: History, prefix: Key, commands: Commands): string[] {
  const { kind, first, last, keys, isChurn } = burst;
  const when = first === last ? `revision ${first}` : `revisions ${first} to ${last}`;
  const place = prefixOf(burst, prefix);
  const mayBeCut = history.searchedAfter > 1 && first - history.searchedAfter <= widestGap;
  return [
    `${keyCount(keys.size)} ${isChurn ? "often " : ""}${kind}${isChurn ? ", last" : ""} at ${when}${keys.size === 1 ? `: ${showKey(place)}` : `, ${under(place)}`}`,
    ...(kind === "created" ? ["  Going back deletes what was made."] : []),
    ...(mayBeCut && !isChurn ? ["  It may have begun earlier, where the search ended."] : []),
    `  $ ${commandBefore(burst, prefix, commands)}`,
  ];
}

export function historyLines(history: History, prefix: Key, commands: Commands): string[] {
  const { revision, oldest, searchedAfter, bursts, total } = history;
  const span = `${searchedAfter > 1 ? `after revision ${searchedAfter}` : "so far"}. The cluster is at revision ${revision}`;
  const nothing =
    searchedAfter === revision && oldest < revision
      ? "etcd's history is too large, or too slow, to be searched."
      : `Nothing has changed ${under(prefix)} ${span}.`;
  return [
    bursts.length === 0
      ? nothing
      : `The ${total > bursts.length ? `largest and latest of ${total} ` : ""}changes ${under(prefix)} ${span}.`,
    ...(bursts.length > 0
      ? ["Each command goes back to just before one, and asks first.", ""]
      : []),
    ...bursts.flatMap((burst) => burstLines(burst, history, prefix, commands)),
    ...(searchedAfter > oldest
      ? [
          "",
          `etcd also holds revisions ${oldest} to ${searchedAfter}, which were not searched. To see what differs from one:`,
          `  $ ${commands.commandFor(prefix, "--rev", String(oldest), "--dry-run")}`,
        ]
      : []),
    ...(oldest > 1 ? ["", `All before revision ${oldest} is compacted.`] : []),
  ];
}

/** The snapshots to choose from, with the command for the last one before a revision. */
export function snapshotLines(
  choices: readonly Choice[],
  prefix: Key,
  { commandFor }: Commands,
  before: number,
): string[] {
  const place = choices.findIndex(({ revision }) => revision < before);
  const example = choices.at(place);
  if (!example) return ["No snapshot of this cluster was found. --from takes any file."];
  const start = Math.max(choices.indexOf(example) - shownSnapshots / 2, 0);
  const shown = choices.slice(start, start + shownSnapshots);
  const rows = shown.map(({ at, revision, node, name, isBeforeRecovery }) => [
    toMinute(at),
    `${revision}${isBeforeRecovery ? ", before a recovery" : ""}`,
    node ?? "here",
    name,
  ]);
  return [
    `Snapshots to choose from${shown.length < choices.length ? ", of which `muster snapshot list` has more" : ""}:`,
    ...table([["TIME", "REVISION", "WHERE", "NAME"], ...rows]).map((line) => `  ${line}`),
    `To go back to the one at revision ${example.revision}${example.node ? `, as root on ${example.node}` : ""}:`,
    `  $ ${commandFor(prefix, "--from", example.name)}`,
  ];
}

const headings: Record<Fate, string> = {
  restore: "Restore KEYS, deleted since",
  revert: "Revert KEYS, changed since",
  delete: "Delete KEYS, made since",
  leaseGone:
    "Leave out KEYS whose lease has ended, as a lock or a leader's key must not come back for ever",
  leaseHeld: "Leave KEYS that a running client has since put under a lease",
};

const keysOf = (differences: readonly Difference[]): Key[] => differences.map(({ key }) => key);

/** The writes that bind a key to a lease, or free it of one. */
export function leaseChangesOf({ changes }: Plan): Record<"leaseKept" | "leaseDropped", Key[]> {
  const writes = writesOf(changes);
  return {
    leaseKept: keysOf(writes.filter(({ past }) => past?.lease)),
    leaseDropped: keysOf(writes.filter(({ past, present }) => present?.lease && !past?.lease)),
  };
}

export function planLines(plan: Plan): string[] {
  const { prefix, revision, snapshot, changes, unchanged, isExact, notes, doubts } = plan;
  const { leaseKept, leaseDropped } = leaseChangesOf(plan);
  return [
    `${isExact ? `The key ${showKey(prefix)} goes` : `The keys ${under(prefix)} go`} back to revision ${revision}, from ${snapshot ? formatReference(snapshot) : "etcd's history"}.`,
    "",
    ...fates.flatMap((fate) => keyLines(headings[fate], keysOf(changes[fate]))),
    ...keyLines(
      "The old lease still lives, and is given back, for KEYS. If one is a lock, it is held again until that lease ends",
      leaseKept,
    ),
    ...keyLines("The present lease is taken off KEYS that had none then", leaseDropped),
    `Unchanged: ${keyCount(unchanged)}.`,
    ...[...notes, ...doubts].flatMap((note) => paragraph("Note: ", note)),
  ];
}

export function outcomeLines(outcome: Outcome, { revision, changes }: Plan): string[] {
  const { done, changed, leaseGone, tooLarge } = outcome;
  const wanted = writesOf(changes).length;
  return [
    `Put ${done < wanted ? `${done} of ` : ""}${keyCount(wanted)} back to revision ${revision}.`,
    ...keyLines(
      "Left KEYS that another client has changed since the look. Running this again would overwrite that",
      changed,
    ),
    ...keyLines("Left out KEYS whose lease has ended meanwhile", leaseGone),
    ...keyLines(
      "Left KEYS too near etcd's limit for a request. Raise --max-request-bytes by a few KiB, and run this again",
      tooLarge,
    ),
  ];
}
