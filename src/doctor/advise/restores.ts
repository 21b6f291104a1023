import type { Step } from "../../api/diagnosis.ts";
import { ownMember } from "../../etcd/data-dir/membership.ts";
import type { DataDirReport } from "../../etcd/data-dir/report.ts";
import { isDefaultCluster, isRestoredAlone } from "../../etcd/data-dir/restores.ts";
import type { EtcdNode } from "../../etcd/member.ts";
import { sameUrls } from "../../etcd/peer.ts";
import { isLocalOnly, isWildcard } from "../../etcd/urls.ts";
import type { Operation } from "../../operations/operation.ts";
import { clearAlarms } from "../../operations/recipes/alarms.ts";
import { startOnData } from "../../operations/recipes/members.ts";
import { rebuildAndJoin, requireSourceDir } from "../../operations/recipes/restore.ts";
import { platformOf } from "../../operations/shell/platforms/index.ts";
import { spokenList } from "../../text/list.ts";
import { quote, sh } from "../../text/shell.ts";
import type { Case } from "../evidence.ts";
import { listedPeers } from "../judge/listed-peers.ts";
import { dirsRestoredAlone, unusedRestores } from "../judge/restores.ts";
import { hostSeenIn } from "./host.ts";
import type { Advice, Advisers } from "./remedies.ts";
import { nodeOf, step, stepsOf } from "./site.ts";

/** The node as it is meant to be. The name and URL that a restore makes up are not that. */
function meantNode(context: Case): EtcdNode {
  const node = nodeOf(context);
  if (!isDefaultCluster([node])) return node;
  const listed = listedPeers(context.subject.config).find(({ name }) => name === node.name);
  const name = listed?.name ?? (node.name === "default" ? "" : node.name);
  return { ...node, name, peerUrls: listed?.peerUrls ?? [] };
}

/** Where other machines can ask the node, or a word for that. */
export function endpointOf({ clientUrls, peerUrls }: EtcdNode): string {
  const urls = [...clientUrls, ...peerUrls];
  const isAllOnOneMachine = peerUrls.length > 0 && !isDefaultCluster([{ name: "", peerUrls }]);
  const local = isAllOnOneMachine ? urls.find((url) => !isWildcard(url)) : undefined;
  return urls.find((url) => !isLocalOnly(url)) ?? local ?? "ITS_CLIENT_URL";
}

/** A rebuild gives it a real address, and ids that the other restored dirs do not share. */
function foundSteps(context: Case, source: DataDirReport): Step[] {
  const node = meantNode(context);
  const unknown = [node.name ? [] : "NAME", node.peerUrls.length > 0 ? [] : "PEER_URL"].flat();
  const hint = `Set ${spokenList(unknown)} to what this node is to have. Other machines must reach that URL.`;
  return [
    ...(unknown.length > 0 ? [step(hint)] : []),
    ...stepsOf(context, () =>
      rebuildAndJoin({ kind: "rebuild", node, source: requireSourceDir(source) }, []),
    ),
    step(
      `On each other node in turn, \`muster doctor --local --endpoints ${quote(endpointOf(node))}\` then prints how it joins this one.`,
    ),
  ];
}

function adviseRestoredAlone(context: Case): Advice {
  const { dir, config } = context.subject;
  const all = dirsRestoredAlone(context.evidence);
  const [keeper = dir] = all;
  const cause =
    "It was restored without --initial-cluster, so it is a cluster of one at http://localhost:2380. Every node that is restored so gets the same ids, and they never meet: etcd reads its own initial-cluster only on an empty data dir.";
  const hasWrites = dir?.wal?.hasWrites;
  const explanation = `${cause} It has taken ${hasWrites ? "writes since, which no other node has" : "no write since"}.`;
  if (!dir || keeper !== dir) {
    const text = `First follow the steps for ${keeper?.path}, whose data is kept. The last of them has this node join it, after a backup.`;
    return { explanation, steps: [step(text)] };
  }
  const choice =
    all.length > 1
      ? `Stop the clients, and keep this node's data${hasWrites ? ", which has the most writes" : ""}. The others then join it.`
      : `${config ? "Stop" : "If it is meant to stay alone, start it as it is. Otherwise stop"} the clients, and go on with one node only: the one that has taken writes, if any has. The others then join it.`;
  return {
    explanation,
    steps: [
      step(choice),
      ...stepsOf(context, (node) => [{ kind: "stop", node }]),
      ...foundSteps(context, dir),
    ],
  };
}

