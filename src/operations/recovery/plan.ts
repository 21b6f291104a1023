import type { RecoveryOrder } from "../../cluster/recovery/recovery.ts";
import { tokenHalf } from "../../discovery/life-id.ts";
import { isSamePeer } from "../../etcd/peer.ts";
import { revisionBump } from "../../etcd/snapshot-tool.ts";
import { whyVersionCannotJoin } from "../../etcd/version-rules.ts";
import { refuseIf } from "../operation.ts";
import { findNamed, findNewest } from "./choose-source.ts";
import { describeSilentMajority, lossesOf, lossesOfRollback, notesOf } from "./consequences.ts";
import { describeUnstopped, judgeLiveCluster, whyNotRollBack } from "./live-cluster.ts";
import {
  describeSource,
  type Holder,
  isOutside,
  type RecoverySituation,
  roomToJoin,
  type Source,
  sourcesOf,
  whyNoRoom,
  whyNotRestore,
} from "./sources.ts";

/** What a person is shown, and the order that it stands for. */
export interface RecoveryPlan {
  source: Source;
  order: Omit<RecoveryOrder, "id">;
  /** A snapshot is to be taken before the order, with which it can be undone. */
  savesPresent: boolean;
  /** How many voters it ends with, until more nodes come. */
  voters: number;
  losses: string[];
  notes: string[];
}

function whyLeftOut(holder: Holder, source: Source): string | undefined {
  return (
    whyVersionCannotJoin(holder.version, source.holder.version) ??
    whyNoRoom(holder.freeBytes, roomToJoin(source.dbBytes))
  );
}

/** A revision above every one that the cluster's clients may have seen, whichever source is taken. */
function floorOf(
  source: Source,
  sources: readonly Source[],
  { view, holders }: RecoverySituation,
): number {
  const familyOf = ({ owner }: Source): string | undefined => owner && tokenHalf(owner.lifeId);
  const related = sources.filter(
    (other) => other.age !== undefined || other.isUntraced || familyOf(other) === familyOf(source),
  );
  const revisions = [...related, ...holders.map(({ leader }) => leader)].map(
    (each) => each?.revision ?? 0,
  );
  return Math.max(view.recovery?.revisionFloor ?? 0, ...revisions) + revisionBump;
}

/** Chooses the source and the nodes, or refuses. */
export function planRecovery(situation: RecoverySituation): RecoveryPlan {
  const { view, from } = situation;
  const holders = situation.holders.filter(
    (node) => !view.left.some((peer) => isSamePeer(peer, node)),
  );
  const sources = sourcesOf({ ...situation, holders });
  const { isRollback, isOverEmpty } = judgeLiveCluster(situation, sources);
  const source =
    from === undefined
      ? findNewest(sources, view, situation.holders)
      : findNamed(sources, from, holders);
  const obstacle = whyNotRestore(source);
  refuseIf(
    obstacle &&
      `${source.holder.name} cannot restore ${describeSource(source)}: ${obstacle}. Mend that, or name another source with --from`,
  );
  const others = holders.filter((holder) => holder !== source.holder);
  const nodes = [source.holder, ...others.filter((holder) => !whyLeftOut(holder, source))];
  const leftOut = others
    .filter((holder) => !nodes.includes(holder))
    .map((holder) => `${holder.name} is left out: ${whyLeftOut(holder, source)}.`);
  if (isRollback) refuseIf(whyNotRollBack(situation, source, nodes, leftOut));
  const isLive = holders.some(({ leader }) => leader);
  return {
    source,
    savesPresent: isRollback === true && isLive && holders.some(({ store }) => store),
    order: {
      nodes: nodes.map(({ name, peerUrls, dir }) => ({
        ...{ name, peerUrls },
        end: dir && { term: dir.term, index: dir.index },
      })),
      ...(source.kind === "snapshot" && {
        [isOutside(source.name) ? "outside" : "snapshot"]: source.name,
      }),
      revisionFloor: floorOf(source, sources, situation),
      ...{ isOverEmpty, isRollback },
    },
    voters: Math.min(nodes.length, view.targetSize),
    losses: isRollback
      ? lossesOfRollback(source, sources, view, holders)
      : lossesOf(source, sources, view),
    notes: [
      ...notesOf(source, sources, view, situation.holders, isRollback),
      ...(isRollback ? describeUnstopped : describeSilentMajority)(view, situation.holders),
      ...leftOut,
    ],
  };
}
