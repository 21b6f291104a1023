import { isQuorum, votersOf } from "../../etcd/cluster.ts";
import { ownMember } from "../../etcd/data-dir/membership.ts";
import type { DataDirReport } from "../../etcd/data-dir/report.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { spokenList } from "../../text/list.ts";
import type { Evidence } from "../evidence.ts";
import { isAmong } from "./listed-peers.ts";

/** Dirs that should be one cluster's, of which a quorum is and the rest are not. */
export interface Split {
  majority: DataDirReport[];
  odd: DataDirReport[];
  /** Only the odd ones hold anything, as when the others were wiped and formed again. */
  isMajorityEmpty: boolean;
}

function splitAround(
  newest: DataDirReport,
  dirs: readonly DataDirReport[],
  areGiven: boolean,
): Split | undefined {
  const members = newest.membership?.members ?? [];
  const majority = dirs.filter(({ wal }) => wal?.clusterId === newest.wal?.clusterId);
  const hasDir = ({ id }: ClusterMember): boolean =>
    majority.some(({ wal }) => wal?.memberId === id);
  const vacant = members.filter((member) => !hasDir(member));
  const others = dirs.filter((dir) => !majority.includes(dir));
  // A node that booted with no settings has neither the name nor the address of its seat.
  const fillsLastSeat = areGiven && vacant.length === 1 && others.length === 1;
  const odd = others.filter((dir) => {
    const owner = ownMember(dir);
    return fillsLastSeat || (owner !== undefined && isAmong(owner, vacant));
  });
  return odd.length > 0 && isQuorum(votersOf(members).filter(hasDir).length, members)
    ? { majority, odd, isMajorityEmpty: majority.every(({ mayHoldData }) => !mayHoldData) }
    : undefined;
}

/** How the dirs split, if they do. */
export function findSplit({ dirs, otherDirs, placement }: Evidence): Split | undefined {
  const all = [...dirs, ...otherDirs]
    .filter(({ wal }) => wal !== null)
    .sort((a, b) => (b.wal?.commit ?? 0) - (a.wal?.commit ?? 0));
  return all.map((dir) => splitAround(dir, all, placement === null)).find(Boolean);
}

/** The dirs' nodes, for a sentence. */
export function namesOfDirs(dirs: readonly DataDirReport[]): string {
  return spokenList(dirs.map((dir) => ownMember(dir)?.name || dir.path).sort());
}
