import { relative } from "node:path";
import { startedBy } from "../../api/present-members.ts";
import type { ConfigKind } from "../../node-config/node-config.ts";
import type { Host } from "../../operations/shell/site.ts";
import type { OwnSettings, Supervisor } from "../../operations/shell/supervisor.ts";
import { supervisorOf } from "../../operations/shell/supervisor.ts";
import { type Case, isClosedBySecret } from "../evidence.ts";

const ignitionHint = "Ignition runs at first boot only, so change the unit on the machine too.";

/** The kinds of file that set a machine up. Editing one changes nothing on a machine that runs. */
const provisioningHints: Partial<Record<ConfigKind, string>> = {
  butane: ignitionHint,
  ignition: ignitionHint,
  "container-linux-config": ignitionHint,
  "cloud-config": "Change both the user-data and what cloud-init wrote from it.",
};

const coreOsHint =
  "A generated drop-in does not survive a reboot: change the user-data, which on CoreOS is /var/lib/coreos-install/user_data.";

function hintFor({ subject: { config, name }, evidence }: Case): string | undefined {
  const files = config?.files ?? [];
  const isCoreOs =
    config?.unit === "etcd2.service" ||
    files.some(({ path }) => path.endsWith("/20-cloudinit.conf"));
  const v3Token = evidence.token?.seeds[1];
  const stored = files.map(({ kind }) => provisioningHints[kind]).find(Boolean);
  if (isCoreOs || stored) return isCoreOs ? coreOsHint : stored;
  const view = evidence.token?.view;
  if (config === null && view && startedBy(view, name)) return undefined;
  if (config === null) return v3Token && `In v3 discovery the token is ${v3Token}.`;
  return evidence.placement
    ? undefined
    : "This changes the files that were given: if they are copies, change the real ones.";
}

function settingsOf(context: Case, { kind }: Supervisor): OwnSettings {
  const { config } = context.subject;
  const files = config?.files ?? [];
  // A pod and a compose service name their own files, and a container has only a config file to change.
  const isEditable =
    kind === "container"
      ? files.every((file) => file.kind === "etcd-config-file")
      : kind !== "pod" && kind !== "compose" && !files.some((file) => provisioningHints[file.kind]);
  return {
    files: isEditable ? files.map(({ path }) => path) : [],
    values: config?.settings ?? null,
    hint: hintFor(context),
  };
}

/** Whether `muster run` runs the node. */
export function hasAgent({
  subject: { config, record, name },
  evidence: { token, placement },
}: Case): boolean {
  if (config?.agentFlags) return true;
  const showsPlainEtcd =
    config !== null && (placement !== null || config.unit !== null || !!config.runner);
  return (
    !showsPlainEtcd &&
    (record !== null ||
      !!token?.view?.secretId ||
      !!token?.view?.agents.some((agent) => agent.name === name) ||
      (!!token?.view && startedBy(token.view, name) === "agent"))
  );
}

/** Whether the agent has a secret that a start by the steps would not give it. A unit, a pod or a container keeps its own. */
function takesSecretFromShell({ subject, evidence }: Case, { kind }: Supervisor): boolean {
  const { config } = subject;
  if (!config?.agentFlags || (kind !== "process" && kind !== "compose")) return false;
  const { secret } = config.stored ?? config;
  const isInFiles = secret?.source.kind !== "process" && evidence.secret?.state === "known";
  // A script that sets the variable has fetched it somewhere.
  const isFetched = config.runner?.kind === "script" && secret !== null;
  return (
    !(secret?.isInFile || isInFiles || isFetched) &&
    (config.secret !== null || isClosedBySecret(evidence))
  );
}

/** The node's machine, as far as the evidence shows it. */
export function hostSeenIn(context: Case): Host {
  const { dir, config } = context.subject;
  const placement = dir || config ? context.evidence.placement : null;
  const supervisor = placement?.supervisor ?? supervisorOf(config, dir?.path);
  const isWalSeparate = dir && !["member/wal", "wal"].includes(relative(dir.path, dir.walDir));
  const isOnHost =
    ["unit", "process"].includes(supervisor.kind) && config?.runner?.kind !== "container";
  return {
    supervisor,
    hasAgent: hasAgent(context),
    takesSecretFromShell: takesSecretFromShell(context, supervisor),
    settings: settingsOf(context, supervisor),
    isSeen: true,
    program: (isOnHost && placement && config?.program) || "etcd",
    dataDir: dir?.path ?? "",
    walDir: isWalSeparate ? dir.walDir : undefined,
    flags: [],
  };
}
