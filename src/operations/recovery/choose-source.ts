import type { TokenView } from "../../api/token-view.ts";
import { namesOf } from "../../etcd/member.ts";
import { bucketOf, dataDirOf } from "../../snapshots/location.ts";
import { quote } from "../../text/shell.ts";
import { refuseIf, Unplannable } from "../operation.ts";
import {
  describeSource,
  type Holder,
  hasNoKeys,
  isForked,
  isOutside,
  isSameHistory,
  newestOfEach,
  type Source,
  whyUnusable,
} from "./sources.ts";

function explainUnread(from: string, holders: readonly Holder[]): string {
  const advice = bucketOf(from)
    ? "Agents read it with their own AWS settings, and need s3:GetObject"
    : "Copy it to a node, where the agent's user can read it, and give its path there";
  return [
    `no agent can read ${from}. ${advice}`,
    ...holders.map(
      ({ name, namedFailure }) => `  ${name}: ${namedFailure ?? "its agent is too old to look"}`,
    ),
  ].join("\n");
}

/** The source that a person has named. */
export function findNamed(
  sources: readonly Source[],
  from: string,
  holders: readonly Holder[],
): Source {
  const [source, twin] = sources.filter(({ name }) => name === from);
  refuseIf(!source && isOutside(from) ? explainUnread(from, holders) : undefined);
  if (twin) throw new Unplannable(`more than one node is named ${from}: stop the agent of one`);
  if (!source)
    throw new Unplannable(
      `no agent has a data dir or a snapshot named ${from}. \`muster snapshot list\` shows the snapshots. A file elsewhere needs its path, as in --from ${quote(`./${from}`)}`,
    );
  const copies = holders.filter(({ named }) => named && isOutside(from));
  if (new Set(copies.map(({ named }) => `${named?.size} ${named?.revision}`)).size > 1)
    throw new Unplannable(
      `${from} is not the same file on ${namesOf(copies)}. Give the right one a name of its own`,
    );
  // A person may prefer a member that the others have called corrupt.
  const { dir } = source.holder;
  const fault = source.kind === "dir" && dir ? whyUnusable(dir) : source.fault;
  refuseIf(fault && `${describeSource(source)} cannot be used: ${fault}`);
  return source;
}

/** What is said of faulty sources, and of dirs that are too damaged to be one. */
export function passedOver(faulty: readonly Source[], holders: readonly Holder[]): string[] {
  return [
    ...faulty.map((source) => `Passed over ${describeSource(source)}: ${source.fault}.`),
    ...holders.flatMap(({ name, unreadable }) =>
      unreadable ? `Passed over the data dir of ${name}: ${unreadable}.` : [],
    ),
  ];
}

/** Says that a node's store cannot be listed. */
export function describeUnlisted({ name, store }: Holder): string {
  return `snapshots of ${name} cannot be listed, and one may be the newest source (${store?.failure})`;
}

/** Says that the last snapshot that the service heard of is in no list, if it is newer than a source. */
export function describeMissing(
  { kind, age }: Source,
  sources: readonly Source[],
  { health }: TokenView,
): string | undefined {
  const stored = health.snapshot?.revision;
  // A dir's revision lags its log.
  if (stored === undefined || (kind === "dir" && age === 0)) return undefined;
  return sources.some((other) => other.age === 0 && (other.revision ?? 0) >= stored)
    ? undefined
    : `snapshot at revision ${stored} was stored, and no agent lists it, as when its folder is not mounted, or the agent that has it does not run`;
}

/** Whether no node could list this node's store. A bucket is the same from every node. A folder may be each node's own, whatever its path. */
function isUnseen({ store }: Holder, holders: readonly Holder[]): boolean {
  if (!store?.failure) return false;
  const isListed = holders.some(
    (other) => other.store?.location === store.location && !other.store.failure,
  );
  return !(isListed && bucketOf(store.location));
}

/** A source, and how to choose it. */
function offer(source: Source): string {
  const { name, kind, owner, age, revision } = source;
  const whose = age === undefined ? "cluster" : "the token's cluster";
  const facts = owner
    ? `of ${whose} ${owner.clusterId}, at revision ${revision}`
    : "that does not tell whose it is";
  return `  --from ${quote(name)}: a ${kind === "dir" ? "data dir" : kind} ${facts}`;
}

