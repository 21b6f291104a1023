import { posix } from "node:path";
import type { Finding, Report } from "../api/diagnosis.ts";
import type { Setup, TokenView } from "../api/token-view.ts";
import type { MissedMark } from "../cluster/agents/marks.ts";
import { v3TokenOf } from "../discovery/paths.ts";
import { restoreCommand } from "../etcd/cluster.ts";
import type { AgentRecord } from "../etcd/data-dir/agent-record.ts";
import type { DataDirReport } from "../etcd/data-dir/report.ts";
import type { LiveCluster, Survey } from "../etcd/live/clusters.ts";
import type { LogReport } from "../etcd/log/report.ts";
import type { ClusterMember } from "../etcd/member.ts";
import type { NodeConfig } from "../node-config/node-config.ts";
import type { Supervisor } from "../operations/shell/supervisor.ts";

/** A token, and what its service says of it. */
export interface TokenEvidence {
  /** As typed; null for a v3 token, which has none. */
  url: string | null;
  /** What a node that used the token would have hashed into its ids. */
  seeds: string[];
  /** The operator named it, and so asks about it. Otherwise it comes from a config file. No verdict depends on this. */
  isNamed: boolean;
  /** Null if the service was not asked or did not tell. */
  view: TokenView | null;
  /** Where its Muster service offers it for v3 discovery. */
  v3?: Setup["v3"] | undefined;
  /** Only Muster records resets, so with any other service they cannot be ruled out. */
  knowsResets: boolean;
  isMissing: boolean;
  diagnosis: Report | null;
}

/** How a node that the doctor found by itself runs. */
export interface Placement {
  supervisor: Supervisor;
  /** Its etcd or its agent was seen running. */
  hasProcess: boolean;
  /** The machine's usual data dirs that hold data, and that no node uses. */
  unusedDirs: string[];
}

/** A restore that nothing has used, and that lies near a data dir. */
export interface NearbyRestore {
  /** The data dir's path. */
  near: string;
  dir: DataDirReport;
}

/** The secret in an agent's settings, by its public ids. It is `unknown` if only a run would tell. */
export type SecretInSettings = { path: string } & (
  | { state: "none" }
  | { state: "unknown" }
  | { state: "invalid"; fault: string }
  | { state: "known"; ids: string[] }
);

/** Everything that was gathered. Nothing after this does any I/O. */
export interface Evidence {
  dirs: DataDirReport[];
  /** The dirs of nodes that have settings of their own, and so are judged apart. */
  otherDirs: DataDirReport[];
  restores: NearbyRestore[];
  /** The paths of the dirs in or beside which a wipe has left old data. */
  wipedDirs: string[];
  /** Null if the operator gave the evidence. */
  placement: Placement | null;
  /** The machine's IP addresses, if the node was found on it. */
  ownAddresses: string[];
  config: NodeConfig | null;
  /** Absent unless the settings are an agent's. */
  secret?: SecretInSettings | undefined;
  /** The probes were made with a secret. */
  holdsSecret?: boolean;
  log: LogReport | null;
  token: TokenEvidence | null;
  /** Null if no connection was tried. */
  survey: Survey | null;
  /** Live clusters that have the dir's ids, and are not its own. The survey leaves them out. */
  namesakes: LiveCluster[];
  /** The TLS and user flags that printed etcdctl commands need. */
  etcdctlFlags: string[];
  /** Shorter ones for a command of `muster`, if that can find the node's certificates itself. */
  musterFlags?: string[] | undefined;
  /** What went wrong while gathering. */
  findings: Finding[];
}

/** What is in a data dir, in the terms that decide its verdict. */
export const dirKinds = [
  "empty",
  "never-booted",
  "member",
  "proxy",
  "proxy-and-wal",
  "wal-missing",
  "db-missing",
  "unreadable",
] as const;
export type DirKind = (typeof dirKinds)[number];

/** One node, with all the evidence that concerns it. */
export interface Subject {
  name: string | null;
  memberId: string | null;
  clusterId: string | null;
  /** Its cluster as it knows it. */
  members: ClusterMember[];
  /** Null if nobody has looked at its data dir. */
  kind: DirKind | null;
  running: boolean | null;
  /** What an agent noted of its life. */
  record: Pick<AgentRecord, "token" | "life" | "lifeId" | "clusterId" | "hasLostLog"> | null;
  /** Its member's high-water mark, if the dir is behind it. */
  missedMark: MissedMark | null;
  /** A time at which its cluster is known to have existed: the first boot, or else the time of its oldest file. */
  existedAt: number | null;
  dir: DataDirReport | null;
  config: NodeConfig | null;
  log: LogReport | null;
}

/** A node of which nothing is known yet. */
export const blankSubject: Subject = {
  name: null,
  memberId: null,
  clusterId: null,
  members: [],
  kind: null,
  running: null,
  record: null,
  missedMark: null,
  existedAt: null,
  dir: null,
  config: null,
  log: null,
};

/** Evidence of nothing. */
export const noEvidence: Evidence = {
  dirs: [],
  otherDirs: [],
  restores: [],
  wipedDirs: [],
  placement: null,
  ownAddresses: [],
  config: null,
  log: null,
  token: null,
  survey: null,
  namesakes: [],
  etcdctlFlags: [],
  findings: [],
};

/** One node's evidence, and the live cluster that it was judged against. */
export interface Case {
  subject: Subject;
  evidence: Evidence;
  cluster: LiveCluster | undefined;
}

/** Whether a live cluster is the one that the node's dir belongs to. */
export function isOwnCluster({ subject, evidence, cluster }: Case): boolean {
  return cluster?.clusterId === subject.clusterId && !evidence.namesakes.includes(cluster);
}

/** Whether a cluster says that it has a leader, and wants a user before it tells more. */
export function wantsUser({ survey }: Evidence): boolean {
  return Object.values(survey?.isHealthyAt ?? {}).includes(true);
}

/** Whether the token or a dir shows that the members let in only what derives from a secret. */
export function isClosedBySecret({ token, dirs }: Evidence): boolean {
  return !!token?.view?.secretId || dirs.some(({ record }) => record?.secretId);
}

/** The command that brings this node's lost cluster back. */
export function restoreCommandOf({ token, dirs, config }: Evidence): string {
  return restoreCommand(
    !!token?.view?.agents.length || !!config?.agentFlags || dirs.some(({ record }) => record),
  );
}

/** A token whose service has not been asked. */
export function unreadToken(url: string | null, seed: string, isNamed: boolean): TokenEvidence {
  const seeds = url === null ? [seed] : [url, posix.basename(url)];
  return { url, seeds, isNamed, view: null, knowsResets: false, isMissing: false, diagnosis: null };
}

/** A token that the operator named, as its Muster service shows it. */
export function evidenceOfView(
  view: TokenView & { setup?: Setup },
  url: string = view.url,
): TokenEvidence {
  const seeds = [url, v3TokenOf(view.token) ?? []].flat();
  const v3 = view.setup?.v3;
  return {
    url,
    seeds,
    isNamed: true,
    view,
    v3,
    knowsResets: true,
    isMissing: false,
    diagnosis: null,
  };
}
