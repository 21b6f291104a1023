import { relative } from "node:path";
import type { LiveCluster } from "../../etcd/live/survey.ts";
import type { Evidence, Subject } from "../evidence.ts";
import type { Step } from "../report.ts";
import { type Code, sh, variable, type Word } from "../shell.ts";

/** What the steps for one node are filled in from. */
export interface Case {
  subject: Subject;
  evidence: Evidence;
  cluster: LiveCluster | undefined;
}

/** A step, with its command if it has one. */
export function step(text: string, command?: Code): Step {
  return { text, command: command?.code ?? null };
}

/** The data dir, or a variable for it. */
export function dataDirOf({ dir }: Subject): Word {
  return dir?.path ?? variable("DATA_DIR");
}

/** The WAL dir, if it is not in its usual place. */
export function separateWalOf({ dir }: Subject): string | undefined {
  return dir && !["member/wal", "wal"].includes(relative(dir.path, dir.walDir))
    ? dir.walDir
    : undefined;
}

/** The systemd unit, or a variable for it. */
export function unitOf({ config }: Subject): Word {
  return config?.unit ?? { code: `"\${UNIT:-etcd}"` };
}

/** The systemctl command, unless etcd runs in a container. */
export function service(subject: Subject, verb: "stop" | "start" | "restart"): Code | undefined {
  const kind = subject.config?.discoverySource?.kind;
  return kind === "compose" || kind === "pod"
    ? undefined
    : sh`systemctl ${verb} ${unitOf(subject)}`;
}
