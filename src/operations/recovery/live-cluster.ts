import { clusterMembersOf } from "../../api/present-members.ts";
import type { TokenView } from "../../api/token-view.ts";
import { whyTwoClusters } from "../../cluster/recovery/recovery.ts";
import { namesOf } from "../../etcd/member.ts";
import { isSamePeer, type Peer } from "../../etcd/peer.ts";
import { quote } from "../../text/shell.ts";
import { refuseIf, Unplannable } from "../operation.ts";
import { findNamed } from "./choose-source.ts";
import { type Holder, hasNoKeys, type RecoverySituation, type Source } from "./sources.ts";

// When a recovery may take the place of a cluster that has a leader, or may have one.

function waysToUndo({ view, from }: RecoverySituation): string {
  const isNode = view.agents.some(({ name }) => name === from);
  const url = quote(view.url);
  const snapshot = from === undefined || isNode ? "SNAPSHOT" : quote(from);
  return [
    "Its agents heal it by themselves: see `muster status`. To undo a mistake:",
    `  muster rewind ${url} --prefix PREFIX`,
    "    puts the keys under one prefix back, and leaves all others alone",
    `  muster recover ${url} --from ${snapshot} --force`,
    "    rolls the whole cluster back, and loses every later write. It needs the key",
  ].join("\n");
}

/** Whether the cluster is rolled back, or is a new token's empty one for which a person has named a snapshot. Any other with a leader refuses. */
export function judgeLiveCluster(
  situation: RecoverySituation,
  sources: readonly Source[],
): { isRollback?: true; isOverEmpty?: true } {
  const { holders, from, view, isForced } = situation;
  const leading = holders.filter(({ leader }) => leader);
  const doubting = holders.find(({ doubt }) => doubt);
  if (isForced && (leading.length > 0 || doubting)) return { isRollback: true };
  if (leading.length === 0) {
    refuseIf(
      doubting && `${doubting.name} cannot tell whether there is a leader: ${doubting.doubt}`,
    );
    return {};
  }
  const isEmpty = leading.every(
    ({ leader }) => leader?.isEmpty && leader.clusterId === view.clusterId,
  );
  const other = sources.find(
    (source) =>
      source.kind === "snapshot" && source.age === undefined && !source.fault && !hasNoKeys(source),
  );
  if (isEmpty && from !== undefined && findNamed(sources, from, holders).age === undefined)
    return { isOverEmpty: true };
  const advice =
    isEmpty && other
      ? `It has never held a key, so an earlier token's snapshot may take its place, as in --from ${quote(other.name)}`
      : waysToUndo(situation);
  throw new Unplannable(
    `cluster ${leading[0]?.leader?.clusterId} has a leader, reached by ${namesOf(leading)}, and a recovery would split it. ${advice}`,
  );
}

/** Why a live cluster cannot be rolled back by these nodes. `leftOut` tells why the other agents take no part. */
export function whyNotRollBack(
  { view, holders }: RecoverySituation,
  source: Source,
  nodes: readonly Holder[],
  leftOut: readonly string[],
): string | undefined {
  if (source.kind === "dir") return `--force needs a snapshot, and ${source.name} is a node`;
  const stranger = holders.find(({ leader }) => leader && leader.clusterId !== view.clusterId);
  if (stranger)
    return `${stranger.name} reaches a leader of cluster ${stranger.leader?.clusterId}, for which the token does not stand: see \`muster doctor\``;
  const old = holders.filter(({ canRollBack }) => !canRollBack);
  if (old.length > 0)
    return `a rollback needs this release of Muster on every node and on the service. Upgrade ${namesOf(old)}, or else the service`;
  const members = clusterMembersOf(view);
  return (
    whyTwoClusters(members, holders) ??
    (whyTwoClusters(members, nodes) && ["too few members can take part.", ...leftOut].join(" "))
  );
}

/** Says which members nobody stops. */
export function describeUnstopped(view: TokenView, holders: readonly Peer[]): string[] {
  const others = clusterMembersOf(view).filter(
    (member) => !holders.some((holder) => isSamePeer(holder, member)),
  );
  return others.length > 0
    ? [
        `No agent answers for ${namesOf(others)}. An etcd that still runs there takes no writes, but shows its clients the old data: stop it, and wipe that node.`,
      ]
    : [];
}
