import type { AlarmKind } from "../../etcd/alarms.ts";
import type { LiveCluster, Survey } from "../../etcd/live/clusters.ts";
import { sh } from "../../text/shell.ts";
import type { StoredAgent, Vitals } from "../agents/agent.ts";
import type { SharedSettings } from "../agents/shared-settings.ts";
import type { Cluster } from "../cluster.ts";
import { isWorking, type JudgedMember } from "./members.ts";
import { clusterSettings, flagsOf } from "./node-flags.ts";

/** Every problem that agents' heartbeats can show, the gravest first. */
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

/** With those that only probes find. Those that cause others go first. */
export const everyProblemCode = [
  ...(["certificate-rejected", "member-duplicate", "db-over-quota"] as const),
  ...problemCodes,
  "gateway-failing",
] as const;
export type ProblemCode = (typeof everyProblemCode)[number];

/** What to do about a problem. */
export interface Advice {
  /** The command to run, in which `"$URL"` stands for the token's URL. */
  next: string;
  /** Where or when, to follow "Run this". It is no comment in the command, as an interactive zsh has none. */
  note?: string | undefined;
}

/** One thing that is wrong with a cluster. */
export interface Problem extends Advice {
  code: ProblemCode;
  message: string;
  /** The node that it concerns. */
  member?: string;
  alarm?: AlarmKind;
  /** No running agent has anything to recover from. */
  isNothingLeft?: true;
}

/** What an operator should know, and what does not make a cluster degraded. */
export const noticeCodes = [
  "unprotected",
  "zones-uneven",
  "snapshot-damaged",
  "snapshots-skipped",
  "snapshot-stores-differ",
  "snapshots-local-only",
] as const;

/** One such thing. */
export type Notice = Omit<Problem, "code"> & { code: (typeof noticeCodes)[number] };

/** All that problems are found from. */
export interface Situation {
  members: JudgedMember[];
  /** The agents that are heard, are no members and have not left. */
  standbys: StoredAgent[];
  cluster: Cluster;
  targetSize: number;
  now: number;
  /** Its agents have watched it from its founding on, and it has not come up. */
  hasNeverServed?: boolean;
  /** What probes tell beyond each member's state. Absent where the facts are from heartbeats. */
  probed?: {
    /** How the quorum is proven to be lost. */
    lostQuorum: string | undefined;
    cluster: LiveCluster | undefined;
    clustersWithId: LiveCluster[];
    survey: Survey;
  };
}

/** Whether a problem says only that a member does not serve. */
export function isAboutState(code: string): boolean {
  return code === "member-dead" || code === "member-silent" || code === "member-without-leader";
}

/** A problem's message, and then where or when to run its command. */
export const messageWithNote = ({ message, note }: Pick<Problem, "message" | "note">): string =>
  note ? `${message.replace(/\.$/, "")}. Run this ${note}` : message;

export const askDoctor = 'muster doctor "$URL"';
export const recover = 'muster recover "$URL" --key "$KEY"';

/** Whether the cluster has a secret, or its agents hold one that it is to move to. */
export function hasSecret({ cluster }: Situation): boolean {
  return !!cluster.secretId || cluster.agents.some(({ newestSecretId }) => newestSecretId);
}

/** How one node differs from the cluster's settings. `flags` are shell code. */
interface NodeChanges {
  zone?: string | undefined;
  flags?: string;
  settings?: SharedSettings;
}

/** Goes with `startNode` for a node that has run: without its own flags it would start as another, empty one. */
export const asItWas = "with any --name, --data-dir and URL flags that it had";

/** The command that starts a node with the cluster's settings, and where to run it. */
export function startNode(
  situation: Situation,
  where: string,
  { zone, flags = "", settings: changes }: NodeChanges = {},
): Advice {
  const settings = { ...clusterSettings(situation.members), ...changes };
  const words = [zone === undefined ? [] : ["--zone", zone], { code: flags }, flagsOf(settings)];
  const command = sh`muster run "$URL" ${words}`.code.trimEnd();
  const aws = settings.snapshotTo?.startsWith("s3:") ? ", with the others' AWS_* variables" : "";
  const secret = hasSecret(situation) ? "with the cluster's secret in MUSTER_SECRET, " : "";
  const lacksZone = zone === undefined && situation.members.some(({ agent }) => agent?.zone);
  return {
    next: command,
    note: `${secret}${lacksZone ? "with its own --zone, " : ""}${where}${aws}`,
  };
}

/** Has the doctor look at a node's own machine. */
export const doctorOn = (name: string): Advice => ({
  next: "sudo muster doctor",
  note: `on ${name}`,
});

/** A problem whose message starts with the node's name. */
export function aboutNode(
  code: ProblemCode,
  member: string,
  message: string,
  advice: Advice = doctorOn(member),
): Problem {
  return {
    code,
    message: `${member} ${message}`,
    member,
    ...advice,
  };
}

/** The members that answer now, each with what it says of itself. */
export function reporting({ members }: Situation): (JudgedMember & { vitals: Vitals })[] {
  return members.flatMap((member) => {
    const { vitals } = member;
    return vitals && (isWorking(member) || member.state === "no-leader")
      ? { ...member, vitals }
      : [];
  });
}
