import type { TokenView } from "../../api/token-view.ts";
import type { RecoveryOrder } from "../../cluster/recovery/recovery.ts";
import { tokenHalf } from "../../discovery/life-id.ts";
import { namesOf } from "../../etcd/member.ts";
import { isSamePeer } from "../../etcd/peer.ts";
import { revisionBump } from "../../etcd/snapshot-tool.ts";
import { whyVersionCannotJoin } from "../../etcd/version-rules.ts";
import { quote } from "../../text/shell.ts";
import { refuseIf, Unplannable } from "../operation.ts";
import { findNamed, findNewest } from "./choose-source.ts";
import { lossesOf, notesOf } from "./consequences.ts";
import {
  describeSource,
  type Holder,
  hasNoKeys,
  roomToJoin,
  type Source,
  sourcesOf,
  whyNoRoom,
  whyNotRestore,
} from "./sources.ts";

/** What a recovery is planned from. */
export interface RecoverySituation {
  view: TokenView;
  holders: readonly Holder[];
  /** The node or snapshot that a person has named. */
  from: string | undefined;
  /** The snapshots that a restore has failed on. */
  damaged: readonly string[];
}

/** What a person is shown, and the order that it stands for. */
export interface RecoveryPlan {
  source: Source;
  order: Omit<RecoveryOrder, "id">;
  /** How many voters it ends with, until more nodes come. */
  voters: number;
  losses: string[];
  notes: string[];
}

/** Whether the only leader is that of a new token's empty cluster, for which a person has named a snapshot. */
function mayReplaceEmpty({ holders, from, view }: RecoverySituation, sources: Source[]): boolean {
  const leading = holders.filter(({ leader }) => leader);
  const doubting = holders.find(({ doubt }) => doubt);
  if (leading.length === 0) {
    refuseIf(
      doubting && `${doubting.name} cannot tell whether there is a leader: ${doubting.doubt}`,
    );
    return false;
  }
  const isEmpty = leading.every(
    ({ leader }) => leader?.isEmpty && leader.clusterId === view.clusterId,
  );
  const other = sources.find(
    (source) =>
      source.kind === "snapshot" && source.age === undefined && !source.fault && !hasNoKeys(source),
  );
  if (isEmpty && from !== undefined && findNamed(sources, from).age === undefined) return true;
  const advice =
    isEmpty && other
      ? `It has never held a key, so an earlier token's snapshot may take its place, as in --from ${quote(other.name)}`
      : "Its agents heal it by themselves: see `muster status`";
  throw new Unplannable(
    `cluster ${leading[0]?.leader?.clusterId} has a leader, reached by ${namesOf(leading)}, and a recovery would split it. ${advice}`,
  );
}

function whyLeftOut(holder: Holder, source: Source): string | undefined {
  return (
    whyVersionCannotJoin(holder.version, source.holder.version) ??
    whyNoRoom(holder.freeBytes, roomToJoin(source.dbBytes))
  );
}

/** A revision above every one that the cluster's clients may have seen, whichever source is taken. */
function floorOf(source: Source, sources: readonly Source[], { recovery }: TokenView): number {
  const familyOf = ({ owner }: Source): string | undefined => owner && tokenHalf(owner.lifeId);
  const related = sources.filter(
    (other) => other.age !== undefined || other.isUntraced || familyOf(other) === familyOf(source),
  );
  const revisions = related.map(({ revision }) => revision ?? 0);
  return Math.max(recovery?.revisionFloor ?? 0, ...revisions) + revisionBump;
}

/** Chooses the source and the nodes, or refuses. */
export function planRecovery(situation: RecoverySituation): RecoveryPlan {
  const { view, from, damaged } = situation;
  const holders = situation.holders.filter(
    (node) => !view.left.some((peer) => isSamePeer(peer, node)),
  );
  const sources = sourcesOf(view, holders, damaged);
  const isOverEmpty = mayReplaceEmpty(situation, sources);
  const source =
    from === undefined ? findNewest(sources, view, situation.holders) : findNamed(sources, from);
  const obstacle = whyNotRestore(source);
  refuseIf(
    obstacle &&
      `${source.holder.name} cannot restore ${describeSource(source)}: ${obstacle}. Mend that, or name another source with --from`,
  );
  const others = holders.filter((holder) => holder !== source.holder);
  const nodes = [source.holder, ...others.filter((holder) => !whyLeftOut(holder, source))];
  return {
    source,
    order: {
      nodes: nodes.map(({ name, peerUrls, dir }) => ({
        ...{ name, peerUrls },
        end: dir && { term: dir.term, index: dir.index },
      })),
      snapshot: source.kind === "snapshot" ? source.name : undefined,
      revisionFloor: floorOf(source, sources, view),
      isOverEmpty,
    },
    voters: Math.min(nodes.length, view.targetSize),
    losses: lossesOf(source, sources, view),
    notes: [
      ...notesOf(source, sources, view, situation.holders),
      ...others
        .filter((holder) => !nodes.includes(holder))
        .map((holder) => `${holder.name} is left out: ${whyLeftOut(holder, source)}.`),
    ],
  };
}
