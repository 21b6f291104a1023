import { isQuorum, votersOf } from "../../etcd/cluster.ts";
import { namesOf } from "../../etcd/member.ts";
import { naturalOrder } from "../../etcd/natural-order.ts";
import { minorOf } from "../../etcd/version.ts";
import { formatBytes } from "../../text/bytes.ts";
import { printable } from "../../text/printable.ts";
import { quote } from "../../text/shell.ts";
import { isHeard, isNearQuota, type StoredAgent, type Vitals } from "../agents/agent.ts";
import { activeDrain } from "../agents/drain.ts";
import type { Cluster } from "../cluster.ts";
import { isPending, isUnderWay, nodesInCharge } from "../recovery/recovery.ts";
import { isWorking, type JudgedMember, nameOf } from "./members.ts";

/** Every problem that a cluster's health can name, the gravest first. */
export const problemCodes = [
  "recovering",
  "no-quorum",
  "alarm",
  "second-cluster",
  "member-dead",
  "member-crash-looping",
  "member-silent",
  "member-without-leader",
  "below-size",
  "healing-failing",
  "learner-stuck",
  "standby-cannot-join",
  "snapshot-failing",
  "db-near-quota",
  "certificate-expiring",
  "mixed-versions",
] as const;
export type ProblemCode = (typeof problemCodes)[number];

/** One thing that is wrong with a cluster. */
export interface Problem {
  code: ProblemCode;
  message: string;
  /** The node that it concerns. */
  member?: string;
  /** The command to run, in which `"$URL"` stands for the token's URL. */
  next: string;
}

/** All that problems are found from. */
export interface Situation {
  members: JudgedMember[];
  /** The agents that are heard, are no members and have not left. */
  standbys: StoredAgent[];
  cluster: Cluster;
  targetSize: number;
  now: number;
}

const iso = (at: number): string => new Date(at).toISOString();
const withNote = (command: string, note: string): string => `${command}  # ${printable(note)}`;
const askDoctor = 'muster doctor "$URL"';
const startNode = 'muster run "$URL"';

function aboutNode(code: ProblemCode, member: string, message: string, next?: string): Problem {
  return {
    code,
    message: `${member} ${message}`,
    member,
    next: next ?? withNote("sudo muster doctor", `on ${member}`),
  };
}

/** The members that answer now, each with what it says of itself. */
function reporting({ members }: Situation): (JudgedMember & { vitals: Vitals })[] {
  return members.flatMap((member) => {
    const vitals = member.agent?.vitals;
    return vitals && (isWorking(member) || member.state === "no-leader")
      ? { ...member, vitals }
      : [];
  });
}

function heardAgents({ members, standbys, now }: Situation): StoredAgent[] {
  return [
    ...members.flatMap(({ agent }) => (agent && isHeard(agent, now) ? agent : [])),
    ...standbys,
  ];
}

/** One voter that serves proves a quorum. Without one, it is lost if too few could have it. */
function findLostQuorum({ members }: Situation): Problem[] {
  const voters = votersOf(members);
  const inDoubt = voters.filter(({ state }) => state === "unknown");
  if (voters.some(isWorking) || voters.length === 0 || isQuorum(inDoubt.length, members)) return [];
  const message = voters.some(({ state }) => state === "no-leader")
    ? "The cluster has no quorum, and takes no writes"
    : "No member is known to serve. Unless they are only cut off from here, the cluster takes no writes";
  const remedy =
    "If most members are gone for good, `muster recover` brings it back, or without agents `muster plan restore`";
  return [{ code: "no-quorum", message: `${message}. ${remedy}`, next: askDoctor }];
}

function findRecovery({ cluster: { recovery } }: Situation): Problem[] {
  if (!recovery || !isUnderWay(recovery)) return [];
  const message = `A recovery is ${recovery.state}, and waits for ${namesOf(nodesInCharge(recovery))}`;
  const note = `follows it, or plans anew without a node that is gone${isPending(recovery) ? "; --cancel ends it" : ""}`;
  return [
    { code: "recovering", message, next: withNote('muster recover "$URL" --key "$KEY"', note) },
  ];
}

function findFailedSnapshots({ members, now }: Situation): Problem[] {
  return members.flatMap(({ agent }) =>
    agent?.snapshots?.failure && isHeard(agent, now)
      ? aboutNode(
          "snapshot-failing",
          agent.name,
          `cannot store a snapshot: ${agent.snapshots.failure}`,
          withNote('muster snapshot save "$URL"', "once the store is mended"),
        )
      : [],
  );
}

