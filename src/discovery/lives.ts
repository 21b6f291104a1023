import { noCluster } from "../cluster/cluster.ts";
import { livesOf, nextLifeId } from "./life-id.ts";
import { limits } from "./limits.ts";
import { membersOf } from "./members.ts";
import { record } from "./timeline.ts";
import { type Ancestor, listedEntries, type Member, memberEntries, type Token } from "./token.ts";

/** The token's lineage, once its present life has ended too. */
export function ancestorsAfter(
  token: Token,
  endedBy: Ancestor["endedBy"],
  now: number,
): Ancestor[] {
  const overflow = listedEntries(token).filter((entry) => entry.overflow);
  const founders = membersOf(token.founding?.entries ?? []);
  // Where agents keep a roster, founders that are not on it have long been replaced.
  const joined = (token.crew?.roster?.members ?? []).map(
    ({ id, name, peerUrls }): Member => ({
      id,
      name: name || id,
      peerUrls,
      source: "unknown",
      at: now,
    }),
  );
  const later = membersOf(memberEntries(token)).filter(
    (member) => !founders.some((founder) => founder.name === member.name),
  );
  const { clusterLife, clusterLifeId } = livesOf(token);
  const ended: Ancestor = {
    name: token.name,
    life: clusterLife,
    lifeId: clusterLifeId,
    endedBy,
    endedAt: now,
    completedAt: token.founding?.at ?? null,
    clusterId: token.founding?.clusterId ?? null,
    members: (joined.length > 0 ? joined : [...founders, ...later]).slice(0, 2 * limits.maxSize),
    overflow: membersOf(overflow.slice(0, limits.maxSize)),
  };
  const earlier = [...token.ancestors];
  if (earlier.length >= limits.ancestors) {
    // Only a life that formed a cluster has left data dirs behind, so those are forgotten last.
    earlier.splice(
      earlier.findLastIndex((ancestor) => ancestor.completedAt === null),
      1,
    );
  }
  return [ended, ...earlier];
}

/**
 * The sizes with which a token starts over. A cluster that was shrunk has no more nodes to found
 * the next, and one that was grown is grown again by its agents.
 */
export function nextSizes({ size, targetSize = size }: Token): Pick<Token, "size" | "targetSize"> {
  return targetSize > size ? { size, targetSize } : { size: targetSize };
}

/** Empties the token and keeps its URL. */
export function beginNextLife(token: Token, source: string, now: number): Token {
  const { founding, tombstone, targetSize, begunBy, inquiries, recovery, ...kept } = token;
  const sizes = nextSizes(token);
  const life = token.life + 1;
  const revision = token.revision + 1;
  const message = founding
    ? `life ${life} began. The same ids will come back, so every old data dir must be moved aside`
    : `life ${life} began`;
  return {
    ...kept,
    ...sizes,
    sizeRevision: sizes.size === token.size ? token.sizeRevision : revision,
    life,
    lifeId: nextLifeId(token, now),
    revision,
    resetRevision: revision,
    usedAt: now,
    changedAt: now,
    entries: [],
    past: [],
    ...(token.crew ? { crew: noCluster } : {}),
    ...(token.crew?.agents.length ? { hadAgents: true } : {}),
    ancestors: ancestorsAfter(token, "reset", now),
    timeline: record(token.timeline, { at: now, kind: "reset", message, source }),
  };
}

/** What is left of a token that has ended: enough to explain errors and data dirs. */
export function toTombstone(token: Token, tombstone: NonNullable<Token["tombstone"]>): Token {
  const { inquiries, recovery, ...kept } = token;
  return {
    ...kept,
    tombstone,
    pinned: false,
    revision: token.revision + 1,
    usedAt: tombstone.at,
    changedAt: tombstone.at,
    entries: listedEntries(token),
    past: [],
  };
}
