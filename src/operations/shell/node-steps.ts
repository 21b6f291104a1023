import { bootstrapSettings } from "../../etcd/command-line.ts";
import { bitnamiFiles } from "../../etcd/data-dir/change/aside.ts";
import type { EtcdNode } from "../../etcd/member.ts";
import { sameUrls } from "../../etcd/peer.ts";
import { secretVariables } from "../../secret/secret.ts";
import { type Code, sh, variable, type Word } from "../../text/shell.ts";
import type { NodeOperation, StartOperation } from "../operation.ts";
import { isSpelledOut, needsChange } from "./configure.ts";
import { platformOf } from "./platforms/index.ts";
import {
  dataDirOf,
  dirFlagsOf,
  type Host,
  holdsMember,
  hostOf,
  retried,
  type ShellStep,
  type Site,
  stepOn,
} from "./site.ts";
import { isRancher, replacesCommand } from "./supervisor.ts";

type StopOperation = Extract<NodeOperation, { kind: "stop" }>;

/** What the steps stop and start. */
function programOf({ hasAgent, supervisor }: Host): string {
  if (isRancher(supervisor)) return supervisor.kind;
  return hasAgent ? "the agent" : "etcd";
}

function stopText(program: string, { node, forGood, formerUrls }: StopOperation): string {
  if (forGood)
    return `Stop ${program} for good on the machine at ${node.peerUrls.join(",")}. Skip this only if that machine is gone and cannot come back.`;
  return formerUrls && !sameUrls(formerUrls, node.peerUrls)
    ? `Stop ${program}, also on the machine that was ${formerUrls.join(",")} if that is another one.`
    : `Stop ${program}, and keep it stopped until a step starts it.`;
}

function stopStep(
  { survey }: Site,
  host: Host,
  operation: StopOperation,
  afterwards: Word,
): ShellStep {
  const { node, forGood } = operation;
  const { stop, disable = stop, isStopped, stopHint } = platformOf(host);
  // In a wrong data dir no etcd runs either, so a member that was seen running must have its data there.
  const wasRunning = survey?.probes.some(
    ({ url, state }) => state === "answered" && node.peerUrls.includes(url),
  );
  const check = wasRunning
    ? sh`${isStopped} && { ${holdsMember(host)} || { echo plan again with the right --data-dir and --wal-dir >&2; false; }; }`
    : isStopped;
  const text = sentences(stopText(programOf(host), operation), stopHint);
  const command = forGood ? disable : stop;
  return stepOn(node, text, command && sh`${command}${afterwards}`, check);
}

function moveAsideStep(host: Host, node: EtcdNode): ShellStep {
  const dataDir = dataDirOf(host);
  const { walDir } = host;
  const names = ["member", "proxy", ...bitnamiFiles];
  const parts = [...names.map((name) => sh`${dataDir}/${name}`), ...(walDir ? [walDir] : [])];
  const isEmpty = sh`test -d ${dataDir} ${parts.map((part) => sh`&& test ! -e ${part}`)}`;
  const wipe = (dirs: Host): Code => sh`muster wipe ${dirFlagsOf(dirs)} --yes`;
  const text = "Move any old data aside. Nothing is deleted.";
  if (!host.isSeen) {
    // A plan's node may be a new machine, or have lost its WAL. The plan was told where that belongs.
    const move = wipe({ ...host, walDir: walDir ?? `${host.dataDir}/member/wal` });
    const { giveToOwner } = platformOf({ ...host, walDir: undefined });
    const command = sh`mkdir -p -m 700 ${dataDir} && { ${isEmpty} || ${move}; }${giveToOwner}`;
    return stepOn(node, text, command, isEmpty);
  }
  const hint = "Set DATA_DIR to etcd's --data-dir, and WAL_DIR if it has a --wal-dir.";
  return stepOn(node, host.dataDir ? text : `${text} ${hint}`, wipe(host), isEmpty);
}

function sentences(...parts: (string | undefined)[]): string {
  return parts.filter(Boolean).join(" ");
}

function startText({ serviceUrl }: Site, host: Host, operation: StartOperation): string {
  const { node, how, keepsData } = operation;
  const program = programOf(host);
  if (operation.isRestart && host.supervisor.kind === "unit")
    return `Restart ${program} on its data${node.hasNewAddress ? ", with the machine's new address in its settings" : ""}. It serves once a majority runs.`;
  if (keepsData)
    return `${node.hasNewAddress && !host.isSeen ? "Give the machine and etcd's settings the new address if they lack it, then start" : "Start"} ${program} as usual. It serves once a majority runs.`;
  const changes = !replacesCommand(host.supervisor) && needsChange(host, operation);
  const hint = changes ? host.settings?.hint : undefined;
  if (how.kind !== "join") {
    const [token] = Object.values(bootstrapSettings(node, how));
    return sentences(
      changes ? `Its settings must have exactly the token ${token || "that it is to use"}.` : "",
      hint,
      `Start ${program} on the token. It waits for the others${host.hasAgent ? ", or joins their cluster" : ""}.`,
      // Muster lets a waiting node keep its slot.
      host.hasAgent || serviceUrl
        ? ""
        : "Unless the token is a Muster service's, a node that is restarted while it waits cannot register again.",
    );
  }
  if (joinsByItself(host)) return `Start ${program}. It joins the cluster by itself.`;
  if (!changes) return "Start etcd, with exactly the present members and itself.";
  const peers = isSpelledOut(operation)
    ? bootstrapSettings(node, how)["initial-cluster"]
    : "(as `member add` printed it)";
  return sentences(
    `It must have no discovery settings, --initial-cluster-state existing and --initial-cluster ${peers}, then start.`,
    hint,
  );
}

/** Whether what runs etcd also adds and promotes its member. */
export function joinsByItself({ hasAgent, supervisor }: Host): boolean {
  return hasAgent || isRancher(supervisor);
}

/** A stop asks for the secret too, as it may end the only process that has it. */
function withSecretFromShell(step: ShellStep): ShellStep {
  const name = secretVariables.text;
  return {
    ...step,
    text: `${step.text} First set ${name} to its secret, which no file of the node holds.`,
    command:
      step.command &&
      sh`(unset ${secretVariables.file}; export ${name}=${variable(name)} && ${{ code: step.command }})`
        .code,
  };
}

/** The step that stops, empties or starts a node. A start does not wait for the cluster. */
export function nodeStep(site: Site, operation: NodeOperation): ShellStep {
  const step = stepFor(site, operation);
  const needsSecret = site.hosts.takesSecretFromShell && operation.kind !== "moveAside";
  return needsSecret ? withSecretFromShell(step) : step;
}

function stepFor(site: Site, operation: NodeOperation): ShellStep {
  const { node, isInterim } = operation;
  const own = hostOf(site.hosts, node);
  const host: Host = isInterim ? { ...own, hasAgent: false, supervisor: { kind: "nohup" } } : own;
  if (operation.kind === "moveAside") return moveAsideStep(host, node);
  if (operation.kind === "stop")
    return stopStep(site, host, operation, isInterim ? platformOf(own).giveToOwner : []);
  const { start, startHint, isStarted } = platformOf(host);
  const text = sentences(startHint?.(operation), startText(site, host, operation));
  return stepOn(node, text, start(operation), retried(isStarted));
}