function findAlarms(situation: Situation): Problem[] {
  const kinds = new Set(reporting(situation).flatMap(({ vitals }) => vitals.alarms));
  return [...kinds].sort().map((kind) => ({
    code: "alarm",
    message: `etcd has raised its ${kind} alarm, and takes no writes`,
    next: askDoctor,
  }));
}

/** The agents whose etcd leads, by their last word. */
export function heardLeaders({ agents }: Cluster, now: number): StoredAgent[] {
  return agents.filter((agent) => agent.led && isHeard(agent, now));
}

/** Two members that each served as leader, for spans that overlap, are not in one cluster. */
function findRivalLeaders({ cluster, now }: Situation): StoredAgent[] {
  const leaders = heardLeaders(cluster, now);
  const overlap = ({ led: a }: StoredAgent, { led: b }: StoredAgent): boolean =>
    a !== undefined && b !== undefined && Math.min(a.to, b.to) > Math.max(a.from, b.from);
  return leaders.filter((a) => leaders.some((b) => a !== b && overlap(a, b)));
}

function findSecondCluster(situation: Situation): Problem[] {
  const { cluster, now } = situation;
  const rivals = findRivalLeaders(situation);
  const strays = cluster.strays.filter((stray) => isHeard(stray, now) && !stray.obstacle);
  const message = `${namesOf(rivals)} each lead a cluster with the same id, and each takes writes`;
  return [
    ...(rivals.length > 0 ? [{ code: "second-cluster", message, next: askDoctor } as const] : []),
    ...strays.map(({ name, clusterId }) =>
      aboutNode(
        "second-cluster",
        name,
        `has this token, but serves cluster ${clusterId}, which the token does not stand for`,
      ),
    ),
    ...heardAgents(situation)
      .filter(({ activity }) => activity === "suspect")
      .map(({ name, detail }) =>
        aboutNode("second-cluster", name, `may be apart from the others: ${detail}`),
      ),
  ];
}

function explainAbsence({ agent, name }: JudgedMember, { cluster, now }: Situation): string {
  if (!agent) return "it was added and has never started";
  const sign =
    agent.runningAt === null
      ? "its etcd does not answer"
      : `its last sign of life was at ${iso(agent.runningAt)}`;
  const drain = activeDrain(cluster, now);
  if (drain?.name === name) return `${sign}. It is drained until ${iso(drain.until)}`;
  return agent.runningAt !== agent.seenAt && agent.detail
    ? `${sign}. Its agent said: ${agent.detail}`
    : sign;
}

/** Nothing where its agent runs already, so that the cause is on that machine. */
function howToRevive(member: JudgedMember, situation: Situation): string | undefined {
  const { cluster, now } = situation;
  const { agent } = member;
  const name = nameOf(member);
  if (agent && isHeard(agent, now)) return undefined;
  const canHeal = findLostQuorum(situation).length === 0 && !activeDrain(cluster, now);
  return withNote(
    startNode,
    `on ${name} again${canHeal ? ", or on a new machine that replaces it" : ""}`,
  );
}

function findMemberProblems(situation: Situation): Problem[] {
  return situation.members.flatMap((member) => {
    const name = nameOf(member);
    const absence = (): string => explainAbsence(member, situation);
    switch (member.state) {
      case "dead":
        return aboutNode(
          "member-dead",
          name,
          `is dead: ${absence()}`,
          howToRevive(member, situation),
        );
      case "late":
        return aboutNode("member-silent", name, `is silent: ${absence()}`);
      case "crash-looping":
        return aboutNode("member-crash-looping", name, `keeps crashing: ${member.agent?.crash}`);
      case "no-leader":
        return aboutNode("member-without-leader", name, "runs, but is not in touch with a leader");
      default:
        return [];
    }
  });
}

function findShortfall({ members, targetSize, cluster }: Situation): Problem[] {
  const { length } = votersOf(members);
  if (!cluster.roster || length >= targetSize) return [];
  const next = withNote(
    startNode,
    `on ${targetSize - length} more; or lower the size with muster token resize`,
  );
  return [
    { code: "below-size", message: `The cluster has ${length} of ${targetSize} voters`, next },
  ];
}

/** When a learner counts as stuck: once it has been one for as long as a member may be silent. */
export function stuckTime(
  { id, agent }: JudgedMember,
  { roster, agents }: Cluster,
): number | undefined {
  const [since, patience] = [roster?.learnersSince?.[id], (agent ?? agents[0])?.deadAfter];
  return since === undefined || patience === undefined ? undefined : since + patience;
}

