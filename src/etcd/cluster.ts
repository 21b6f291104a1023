import { spokenList } from "../text/list.ts";
import { isDbBehind, lacksDb } from "./data-dir/db/fit.ts";
import type { DataDirReport } from "./data-dir/report.ts";
import type { LiveCluster, LiveNode, Survey } from "./live/clusters.ts";
import { secretAdvice, type TlsNeed, tlsNeedOf } from "./live/failure.ts";
import type { Probe } from "./live/probe.ts";
import { type ClusterMember, type EtcdNode, hasStarted, labelOf, namesOf } from "./member.ts";
import { type Peer, sharesUrl } from "./peer.ts";
import { withScheme } from "./urls.ts";

// The rules of a cluster. The doctor, the plans and the agent have none of their own.

/** A member, and whether it runs and follows the leader. One that is only planned has an empty id. */
export interface Seat extends ClusterMember, EtcdNode {
  isUp: boolean;
  /** It answers on its peer port, as a new member does before it has published its client URLs. */
  isListening?: boolean;
}

/** `lost` needs proof. Without it, and without a leader, quorum is `unknown`. */
export type Quorum =
  | { state: "held"; cluster: LiveCluster }
  | { state: "lost" }
  | { state: "unknown"; doubt: string; isShutOut: boolean; need?: TlsNeed & { url: string } };

/**
 * What probes show of a member. `running`: it is there, and may have a leader. `absent`: its peer
 * port is closed, or is another cluster's. `unseen`: only silence.
 */
export type Presence = "running" | "leaderless" | "absent" | "unseen";

/** The members that vote. */
export function votersOf<Listed extends ClusterMember>(members: readonly Listed[]): Listed[] {
  return members.filter(({ isLearner }) => !isLearner);
}

/** Whether so many of a cluster's voters are a quorum. */
export function isQuorum(count: number, members: readonly ClusterMember[]): boolean {
  return count > votersOf(members).length / 2;
}

/** A live cluster's members: the leader, and then the most current first. */
export function seatsOf(
  { clusterId, members, nodes, leaderId }: LiveCluster,
  probes: readonly Probe[] = [],
): Seat[] {
  const nodeOf = ({ id }: ClusterMember): LiveNode | undefined =>
    nodes.find(({ memberId }) => memberId === id);
  const rank = (member: ClusterMember): number => {
    const node = nodeOf(member);
    return node?.memberId === leaderId ? Number.MAX_SAFE_INTEGER : (node?.raftIndex ?? 0);
  };
  return members
    .toSorted((a, b) => rank(b) - rank(a))
    .map((member) => ({
      ...member,
      isUp: !!nodeOf(member),
      isListening: presenceOf(member, clusterId, probes) === "running",
      endpoint: nodeOf(member)?.url,
    }));
}

/** The voters that a change can be sent to. A learner refuses changes. */
export function workingVoters(seats: readonly Seat[]): Seat[] {
  return votersOf(seats).filter(({ isUp }) => isUp);
}

/** What probes show of one member of a cluster, wherever it answers. */
export function presenceOf(
  member: ClusterMember,
  clusterId: string | null,
  probes: readonly Probe[],
): Presence {
  const isOurs = (seen: Probe): boolean => seen.clusterId === (clusterId ?? seen.clusterId);
  const own = probes.find((seen) => isOurs(seen) && seen.status?.memberId === member.id);
  if (own) return own.status?.leaderId ? "running" : "leaderless";
  if (probes.some((seen) => isOurs(seen) && seen.memberId === member.id)) return "running";
  const ports = member.peerUrls.map((url) => probes.find((seen) => seen.url === url));
  if (
    ports.some((seen) => seen?.state === "rejected" || (seen?.state === "answered" && isOurs(seen)))
  )
    return "running";
  return ports.every((seen) => seen?.state === "closed" || seen?.state === "answered")
    ? "absent"
    : "unseen";
}

/** What to do about a port that turns us away. */
export function adviseAccess(survey: Survey | null): string {
  if (survey?.isCertificateAtFault) return "A node's certificate is at fault: put that right first";
  if (survey?.clientCertificateFault)
    return `The client certificate ${survey.clientCertificateFault}: give a sound one with --cert and --key`;
  const givenFlags = survey?.givenFlags ?? [];
  const lacking = ["--cacert", "--cert", "--key", "--user"].filter(
    (flag) => !givenFlags.includes(flag),
  );
  const give = `${spokenList(lacking)} as etcdctl needs them`;
  if (givenFlags.length === 0) return `Give ${give}. ${secretAdvice}`;
  return `Check that etcd accepts these credentials${lacking.length > 0 ? `, and give ${give}` : ""}. ${secretAdvice}`;
}

