import { bootstrapSettings } from "../../etcd/command-line.ts";
import type { EtcdNode } from "../../etcd/member.ts";
import { sameUrls } from "../../etcd/peer.ts";
import { type Code, sh, type Word } from "../../text/shell.ts";
import type { NodeOperation } from "../operation.ts";
import { platformOf } from "./platform.ts";
import {
  dataDirOf,
  type Host,
  holdsMember,
  hostOf,
  retried,
  type ShellStep,
  type Site,
  stepOn,
} from "./site.ts";

/** For a machine that may lack the `muster` command. */
export const howToGetMuster =
  "install it from a clone of Muster with `npm ci && npm pack && npm install -g ./etcd-muster-*.tgz`";

type OfKind<Kind> = Extract<NodeOperation, { kind: Kind }>;

function stopText({ node, forGood, formerUrls }: OfKind<"stop">): string {
  if (forGood)
    return `Stop etcd for good on the machine at ${node.peerUrls.join(",")}. Skip this only if that machine is gone and cannot come back.`;
  return formerUrls && !sameUrls(formerUrls, node.peerUrls)
    ? `Stop etcd, also on the machine that was ${formerUrls.join(",")} if that is another one.`
    : "Stop etcd, and keep it stopped until a step starts it.";
}

function stopSteps({ survey }: Site, host: Host, operation: OfKind<"stop">): ShellStep[] {
  const { node, forGood } = operation;
  const { stop, disable, isStopped, dependants } = platformOf(host);
  // In a wrong data dir no etcd runs either, so a member that was seen running must have its data there.
  const wasRunning = survey?.probes.some(
    ({ url, state }) => state === "answered" && node.peerUrls.includes(url),
  );
  const check = wasRunning
    ? sh`${isStopped} && { ${holdsMember(host)} || { echo plan again with the right --data-dir and --wal-dir >&2; false; }; }`
    : isStopped;
  const step = stepOn(node, stopText(operation), forGood ? disable : stop, check);
  if (host.supervisor.kind !== "by-hand") return [step];
  const text = `Stop the services that depend on etcd, such as kube-apiserver, flanneld, fleet and locksmithd, or they will start it again. This lists them.${host.supervisor.unit ? "" : " If etcd's unit has another name, such as etcd2 or etcd-member, set UNIT first."}`;
  return [stepOn(node, text, dependants ?? null, sh`true`), step];
}

function moveAsideStep(host: Host, node: EtcdNode): ShellStep {
  const dataDir = dataDirOf(host);
  const { walDir } = host;
  const parts = [sh`${dataDir}/member`, sh`${dataDir}/proxy`, ...(walDir ? [walDir] : [])];
  const isEmpty = sh`test -d ${dataDir} ${parts.map((part) => sh`&& test ! -e ${part}`)}`;
  const wipe = (walFlag: Word): Code =>
    sh`muster wipe ${["--data-dir", dataDir, walFlag, "--yes"]}`;
  const text = "Move any old data aside. Nothing is deleted.";
  if (host.supervisor.kind !== "by-hand") {
    // A plan's node may be a new machine, or have lost its WAL. The plan was told where that belongs.
    const move = wipe(["--wal-dir", walDir ?? sh`${dataDir}/member/wal`]);
    return stepOn(
      node,
      text,
      sh`mkdir -p -m 700 ${dataDir} && { ${isEmpty} || ${move}; }${platformOf(host).giveToOwner}`,
      isEmpty,
    );
  }
  if (host.dataDir) return stepOn(node, text, wipe(walDir ? ["--wal-dir", walDir] : []), isEmpty);
  const hint = `Set DATA_DIR to etcd's --data-dir, and WAL_DIR if it has a --wal-dir. If the machine has no \`muster\`, ${howToGetMuster}; or move \`member\`, \`proxy\` and the WAL dir away by hand, all or none.`;
  return stepOn(
    node,
    `${text} ${hint}`,
    wipe({ code: `\${WAL_DIR:+--wal-dir "$WAL_DIR"}` }),
    isEmpty,
  );
}

function startText({ supervisor }: Host, { node, how, keepsData }: OfKind<"start">): string {
  if (keepsData)
    return `${node.hasNewAddress ? "Give the machine and etcd's settings the new address if they lack it, then start" : "Start"} etcd as usual. It serves once a majority runs.`;
  const isByHand = supervisor.kind === "by-hand";
  if (how.kind !== "join")
    return `${isByHand ? `${supervisor.tokenPlace} ` : ""}Start etcd on the token. It waits for the others; do not restart it meanwhile.`;
  if (!isByHand) return "Start etcd, with exactly the present members and itself.";
  const isKnown = how.members.length > 0 && node.name && node.peerUrls.length > 0;
  const peers = isKnown
    ? bootstrapSettings(node, how)["initial-cluster"]
    : "(as `member add` printed it)";
  return `In its settings, replace the discovery ones with --initial-cluster-state existing and --initial-cluster ${peers}, then start etcd.`;
}

/** The steps that stop, empty or start a node. A start does not wait for the cluster. */
export function nodeSteps(site: Site, operation: NodeOperation): ShellStep[] {
  const { node } = operation;
  const host = hostOf(site.hosts, node);
  if (operation.kind === "stop") return stopSteps(site, host, operation);
  if (operation.kind === "moveAside") return [moveAsideStep(host, node)];
  const { start, isStarted } = platformOf(host);
  return [stepOn(node, startText(host, operation), start(node, operation.how), retried(isStarted))];
}
