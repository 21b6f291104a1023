import { clusterMembersOf } from "../../api/present-members.ts";
import type { TokenView } from "../../api/token-view.ts";
import type { Recovery } from "../../cluster/recovery/recovery.ts";
import { namesOf } from "../../etcd/member.ts";
import { isSamePeer } from "../../etcd/peer.ts";
import { ownersOf } from "../../operations/recovery/lineage.ts";
import type { RecoveryPlan } from "../../operations/recovery/plan.ts";
import { describeSource, type Holder } from "../../operations/recovery/sources.ts";
import { ownedBy } from "../../snapshots/label.ts";
import { formatBytes } from "../../text/bytes.ts";
import { paragraph, table } from "../../text/layout.ts";
import { quote } from "../../text/shell.ts";

function describeDir({ dir, leader, unreadable }: Holder): string {
  if (leader) return `reaches a leader of ${leader.clusterId}`;
  if (!dir) return unreadable ? "damaged" : "none";
  if (dir.fault) return `${dir.clusterId}, damaged`;
  return `${dir.clusterId}, term ${dir.term}, index ${dir.index}, ${formatBytes(dir.dbBytes)}`;
}

function describeStore({ store }: Holder, view: TokenView): string {
  if (!store) return "no store";
  if (store.failure) return "cannot be listed";
  const own = ownersOf(view).flatMap((owner) => ownedBy(owner, store.snapshots));
  const newest = own[0] ? `, up to revision ${Math.max(...own.map((each) => each.revision))}` : "";
  return own.length === store.total
    ? `${own.length}${newest}`
    : `${own.length} of ${store.total}${newest}`;
}

/** What each agent holds, and which members have not answered. */
export function holdingsLines(view: TokenView, holders: readonly Holder[]): string[] {
  const silent = clusterMembersOf(view).filter(
    (member) =>
      !holders.some((holder) => holder.name === member.name || isSamePeer(holder, member)),
  );
  return table([
    ["NODE", "ETCD", "DATA DIR", "SNAPSHOTS", "FREE"],
    ...holders.map((holder) => [
      ...[holder.name, holder.version ?? "", describeDir(holder)],
      ...[describeStore(holder, view), formatBytes(holder.freeBytes)],
    ]),
    ...silent.map(({ name, id }) => [name || id, "", "no answer", "", ""]),
  ]);
}

const undoBySnapshot =
  "A snapshot of the present is taken first, and a rollback to that undoes this one. Writes between that snapshot and the stop stay only in the dirs that are moved aside.";
const noUndo =
  "The agents can take no snapshot of the present, so it stays only in the dirs that are moved aside. To be able to roll back to it, first save one with `etcdctl snapshot save`.";

/** What a person consents to. */
export function planLines(
  { source, order, voters, losses, notes, savesPresent }: RecoveryPlan,
  view: TokenView,
): string[] {
  const others = order.nodes.slice(1);
  const joiners = others.length >= voters ? `${voters - 1} of ${namesOf(others)}` : namesOf(others);
  const lacking = view.targetSize - voters;
  const nodes = [
    order.isRollback
      ? "The cluster serves until the snapshot is restored and seen to start. Then all members stop, "
      : "",
    `${source.holder.name} founds a cluster with a new id`,
    voters > 1 ? `, and ${joiners} ${voters > 2 ? "join" : "joins"} it` : "",
    ". Old data dirs are moved aside, and not deleted.",
    lacking > 0 ? ` It takes in ${lacking} more as agents start.` : "",
  ];
  const revision = source.revision ? `, at revision ${source.revision} or later` : "";
  return [
    ...paragraph("Source: ", `${describeSource(source)}${revision}.`),
    ...paragraph("Lost:   ", losses.join(" ")),
    ...paragraph("Nodes:  ", nodes.join("")),
    ...(order.isRollback ? paragraph("Undo:   ", savesPresent ? undoBySnapshot : noUndo) : []),
    ...notes.flatMap((note) => paragraph("Note:   ", note)),
  ];
}

/** The command that undoes a rollback. */
export function undoLines({ presentSnapshot }: Recovery, url: string): string[] {
  return presentSnapshot
    ? [
        "To undo this, with the key:",
        `  muster recover ${quote(url)} --from ${quote(presentSnapshot)} --force`,
      ]
    : [];
}
