import type { AlarmKind } from "../../etcd/alarms.ts";
import {
  corruptMembers,
  isLeftBehind,
  isQuorum,
  seatsOf,
  votersOf,
  workingVoters,
} from "../../etcd/cluster.ts";
import type { LiveCluster } from "../../etcd/live/clusters.ts";
import { labelOf, namesOf } from "../../etcd/member.ts";
import { compareVersions, minorOf, shortVersion } from "../../etcd/version.ts";
import { quote } from "../../text/shell.ts";
import { isHeard, type StoredAgent } from "../agents/agent.ts";
import type { Cluster } from "../cluster.ts";
import { isPending, isUnderWay, nodesInCharge } from "../recovery/recovery.ts";
import { isDefragmenting, isWorking } from "./members.ts";
import { findNothingLeft } from "./nothing-left.ts";
import {
  askDoctor,
  type Problem,
  recover,
  reporting,
  type Situation,
  startNode,
} from "./problems.ts";
import { explainNoSpace } from "./space.ts";
import { emptiestZone } from "./zones.ts";

// The problems of a cluster as a whole.

/** One voter that serves proves a quorum. Without one, it is lost if too few could have it. */
export function findLostQuorum(situation: Situation): Problem[] {
  const { members, probed, now } = situation;
  const problem = (message: string): Problem[] => [{ code: "no-quorum", message, next: askDoctor }];
  // Probes go by `assessQuorum`, as plans and agents do.
  if (probed) return probed.lostQuorum ? problem(probed.lostQuorum) : [];
  const voters = votersOf(members);
  const inDoubt = voters.filter(({ state }) => state === "unknown" || state === "starting");
  if (voters.some(isWorking) || voters.length === 0 || isQuorum(inDoubt.length, members)) return [];
  const nothingLeft = findNothingLeft(situation);
  if (nothingLeft) return [nothingLeft];
  const heard = voters.filter(({ agents }) => agents.some((agent) => isHeard(agent, now)));
  // Silent founders may have served unseen, or be gone for good, and then a recovery is the way out.
  if (situation.hasNeverServed && isQuorum(heard.length, members))
    return problem(
      "The cluster has not come up: no member is known to have served since its token filled. Check that most founders run, and can reach each other's peer ports",
    );
  const paused = voters.find(({ agent }) => isDefragmenting(agent, now));
  if (paused)
    return problem(`The cluster takes no writes until ${paused.name} has been defragmented`);
  const moved = voters.filter((voter) => voter.moved);
  if (moved.length > 1 && isQuorum(heard.length, members))
    return problem(
      `The cluster takes no writes, as ${namesOf(moved)} have new addresses. Wipe nothing: their agents bring them together within a minute, or say what is in the way`,
    );
  // From the small side of a partition, the others look the same as lost machines.
  const unseen = voters.filter((voter) => !heard.includes(voter) || voter.state === "unknown");
  const mayServeUnseen = isQuorum(unseen.length, members);
  const cause = mayServeUnseen
    ? `No member is known to serve. The cluster takes no writes, unless ${namesOf(unseen)} ${unseen.length > 1 ? "are" : "is"} only cut off from the service`
    : "The cluster has no quorum, and takes no writes";
  const byHand = voters.every(({ agent }) => agent)
    ? ""
    : ", or without agents `muster plan restore`";
  const message = `${cause}. Start any member that is only stopped. If most members or their data dirs are gone for good, \`muster recover\` brings it back${byHand}`;
  const when = [
    mayServeUnseen && "only when you know that the silent members are off",
    heard.length === 0 && "once an agent runs on each node, old or new",
    "with the token's key in KEY",
  ].filter(Boolean);
  const note = `${when.join(", ")}. It shows its plan, and asks first`;
  return [{ code: "no-quorum", message, next: recover, note }];
}

function findRecovery({ cluster: { recovery } }: Situation): Problem[] {
  if (!recovery || !isUnderWay(recovery)) return [];
  const message = `A recovery is ${recovery.state}, and waits for ${namesOf(nodesInCharge(recovery))}`;
  const note = `to follow it, or to plan anew without a node that is gone${isPending(recovery) ? "; --cancel ends it" : ""}`;
  return [{ code: "recovering", message, next: recover, note }];
}

/** For which members an alarm is raised, and what ends it. Heartbeats tell only its kind. */
function explainAlarm(kind: AlarmKind, cluster: LiveCluster): string {
  const names = cluster.alarms
    .filter((alarm) => alarm.kind === kind)
    .map(({ memberId }) => {
      const name = cluster.members.find(({ id }) => id === memberId)?.name;
      return name || (memberId === "0" ? "an unnamed member" : memberId);
    });
  const raised = `It is raised for ${names.join(", ")}`;
  if (kind === "NOSPACE")
    return `${raised}. ${explainNoSpace(cluster) ?? "Compact, defragment one member at a time, and disarm it"}`;
  return corruptMembers(cluster).length > 0
    ? `${raised}. Replace that, and then disarm it`
    : `${raised}. That does not show which member is wrong: compare \`etcdctl endpoint hashkv --cluster\`, replace any that differs from the majority with \`muster plan replace\`, and then run \`etcdctl alarm disarm\``;
}

