import { clusterMembersOf } from "../../api/present-members.ts";
import type { TokenView } from "../../api/token-view.ts";
import { isFull } from "../../etcd/alarms.ts";
import { isQuorum, votersOf } from "../../etcd/cluster.ts";
import { namesOf } from "../../etcd/member.ts";
import { sharesUrl } from "../../etcd/peer.ts";
import { isAtLeast } from "../../etcd/version.ts";
import { formatBytes } from "../../text/bytes.ts";
import { rewindNote, v2Loss } from "../plans/restore.ts";
import { describeMissing, describeUnlisted, passedOver } from "./choose-source.ts";
import {
  describeSource,
  type Holder,
  isForked,
  isSameHistory,
  newestOfEach,
  type Source,
} from "./sources.ts";

// Sound clocks differ by less.
const clockSlack = 60_000;

/** Whether a snapshot's date is after the service's present, or after that of a snapshot that came later in the log. */
function isDatedAhead(source: Source, sources: readonly Source[], { agents }: TokenView): boolean {
  const later = sources.slice(0, sources.indexOf(source));
  const bounds = [
    ...later.filter((other) => isSameHistory(other, source)).flatMap(({ at }) => at ?? []),
    ...(agents.length > 0 ? [Math.max(...agents.map(({ seenAt }) => Date.parse(seenAt)))] : []),
  ];
  return bounds.some((bound) => (source.at ?? 0) > bound + clockSlack);
}

/** Which writes a source lacks. The revision is exact, and the time only as good as a node's clock. */
function lostWrites(source: Source, sources: readonly Source[], view: TokenView): string {
  const { kind, name, at = 0, owner, revision } = source;
  if (kind === "dir") return `Every write that ${name} had not received.`;
  const time = new Date(at).toISOString();
  // A file's time is that of its last copying.
  if (!owner)
    return `Every write since ${name} was taken, which may be long before it was stored at ${time}.`;
  const when = isDatedAhead(source, sources, view)
    ? "When that was is not known: the snapshot's date does not fit, so a clock was wrong."
    : `That was at ${time}, if the clock of the node that took the snapshot was right.`;
  return `Every write after revision ${revision}. ${when}`;
}

/** What a recovery from a source loses. */
export function lossesOf(source: Source, sources: readonly Source[], view: TokenView): string[] {
  const { age, end, holder } = source;
  const peers = sources.filter((other) => isSameHistory(other, source));
  const known = [...peers.map((other) => other.end), ...(age === 0 ? view.marks : [])];
  // What an earlier term has beyond the source was never committed.
  const leads = known.map((other) =>
    other && end && other.term >= end.term ? other.index - end.index : 0,
  );
  const lacking = Math.max(0, ...leads);
  return [
    lostWrites(source, sources, view),
    ...(lacking > 0
      ? [`The cluster's log had at least ${lacking} more ${lacking > 1 ? "entries" : "entry"}.`]
      : []),
    ...(age ? ["Every write to a cluster that was recovered since."] : []),
    ...((source.kind === "dir" && holder.keepsV2Keys) || isAtLeast(holder.version, 6)
      ? []
      : [v2Loss]),
  ];
}

/** What the rollback of a live cluster loses. */
export function lossesOfRollback(
  source: Source,
  sources: readonly Source[],
  view: TokenView,
  holders: readonly Holder[],
): string[] {
  const revision = Math.max(...holders.map(({ leader }) => leader?.revision ?? 0));
  const present = `cluster ${view.clusterId}${revision > 0 ? `, which is at revision ${revision}` : ""}`;
  return [
    source.age === 0 ? lostWrites(source, sources, view) : `All that is in ${present}.`,
    ...(source.age === 0 && revision > 0 ? [`The cluster is now at revision ${revision}.`] : []),
    "Every key, lease, user and password becomes as in the snapshot.",
    ...(isAtLeast(source.holder.version, 6) ? [] : [v2Loss]),
  ];
}

/** What an agent needs whose etcd refuses it. */
export const passwordAdvice =
  "restart every agent with ETCDCTL_USER=root and that password in ETCDCTL_PASSWORD";