/** Whether a cluster with these members has quorum. A time-out or a refused certificate proves nothing. */
export function assessQuorum(
  clusterId: string | null,
  members: readonly ClusterMember[],
  survey: Survey | null,
): Quorum {
  const cluster = survey?.clusters.find((each) => each.clusterId === (clusterId ?? each.clusterId));
  if (cluster) return { state: "held", cluster };
  const probes = survey?.probes ?? [];
  const presence = (member: ClusterMember): Presence => presenceOf(member, clusterId, probes);
  // Members that moved can have a leader although their old addresses are closed.
  const hasTold = (url: string): boolean =>
    members.some((member) => member.peerUrls.includes(url) && presence(member) === "leaderless");
  // A list from before `muster secure` has the same ports without TLS.
  const answersWithTls = (url: string): boolean =>
    probes.some((seen) => seen.state === "answered" && seen.url === withScheme(url, "https"));
  const shutOut = probes.find(
    ({ url, state, status }) =>
      (state === "rejected" && !hasTold(url) && !answersWithTls(url)) ||
      (status?.leaderId && status.clusterId === (clusterId ?? status.clusterId)),
  );
  if (shutOut) {
    const isExplained =
      survey?.isCertificateAtFault ||
      survey?.clientCertificateFault ||
      members.some(({ peerUrls }) => peerUrls.includes(shutOut.url));
    const need = isExplained ? undefined : tlsNeedOf(shutOut.failure);
    if (need) {
      const doubt = `${shutOut.url} runs, and asking it takes the right ${spokenList(need.flags)}. ${secretAdvice}`;
      return { state: "unknown", doubt, isShutOut: true, need: { ...need, url: shutOut.url } };
    }
    const doubt = shutOut.status?.isLearner
      ? `${shutOut.url} is a learner, which goes on naming a leader that may be lost. Give the voters as --endpoints, or stop it`
      : `${shutOut.url} runs, but does not tell its cluster's state (${shutOut.failure ?? "it gave no member list"}). ${adviseAccess(survey)}`;
    return { state: "unknown", doubt, isShutOut: true };
  }
  const possible = votersOf(members).filter((voter) =>
    ["running", "unseen"].includes(presence(voter)),
  );
  // Silence at an address that no known member has may be the cluster's, after a move.
  const known = members.flatMap(({ peerUrls, clientUrls }) => [...peerUrls, ...clientUrls]);
  const mayHaveMoved = probes.some(
    ({ url, state }) =>
      survey?.named?.includes(url) &&
      !known.includes(url) &&
      (state === "hung" || state === "unreachable"),
  );
  if (members.length > 0 && !mayHaveMoved && !isQuorum(possible.length, members))
    return { state: "lost" };
  const doubt =
    probes.length === 0
      ? "no member was asked. Give --endpoints and any MUSTER_SECRET, --cacert, --cert, --key and --user, and not --offline"
      : `${namesOf(possible) || "the members"} did not say whether there is a leader (${describeProbes(probes)}). ${survey?.named?.length ? "Make them reachable from here" : "Give --endpoints that can be reached"}, or stop etcd there so that its port refuses`;
  return { state: "unknown", doubt, isShutOut: false };
}

/** Whether any of these members may be running. Only proof that each has gone says otherwise. */
export function mayBeRunning(
  members: readonly ClusterMember[],
  clusterId: string | null,
  { probes }: Survey,
): boolean {
  return members.some((member) => presenceOf(member, clusterId ?? "", probes) !== "absent");
}

/** The voters that `member add` made and that never started. They count against the quorum all the same. */
export function unstartedVoters(members: readonly ClusterMember[]): ClusterMember[] {
  return votersOf(members).filter((member) => member.name === "" && !hasStarted(member));
}

/** The command that brings a lost cluster back: its agents' if it has any. */
export function restoreCommand(hasAgents: boolean): string {
  return hasAgents ? "muster recover" : "muster plan restore";
}

/** Why there is no leader to be had, and what to do about it. */
export function explainQuorum(quorum: Quorum, remedy = restoreCommand(false)): string {
  if (quorum.state !== "unknown")
    return `Quorum is lost: start the members that are down. If most are gone for good, or have lost their data, see \`${remedy}\``;
  const advice = quorum.isShutOut
    ? ""
    : `. If you know that most members are gone for good, see \`${remedy}\``;
  return `Quorum is unknown, and nothing proves that it is lost: ${quorum.doubt}${advice}`;
}

/** What each address did. */
export function describeProbes(probes: readonly Probe[]): string {
  const states = probes.map(
    ({ url, state, status }) => `${url}: ${status?.leaderId === null ? "no leader" : state}`,
  );
  return states.join("; ") || "give --endpoints";
}

/** The members that a CORRUPT alarm names, if a quorum is not named. Otherwise the accuser may be the corrupt one. */
export function corruptMembers({ members, alarms }: LiveCluster): ClusterMember[] {
  const named = members.filter(({ id }) =>
    alarms.some(({ kind, memberId }) => kind === "CORRUPT" && memberId === id),
  );
  return isQuorum(votersOf(members).length - votersOf(named).length, members) ? named : [];
}