/** What the agents do about NOSPACE. One that only waits for its turn tells the least. */
function explainUpkeep(situation: Situation): string | undefined {
  const members = reporting(situation);
  const agents = members.flatMap(({ agent }) => (agent?.upkeep ? agent : []));
  const held = agents.filter(({ upkeep }) => upkeep?.obstacle);
  const told = held.find(({ upkeep }) => !upkeep?.awaitsTurn) ?? held[0];
  if (told) return `On ${told.name}, ${told.upkeep?.obstacle}`;
  // Each member's db is left to its own agent.
  return agents.length === members.length
    ? "The agents compact, defragment and clear it"
    : undefined;
}

function findAlarms(situation: Situation): Problem[] {
  const live = situation.probed?.cluster;
  const kinds = new Set(reporting(situation).flatMap(({ vitals }) => vitals.alarms));
  return [...kinds].sort().map((alarm) => {
    const more = live ? explainAlarm(alarm, live) : alarm === "NOSPACE" && explainUpkeep(situation);
    const message = `etcd has raised its ${alarm} alarm, and takes no writes${more ? `. ${more}` : ""}`;
    return { code: "alarm", message, alarm, next: askDoctor };
  });
}

/** The agents whose etcd leads, by their last word. */
export function heardLeaders({ agents }: Cluster, now: number): StoredAgent[] {
  return agents.filter((agent) => agent.led && isHeard(agent, now));
}

/** Two members that each served as leader, for spans that overlap, are not in one cluster. */
function findRivalLeaders({ cluster, now }: Situation): StoredAgent[] {
  const leaders = heardLeaders(cluster, now);
  const spans = leaders
    .flatMap((agent) => (agent.led && agent.led.to > agent.led.from ? { agent, ...agent.led } : []))
    .sort((a, b) => a.from - b.from);
  const rivals = new Set<StoredAgent>();
  let [latest] = spans;
  for (const span of spans.slice(1)) {
    if (latest && span.from < latest.to) rivals.add(span.agent).add(latest.agent);
    if (!latest || span.to > latest.to) latest = span;
  }
  return leaders.filter((agent) => rivals.has(agent));
}

/** Which of the clusters with one id runs on old data, if their answers show it. */
function adviseSplit(clusters: readonly LiveCluster[]): string {
  const old = clusters
    .filter((cluster) => clusters.some((other) => isLeftBehind(cluster, other)))
    .flatMap((cluster) => workingVoters(seatsOf(cluster)));
  return old.length > 0
    ? `${namesOf(old)} run on old data: stop etcd there, and keep their dirs`
    : "Stop the clients, and choose one";
}

function findSplit(situation: Situation): Problem[] {
  const clusters = situation.probed?.clustersWithId;
  const sides =
    clusters?.map((cluster) => namesOf(workingVoters(seatsOf(cluster)))) ??
    findRivalLeaders(situation).map(labelOf);
  if (sides.length < 2) return [];
  const message = `A second cluster runs under the same id, and each takes writes: that of ${sides.join(", and that of ")}${clusters ? `. ${adviseSplit(clusters)}` : ""}`;
  return [{ code: "second-cluster", message, next: askDoctor }];
}

function findShortfall(situation: Situation): Problem[] {
  const { members, targetSize, cluster, probed } = situation;
  const { length } = votersOf(members);
  if (!(cluster.roster || probed) || length >= targetSize) return [];
  const zone = targetSize - length === 1 ? emptiestZone(situation) : undefined;
  const advice = startNode(
    situation,
    `on ${targetSize - length} more${zone ? ` in zone ${zone}` : ""}; or lower the size with muster token resize`,
    { zone },
  );
  return [
    { code: "below-size", message: `The cluster has ${length} of ${targetSize} voters`, ...advice },
  ];
}

/** Patches mix freely. */
function findMixedVersions(situation: Situation): Problem[] {
  const members = reporting(situation).sort((a, b) =>
    compareVersions(a.vitals.version, b.vitals.version),
  );
  const [oldest] = members;
  if (
    !oldest ||
    members.every(({ vitals }) => minorOf(vitals.version) === minorOf(oldest.vitals.version))
  )
    return [];
  const versions = members
    .map(({ name, vitals }) => `${name} ${shortVersion(vitals.version)}`)
    .join(", ");
  return [
    {
      code: "mixed-versions",
      message: `The members run different versions of etcd: ${versions}`,
      next: `muster drain "$URL" --name ${quote(oldest.name)}`,
      note: "first, and then upgrade etcd there",
    },
  ];
}

/** What is wrong with the cluster as a whole. */
export function findClusterProblems(situation: Situation): Problem[] {
  return [
    findRecovery,
    findLostQuorum,
    findAlarms,
    findSplit,
    findShortfall,
    findMixedVersions,
  ].flatMap((find) => find(situation));
}
