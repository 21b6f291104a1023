import { hashKey } from "../../discovery/keys.ts";
import { withEvent } from "../../discovery/lifecycle.ts";
import { limits } from "../../discovery/limits.ts";
import { livesOf } from "../../discovery/lives.ts";
import { membersOf } from "../../discovery/members.ts";
import type { Requester } from "../../discovery/policy.ts";
import { isBehind, type Position } from "../../etcd/position.ts";
import { type Cluster, noCluster, type TokenAndCluster } from "../cluster.ts";
import { presentMembers } from "../health/health.ts";
import type { HighWaterMark } from "./agent.ts";
import type { Heartbeat } from "./requests.ts";

/** The mark that a heartbeat reports, if any. */
export function markOf({ memberId, mark }: Heartbeat): HighWaterMark | undefined {
  if (!mark || memberId === undefined) return undefined;
  return { memberId, owner: hashKey(mark.secret), term: mark.term, index: mark.index };
}

/** Whether a heartbeat has the secret of all its member's marks. One that was never marked has nothing to prove. */
export function hasMembersSecret(
  marks: readonly HighWaterMark[],
  { memberId, secret }: Heartbeat,
): boolean {
  return (
    secret !== undefined &&
    marks.every((mark) => mark.memberId !== memberId || mark.owner === hashKey(secret))
  );
}

/** The marks after some reports. Each secret has its own, so nobody can raise or lower another's. A new one is spare. */
export function raiseMarks(
  marks: readonly HighWaterMark[],
  reported: readonly HighWaterMark[],
): HighWaterMark[] {
  const keyOf = ({ memberId, owner }: HighWaterMark): string => memberId + owner;
  const highest = new Map(marks.map((mark) => [keyOf(mark), mark]));
  for (const mark of reported) {
    const known: HighWaterMark = highest.get(keyOf(mark)) ?? { ...mark, isSpare: true };
    highest.delete(keyOf(mark));
    highest.set(keyOf(mark), {
      ...known,
      term: Math.max(mark.term, known.term),
      index: Math.max(mark.index, known.index),
    });
  }
  return [...highest.values()];
}

/**
 * The marks after a heartbeat. The first ones for a member's id are never evicted, and the rest share a few
 * places. Whoever has the URL can name any id and fake the roster, so being off that costs no mark its place.
 */
export function marksAfter({ token, cluster }: TokenAndCluster, beat: Heartbeat): HighWaterMark[] {
  const reported = markOf(beat);
  const marks = raiseMarks(cluster.marks, reported ? [reported] : []);
  const kept = marks.filter(({ isSpare }) => !isSpare);
  if (kept.length === marks.length) return marks;
  const founderIds = new Set(membersOf(token.founding?.entries ?? []).map(({ id }) => id));
  const listed = [...presentMembers({ token, cluster }), ...(beat.cluster?.members ?? [])];
  const listedIds = new Set(listed.map(({ id }) => id));
  // Founders cannot be made up, so they have room even when faked rosters have taken the rest.
  const hasRoom = (id: string): boolean =>
    (founderIds.has(id) || (listedIds.has(id) && kept.length < limits.keptMarks)) &&
    kept.filter(({ memberId }) => memberId === id).length < limits.keptMarksPerMember;
  const spare: HighWaterMark[] = [];
  for (const { isSpare, ...mark } of marks.filter((each) => each.isSpare)) {
    if (hasRoom(mark.memberId)) kept.push(mark);
    else spare.push({ ...mark, isSpare: true });
  }
  return [...kept, ...spare.slice(-limits.spareMarks)];
}

/** A mark that a log is behind. Only the dir's own secret proves that its agent set it. */
export interface MissedMark extends Position {
  isProven: boolean;
}

/** The mark that shows a member's log to be an old copy. A dir from before its secret heeds every mark. */
export function findMissedMark(
  marks: readonly HighWaterMark[],
  memberId: string | null,
  secret: string | undefined,
  end: Position,
): MissedMark | undefined {
  const mark = marks.find(
    (each) =>
      each.memberId === memberId &&
      (secret === undefined || each.owner === hashKey(secret)) &&
      isBehind(end, each),
  );
  return mark && { term: mark.term, index: mark.index, isProven: secret !== undefined };
}

/** A cluster without its marks. An agent's last pulse would raise its own again, so each is to be heard anew. */
export function withoutMarks(cluster: Cluster): Cluster {
  const agents = cluster.agents.map((agent) => ({ ...agent, repeat: undefined }));
  return { ...cluster, agents, marks: [] };
}

/** The lives that have gone back to older data, once the present one has too. Those that the token no longer knows drop out. */
export function withForkedLife({ token, cluster }: TokenAndCluster): string[] {
  const { clusterLifeId, adoptedLifeIds, lineage } = livesOf(token);
  const earlier = (cluster.forkedLifeIds ?? []).filter((id) =>
    lineage.some(({ lifeId }) => lifeId === id),
  );
  // An adopted cluster's older snapshots bear the lives that it had before.
  return [...new Set([...earlier, clusterLifeId ?? [], ...adoptedLifeIds].flat())];
}

/** For a rollback that was meant: old copies may start, and the next report sets the roster. */
export function acceptRollback(records: TokenAndCluster, requester: Requester): TokenAndCluster {
  const { token, cluster } = records;
  if (cluster === noCluster && !token.founding) return records;
  const news = "a rollback was accepted: old copies of data dirs may start";
  const roster = cluster.roster && { ...cluster.roster, raftIndex: 0 };
  const forkedLifeIds = token.founding ? withForkedLife(records) : cluster.forkedLifeIds;
  return {
    token: withEvent(token, requester, "membership", news),
    cluster: { ...withoutMarks(cluster), roster, forkedLifeIds },
  };
}