function findStuckLearners({ members, cluster, now }: Situation): Problem[] {
  return members
    .filter((member) => now >= (stuckTime(member, cluster) ?? Number.POSITIVE_INFINITY))
    .map((member) => {
      const since = iso(cluster.roster?.learnersSince?.[member.id] ?? now);
      const name = nameOf(member);
      const next = member.agent
        ? undefined
        : withNote(`muster leave "$URL" --name ${member.id}`, "or start etcd there");
      return aboutNode(
        "learner-stuck",
        name,
        `has been a learner since ${since}, and no other node can join meanwhile`,
        next,
      );
    });
}

function findFailedHealing(situation: Situation): Problem[] {
  return heardAgents(situation).flatMap(({ name, failure, denial }) => {
    if (denial) {
      const message = `has an agent that its etcd refuses, and that so can neither watch nor heal it: ${denial}`;
      return aboutNode(
        "healing-failing",
        name,
        message,
        withNote(
          `${startNode} --user root`,
          `on ${name}, with ETCDCTL_PASSWORD set; or give it root's certificate`,
        ),
      );
    }
    const message = `keeps failing to change the membership: ${failure}`;
    return failure ? aboutNode("healing-failing", name, message, askDoctor) : [];
  });
}

function findUnfitStandbys({ standbys, members, cluster, now }: Situation): Problem[] {
  const servesAll = members.every(isWorking);
  const obstacleOf = ({ obstacle, crash, activity, detail }: StoredAgent): string | undefined =>
    obstacle ?? crash ?? (activity === "no-quorum" && servesAll ? detail : undefined);
  return [
    ...standbys.map((agent) => ({ name: agent.name, obstacle: obstacleOf(agent) })),
    ...cluster.strays.filter((stray) => isHeard(stray, now)),
  ].flatMap(({ name, obstacle }) =>
    obstacle
      ? aboutNode("standby-cannot-join", name, `is no standby to count on: ${obstacle}`)
      : [],
  );
}

function findFullDbs(situation: Situation): Problem[] {
  return reporting(situation)
    .filter(({ vitals }) => isNearQuota(vitals))
    .map(({ name, clientUrls, vitals }) =>
      aboutNode(
        "db-near-quota",
        name,
        `has a db of ${formatBytes(vitals.dbSize)}, and takes no writes from ${formatBytes(vitals.dbQuota)}`,
        withNote(
          `etcdctl --endpoints=${quote(clientUrls[0] ?? "")} defrag`,
          "after a compaction; or raise --quota-backend-bytes",
        ),
      ),
    );
}

function findEndingCertificates(situation: Situation): Problem[] {
  const { now } = situation;
  return heardAgents(situation).flatMap(({ name, certificate }) => {
    if (!certificate || now < certificate.warnAt) return [];
    const { file, endsAt } = certificate;
    const message = `has a certificate in ${file} that ${endsAt > now ? "ends" : "ended"} at ${iso(endsAt)}`;
    const next = withNote(
      `openssl x509 -noout -subject -enddate -in ${quote(file)}`,
      `on ${name}, and renew it`,
    );
    return aboutNode("certificate-expiring", name, message, next);
  });
}

/** Patches mix freely. */
function findMixedVersions(situation: Situation): Problem[] {
  const members = reporting(situation).sort((a, b) =>
    naturalOrder(a.vitals.version, b.vitals.version),
  );
  const [oldest] = members;
  if (
    !oldest ||
    members.every(({ vitals }) => minorOf(vitals.version) === minorOf(oldest.vitals.version))
  )
    return [];
  const versions = members.map(({ name, vitals }) => `${name} ${vitals.version}`).join(", ");
  const next = withNote(
    `muster drain "$URL" --name ${quote(oldest.name)}`,
    "then upgrade etcd there",
  );
  return [
    {
      code: "mixed-versions",
      message: `The members run different versions of etcd: ${versions}`,
      next,
    },
  ];
}

/** Everything that is wrong, in the order of `problemCodes`. */
export function findProblems(situation: Situation): Problem[] {
  return [
    findRecovery,
    findLostQuorum,
    findAlarms,
    findSecondCluster,
    findMemberProblems,
    findShortfall,
    findFailedHealing,
    findStuckLearners,
    findUnfitStandbys,
    findFailedSnapshots,
    findFullDbs,
    findEndingCertificates,
    findMixedVersions,
  ]
    .flatMap((find) => find(situation))
    .sort((a, b) => problemCodes.indexOf(a.code) - problemCodes.indexOf(b.code));
}