const downVoters = (seats: readonly Seat[]): Seat[] => votersOf(seats).filter(({ isUp }) => !isUp);

/** Why a member may not be removed. */
export function whyNotRemove(member: ClusterMember, seats: readonly Seat[]): string | undefined {
  const rest = seats.filter(({ id }) => id !== member.id);
  const [label, working] = [labelOf(member), workingVoters(rest).length];
  if (member.isLearner || isQuorum(working, rest)) return undefined;
  return votersOf(rest).length === 0
    ? `${label} is the last voter, and the last voting member holds the only data: add another first`
    : `removing ${label} loses quorum: ${working} of the other ${votersOf(rest).length} voters would run, which is no quorum. First bring back or remove ${namesOf(downVoters(rest))}`;
}

/** Why stopping a member would cost an outage that can be avoided. Fewer than three voters cannot avoid it. */
export function whyNotStop(member: ClusterMember, seats: readonly Seat[]): string | undefined {
  const rest = seats.filter(({ id }) => id !== member.id);
  if (downVoters(rest).length === 0 || isQuorum(workingVoters(rest).length, seats))
    return undefined;
  return `stopping ${labelOf(member)} would lose quorum, as ${namesOf(downVoters(rest))} is down. First bring that back, or replace it`;
}

/** Why a node may not be added to these members now. */
export function whyNotAdd(node: Peer, seats: readonly Seat[]): string | undefined {
  const twin = seats.find(
    (seat) => (node.name !== "" && seat.name === node.name) || sharesUrl(seat, node),
  );
  if (twin)
    return `${twin.name === node.name ? node.name : node.peerUrls.join(",")} would be used twice: it is taken by the member at ${twin.peerUrls.join(",")}`;
  const blocker = seats.find(
    ({ isLearner, isUp, isListening }) => isLearner || !(isUp || isListening),
  );
  if (!blocker) return undefined;
  return blocker.isLearner
    ? `the learner ${labelOf(blocker)} is in the way, until it is promoted or removed`
    : `etcd adds no member while ${labelOf(blocker)} is down, until that is back or removed`;
}

/** Which member is not all there. */
export function whyNotAllServe(seats: readonly Seat[]): string | undefined {
  const learner = seats.find(({ isLearner }) => isLearner);
  if (learner) return `${labelOf(learner)} is still joining`;
  return downVoters(seats).length > 0 ? `${namesOf(downVoters(seats))} does not serve` : undefined;
}

/** Why a member cannot be stopped now with no outage, and with no other fault in the way. */
export function whyNotDrain(member: ClusterMember, seats: readonly Seat[]): string | undefined {
  const rest = seats.filter(({ id }) => id !== member.id);
  const unwell = whyNotAllServe(seats.filter((seat) => seat.isLearner || rest.includes(seat)));
  if (unwell) return unwell;
  return isQuorum(rest.length, seats)
    ? undefined
    : `a cluster of ${seats.length} has no quorum without ${labelOf(member)}`;
}

/** Whether a cluster runs on data that another with the same id has left behind. */
export function isLeftBehind(cluster: LiveCluster, other: LiveCluster): boolean {
  const isOlder = (a: LiveCluster, b: LiveCluster): boolean =>
    a.members.some(({ id }) => b.unlisted?.[id] === "removed") ||
    b.members.some(({ id }) => a.unlisted?.[id] === "never-known");
  return (
    cluster.clusterId === other.clusterId && isOlder(cluster, other) && !isOlder(other, cluster)
  );
}

/** The leader's commit index, if the leader answered. */
export function leaderIndexOf({ nodes, leaderId }: LiveCluster): number | undefined {
  return nodes.find(({ memberId }) => memberId === leaderId)?.raftIndex;
}

/** Why a member may not be given a new address. */
export function whyNotReaddress(member: ClusterMember): string | undefined {
  return member.isLearner
    ? `${labelOf(member)} is a learner, which \`member update\` turns into a voter that never votes on most etcd patches. Remove it and add it again`
    : undefined;
}

/** Why a dir cannot be the source of a new cluster: etcd would panic on it, or start without its keys. */
export function whyNotRebuildFrom(dir: DataDirReport): string | undefined {
  const { path, walDir, faults, wal, holder } = dir;
  if (faults[0]) return faults[0].message;
  if (!wal) return `there is no WAL in ${walDir}. If it is elsewhere, give --wal-dir`;
  if (lacksDb(dir))
    return dir.snapshot
      ? `${path} has a snapshot and no db, on which etcd panics`
      : `${path} has no db, and its WAL lacks the keys that it was restored with`;
  return isDbBehind(dir) && !holder.isHeld
    ? `the db in ${path} is older than its snapshot, on which etcd panics. \`muster doctor\` on that machine says how to mend it`
    : undefined;
}