/** Where either log of a cluster may end: any dir, the snapshot with the latest date, and the one with the most writes. */
function endsOfFork(sources: readonly Source[]): Source[] {
  const snapshots = sources.filter(({ kind }) => kind === "snapshot");
  const highest = (key: "at" | "revision"): Source[] =>
    snapshots.toSorted((a, b) => (b[key] ?? 0) - (a[key] ?? 0)).slice(0, 1);
  const dirs = sources.filter(({ kind }) => kind === "dir");
  return [...new Set([...dirs, ...highest("at"), ...highest("revision")])];
}

const howToChoose =
  "Of two clusters, the recovered one usually has the higher revision. Move a file that is of no use out of the store";

/** The newest source of the token's own cluster. Only a token that has no cluster takes another's, and only if there is no choice. */
export function findNewest(
  sources: readonly Source[],
  view: TokenView,
  holders: readonly Holder[],
): Source {
  const blind = holders.find((holder) => isUnseen(holder, holders));
  refuseIf(blind && `the ${describeUnlisted(blind)}. Mend that, or name a source with --from`);
  const usable = sources.filter(({ fault }) => fault === undefined);
  const [newest] = usable;
  const remarks = passedOver(
    sources.filter(({ fault }) => fault !== undefined),
    holders,
  );
  const refusal = (...lines: string[]): Unplannable =>
    new Unplannable([...lines, ...remarks].join("\n"));
  const nothingLeft = view.health.problems.find(({ isNothingLeft }) => isNothingLeft);
  // The agents' answers are newer than their heartbeats.
  if (nothingLeft && sources.length === 0 && remarks.length === 0)
    throw refusal(`there is nothing to recover from. ${nothingLeft.message}`);
  if (!newest)
    throw refusal(
      "no agent has a usable data dir or snapshot. Start the agent of each machine that is left, with the --data-dir that it had, or one with the --snapshot-to that the cluster had",
    );
  const untraced = newestOfEach(usable.filter(({ isUntraced }) => isUntraced));
  if (newest.age !== undefined && untraced.length > 0)
    throw refusal(
      "the token cannot trace some of the data, which may be newer than its own, as after the service was restored from a backup. Name the source:",
      ...[...untraced, newest].map(offer),
      howToChoose,
    );
  const { rolledBackTo } =
    view.lineage.slice(0, newest.age ?? 0).find((life) => life.rolledBackTo) ?? {};
  if (rolledBackTo)
    throw refusal(
      "the newest source is from before a rollback, and may have what that undid. Start the agent of a member that has later data, or name the source:",
      `  --from ${quote(rolledBackTo)}: the snapshot that the cluster was rolled back to`,
      offer(newest),
    );
  const choices = newestOfEach(usable);
  if (newest.age === undefined && (view.clusterId !== null || choices.length > 1))
    throw refusal(
      "no agent has usable data that is known to be this cluster's. To take other data, name it, as in --from SOURCE:",
      ...choices.map(offer),
      ...(choices.length > 1 ? [howToChoose] : []),
    );
  const ends = endsOfFork(usable.filter((source) => isSameHistory(source, newest)));
  if (isForked(newest, usable, view))
    throw refusal(
      "the cluster may have gone back to older data, as from a VM snapshot. Each of these may be from before that or after it, and their logs do not tell which is the newer. Name the source:",
      ...ends.map(offer),
      "A snapshot's name starts with its time, and `muster snapshot list` shows the others",
    );
  const { location = "" } = newest.holder.store ?? {};
  if (newest.age === undefined && newest.kind === "snapshot" && dataDirOf(location))
    throw refusal(
      `each machine has its own snapshots, and this token does not know the cluster's machines, so another may have newer ones. Look in ${location} on each for the highest revision in a file name. Run the agent there alone, and name the source:`,
      ...ends.map(offer),
    );
  const missing = describeMissing(newest, sources, view);
  if (missing) throw refusal(`a ${missing}. Mend that, or name an older source:`, offer(newest));
  const fuller = usable.find((source) => !hasNoKeys(source));
  // A new token's agents form an empty cluster, whose dirs and snapshots are then the newest.
  if (hasNoKeys(newest) && fuller)
    throw new Unplannable(
      `the newest source, ${describeSource(newest)}, seems never to have held a key. Name it or another, as in --from ${quote(fuller.name)}`,
    );
  return newest;
}