/** Starts the node on restored data whose members are the right ones, but perhaps for its own address. */
function startSteps(context: Case, restore: DataDirReport): Step[] {
  const [member, node] = [ownMember(restore), meantNode(context)];
  const isMoved = member && node.peerUrls.length > 0 && !sameUrls(member.peerUrls, node.peerUrls);
  const update: Operation[] = isMoved ? [{ kind: "updateUrls", member, node, via: [node] }] : [];
  const isAlone = restore.membership?.members.length === 1;
  return stepsOf(context, () => [
    startOnData({ ...node, hasNewAddress: false }, []),
    ...update,
    ...(isAlone ? clearAlarms(restore.db?.alarms ?? [], [node]) : []),
  ]);
}

/** `mv -T` replaces nothing but an empty folder. */
function moveStep(context: Case, { path, exists }: DataDirReport, restore: DataDirReport): Step {
  const host = hostSeenIn(context);
  const make = exists ? [] : sh`mkdir -m 700 ${path} && `;
  const moveWal = host.walDir ? sh` && mv -T ${path}/member/wal ${host.walDir}` : [];
  return step(
    "Put the restored data in its place.",
    sh`${make}mv -T ${restore.path}/member ${path}/member${moveWal}${platformOf(host).giveToOwner}`,
  );
}

/** Puts a restore in the place of the node's own data. */
function swapSteps(context: Case, dir: DataDirReport, restore: DataDirReport): Step[] {
  const { config, members } = context.subject;
  const node = meantNode(context);
  const size = listedPeers(config).length > 1 ? listedPeers(config).length : members.length;
  const restoredSize = restore.membership?.members.length ?? 0;
  const isForNode =
    node.peerUrls.length === 0 || sameUrls(ownMember(restore)?.peerUrls ?? [], node.peerUrls);
  const fits = restoredSize > 1 ? isForNode : size < 2;
  const all = fits
    ? "Every member needs its own restore of the same snapshot. Stop etcd on all of them before you start any, then follow the doctor on each."
    : "Stop etcd on every member, and keep it stopped. Go on with one node only; the others then join it.";
  const hasOwn = dir.hasMember || dir.hasProxy || dir.hasWal;
  return [
    ...(size > 1 || restoredSize > 1 ? [step(all)] : []),
    ...stepsOf(context, () => [
      { kind: "stop", node },
      ...(hasOwn ? [{ kind: "moveAside", node } as const] : []),
    ]),
    moveStep(context, dir, restore),
    ...(fits ? startSteps(context, restore) : foundSteps(context, { ...restore, path: dir.path })),
  ];
}

function adviseUnusedRestore(context: Case): Advice | string {
  const { dir } = context.subject;
  const [restore, ...older] = unusedRestores(context);
  if (!dir || !restore)
    return "A restored snapshot lies near its data dir, and etcd does not use it.";
  const explanation = [
    `A snapshot was restored into ${restore.path}, but etcd uses ${dir.path}, which holds ${dir.mayHoldData ? "other data" : "no keys"}.`,
    isRestoredAlone(restore) && "The restore was made without --initial-cluster.",
    older.length > 0 && `Older restores are in ${spokenList(older.map(({ path }) => path))}.`,
  ];
  const underAgent = step(
    "An agent starts only on a cluster that its token stands for. Give the snapshot's file to `muster recover --from`, with the cluster's token and its key.",
  );
  const cause = explanation.filter(Boolean).join(" ");
  const useIt = hostSeenIn(context).hasAgent ? [underAgent] : swapSteps(context, dir, restore);
  if (!dir.mayHoldData) return { explanation: cause, steps: useIt };
  const keep = `To keep the present keys, move ${restore.path} out of the data dir, and run this again. To go back to the snapshot's keys instead, see \`muster doctor --alternatives\`.`;
  const title = "Go back to the restored keys. The present ones are moved aside";
  return { explanation: cause, steps: [step(keep)], alternatives: [{ title, steps: useIt }] };
}

/** For a snapshot that was restored with the wrong flags, or into the wrong folder. */
export const restoreAdvisers = {
  "restore-unused": adviseUnusedRestore,
  "restored-alone": adviseRestoredAlone,
} satisfies Advisers;
