import type { DataDirReport } from "../../etcd/data-dir/report.ts";
import type { Survey } from "../../etcd/live/survey.ts";
import type { Peer } from "../../etcd/peer.ts";
import type { Setup, TokenView } from "../../tokens/view.ts";
import type { Step } from "../report.ts";
import type { Code } from "../shell.ts";

/** A node as the operator describes it. */
export interface NodeRequest {
  name: string;
  peerUrl: string;
  clientUrl?: string | undefined;
}

/** A node as it is, or is to be. */
export interface Node extends Peer {
  clientUrls: string[];
  /** Whatever listen URLs its machine has were not made for these addresses. */
  hasNewAddress: boolean;
}

/** How the machines run etcd. `{name}` and `{host}` in a value stand for each node's own. */
export interface Hosts {
  /** Null where there is no systemd. */
  systemd: { unit: string; unitDir: string } | null;
  program: string;
  dataDir: string;
  walDir?: string | undefined;
  /** The operator's other etcd flags, each as `--flag` or `--flag=value`. */
  flags: string[];
}

/** A token as its service shows it. */
export interface PlanToken {
  /** As typed. */
  url: string;
  view: TokenView;
  /** Null if the service is not Muster. */
  setup: Setup | null;
}

/** A file to restore. */
export interface SnapshotFile {
  path: string;
  sha256: string;
  hasHash: boolean;
  clusterVersion: string | null;
}

/** All that a plan is made from. Nothing after gathering it does any I/O. */
export interface Situation {
  hosts: Hosts;
  survey: Survey;
  token: PlanToken | null;
  snapshot: SnapshotFile | null;
  /** The survivor's data dir, or the backup. */
  dir: DataDirReport | null;
  /** The version that the operator named. */
  version: string | undefined;
  etcdctlFlags: string[];
  /** Differs for every plan, and so names what must be fresh. */
  nonce: string;
}

/** A situation whose version of etcd is settled, as in `3.5`. */
export interface Context extends Situation {
  version: string;
}

/** A step of a plan. One without a command is done by hand, or only checks. */
export interface PlanStep extends Step {
  /** Null for the machine that the plan was made on. */
  node: string | null;
  /** Exits with 0 only once the step has worked. */
  check: string;
}

/** A runbook. It has no steps if all is already as asked. */
export interface Plan {
  summary: string;
  etcdVersion: string;
  /** What following it loses. */
  losses: string[];
  notes: string[];
  steps: PlanStep[];
}

/** No safe plan exists. The message gives the cause, and what fits instead. */
export class Unplannable extends Error {}

/** A step on a node, or with null on the operator's machine. */
export function stepOn(
  node: Pick<Node, "name"> | null,
  text: string,
  command: Code | null,
  check: Code,
): PlanStep {
  return { node: node?.name ?? null, text, command: command?.code ?? null, check: check.code };
}