function describeLogins({ kind, holder }: Source, holders: readonly Holder[]): string[] {
  const needy = holders.filter(({ named }) => named?.needsPassword);
  return kind === "snapshot" && needy.length > 0
    ? [
        `The snapshot has auth on, so you need the root password that its cluster had then. Unless the agent of ${namesOf(needy)} has it already, the new cluster may stay at ${holder.name} alone until you ${passwordAdvice}.`,
      ]
    : [];
}

/** Says whose a source is, if the token's data does not come from it. */
function describeOrigin({ owner }: Source, { clusterId }: TokenView): string {
  const origin = owner
    ? `The source is of cluster ${owner.clusterId}, for which this token does not stand.`
    : "The source does not tell whose it is.";
  return clusterId === null ? origin : `${origin} The data of cluster ${clusterId} is given up.`;
}

/** Names the sources that are, or may be, newer than the chosen one. */
function describeRivals(source: Source, sources: readonly Source[], view: TokenView): string[] {
  const usable = sources.filter(({ fault }) => fault === undefined);
  const better = sources
    .slice(0, sources.indexOf(source))
    .find((other) => usable.includes(other) && isComparable(other, source));
  const own = source.age === undefined ? usable.find(({ age }) => age !== undefined) : undefined;
  const untraced = usable.filter((other) => other.isUntraced && !isSameHistory(other, source));
  const describeBetter = (other: Source): string =>
    isForked(other, usable, view)
      ? `The log is further on in ${describeSource(other)}, but the cluster may have gone back to older data, so that need not be newer.`
      : `The cluster's newest source is ${describeSource(other)}.`;
  return [
    ...(better ? [describeBetter(better)] : []),
    ...(own ? [`The newest source that the token can trace is ${describeSource(own)}.`] : []),
    ...newestOfEach(untraced).map(
      (other) => `The token cannot trace ${describeSource(other)}, which may be newer.`,
    ),
  ];
}

/** Whether logs and lineage tell which of two sources is the newer. */
function isComparable(a: Source, b: Source): boolean {
  return isSameHistory(a, b) || (a.age !== undefined && b.age !== undefined);
}

/** No agent can tell a lost machine from one that is cut off, so a person must. */
export function describeSilentMajority(view: TokenView, holders: readonly Holder[]): string[] {
  const members = clusterMembersOf(view);
  // A new machine may have the name of one that runs on, but hardly its address or its data.
  const silent = votersOf(members).filter(
    (voter) =>
      !holders.some((each) => sharesUrl(each, voter) || (each.dir && each.name === voter.name)),
  );
  return silent.length > 0 && isQuorum(silent.length, members)
    ? [
        `Go on only if you know that etcd is off on ${namesOf(silent)}. If it is only cut off there, it still takes writes, which the new cluster will not have.`,
      ]
    : [];
}

/** What else a person should know before consenting. */
export function notesOf(
  source: Source,
  sources: readonly Source[],
  view: TokenView,
  holders: readonly Holder[],
  isRollback = false,
): string[] {
  const { holder, dbBytes, age } = source;
  const newer = sources.slice(0, sources.indexOf(source));
  // A dir that cannot be read may have been newer than its readable part says.
  const mayBeNewer = (other: Source): boolean =>
    other.kind === "dir" ||
    (isComparable(other, source)
      ? newer.includes(other)
      : other.isUntraced || other.age !== undefined);
  const faulty = sources.filter((other) => other !== source && other.fault && mayBeNewer(other));
  const tight = holders.filter(({ dbQuota }) => isFull(dbBytes, dbQuota));
  const missing = describeMissing(source, sources, view);
  const ofNewerSources = [
    ...passedOver(faulty, holders),
    ...holders.flatMap((each) => (each.store?.failure ? `The ${describeUnlisted(each)}.` : [])),
    ...(missing ? [`A ${missing}.`] : []),
    ...describeRivals(source, sources, view),
  ];
  return [
    ...describeLogins(source, holders),
    // Whoever rolls back does not want the newest.
    ...(isRollback ? [] : ofNewerSources),
    ...(age === undefined ? [describeOrigin(source, view)] : []),
    ...(tight.length > 0
      ? [
          `The source has ${formatBytes(dbBytes)}, which is over the quota of ${namesOf(tight)}. Unless its history is what fills it, the cluster takes no writes: raise --quota-backend-bytes first.`,
        ]
      : []),
    ...(holder.canBump ? [] : [`${holder.name}'s etcd cannot raise the revision. ${rewindNote}`]),
  ];
}
