import { parseTokenUrl } from "../../api/token-url.ts";
import type { Setup, TokenView } from "../../api/token-view.ts";
import type { DataDirReport } from "../../etcd/data-dir/report.ts";
import type { Survey } from "../../etcd/live/clusters.ts";
import { isAtLeast, minorOf } from "../../etcd/version.ts";
import { type Operation, type SnapshotFile, Unplannable } from "../operation.ts";
import { renderSteps } from "../shell/render.ts";
import type { Host, ShellStep, Site } from "../shell/site.ts";
import { underAgents } from "./agents.ts";

/** A node as the operator describes it. */
export interface NodeRequest {
  name: string;
  peerUrl: string;
  clientUrl?: string | undefined;
}

/** The nodes at the addresses that they are to have, and the member to rebuild from, whose dir was read. */
export interface NodesRequest {
  nodes: readonly NodeRequest[];
  survivor?: string | undefined;
}

/** A token as its service shows it. */
export interface PlanToken {
  /** As typed. */
  url: string;
  view: TokenView;
  /** Null if the service is not Muster. */
  setup: Setup | null;
}

/** All that a plan is made from. Nothing after gathering it does any I/O. */
export interface Situation extends Omit<Site, "version"> {
  survey: Survey;
  token: PlanToken | null;
  snapshot: (SnapshotFile & { clusterVersion: string | null }) | null;
  /** The survivor's data dir, or the backup. */
  dir: DataDirReport | null;
  /** The version that the operator named. */
  version: string | undefined;
}

/** A runbook. It has no steps if all is already as asked. */
export interface Plan {
  summary: string;
  etcdVersion: string;
  /** What following it loses. */
  losses: string[];
  notes: string[];
  steps: ShellStep[];
}

/** The version that was named, else the one that runs, else the one that wrote the data, as in `3.5`. */
export function versionOf({ version: named, survey, dir, snapshot }: Situation): string {
  const running = new Set(
    survey.probes.flatMap(({ status }) => (status ? minorOf(status.version) : [])),
  );
  if (!named && running.size > 1)
    throw new Unplannable(`etcd ${[...running].join(" and ")} both run: finish the upgrade first`);
  const version = named ?? [...running][0] ?? dir?.clusterVersion ?? snapshot?.clusterVersion;
  if (!version) throw new Unplannable("nothing tells the version of etcd: give --etcd-version");
  if (!isAtLeast(version, 4) || isAtLeast(version, 8))
    throw new Unplannable(
      `plans are for etcd 3.4 to 3.7, and this is ${version}. If the nodes will run one of those, give --etcd-version; \`muster doctor\` has steps for older ones`,
    );
  return minorOf(version);
}

function platformNote({ supervisor, hasAgent }: Host): string {
  if (supervisor.kind === "systemd")
    return "Run the nodes' steps as root. Starting a node writes a drop-in that replaces its unit's command line; other ETCD_ variables stay in force. Stop any unit that requires etcd, or it will start etcd again.";
  if (supervisor.kind === "nohup")
    return "Run the nodes' steps as the user that etcd runs as, with its ETCD_ variables set, and keep any supervisor from starting it. It logs to muster-etcd.log in its data dir.";
  return hasAgent
    ? "Run the nodes' steps as root. Each node keeps its agent's unit."
    : "Run the nodes' steps as root. Each node keeps its own settings, and a start changes in them only what it must. A new machine needs them in place first.";
}

function generalNotes({ hosts, etcdctlFlags, hasSecret }: Situation): string[] {
  return [
    "Go in order, and go on only when a step's check exits with 0.",
    platformNote(hosts),
    ...(hasSecret
      ? ["Unless this machine is a node, export MUSTER_SECRET first: no command holds the secret."]
      : []),
    ...(etcdctlFlags.some((flag) => flag.startsWith("--user"))
      ? ["Export ETCDCTL_PASSWORD first: no command holds the password."]
      : []),
  ];
}

/** Puts a plan together. */
export function planOf(
  situation: Situation,
  summary: string,
  operations: readonly Operation[],
  { losses = [], notes = [] }: Partial<Pick<Plan, "losses" | "notes">> = {},
): Plan {
  const etcdVersion = versionOf(situation);
  const { hosts, token } = situation;
  const serviceUrl = token?.setup ? parseTokenUrl(token.url)?.baseUrl : undefined;
  const steps = renderSteps(
    { ...situation, version: etcdVersion, serviceUrl },
    hosts.hasAgent ? underAgents(operations, token?.url, token?.view.health.nodeFlags) : operations,
  );
  const has = (kind: Operation["kind"]): boolean => operations.some((each) => each.kind === kind);
  const alarms = situation.snapshot?.alarms ?? situation.dir?.db?.alarms ?? [];
  const doubt =
    "This data was under a CORRUPT alarm, which the plan disarms. If this is the corrupt member's, every node gets its keys: prefer another's.";
  if (alarms.includes("CORRUPT") && has("disarm")) notes.unshift(doubt);
  // A login's token holds a log index, which etcd waits for, and a restore starts the log over.
  if (has("restoreSnapshot"))
    notes.push(
      "Afterwards, restart every client that logs in to etcd with a password, such as Patroni: its old token makes its requests hang.",
    );
  if (hosts.hasAgent && has("adopt"))
    notes.push(
      "While the agents run, `muster recover` brings a lost cluster back with no login on any node.",
    );
  return {
    summary,
    etcdVersion,
    losses: has("compact")
      ? [...losses, "The keys' old revisions: the data is out of space, and is compacted."]
      : losses,
    notes: steps.length > 0 ? [...notes, ...generalNotes(situation)] : notes,
    steps,
  };
}
