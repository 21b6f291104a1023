import { hash } from "node:crypto";

// A life's id is `TOKEN-LIFE`. The first half tells a chosen path that was deleted and made again.

/** The life that a data dir or a heartbeat names. A data dir of the first release has only the number. */
export interface NotedLife {
  life: number;
  lifeId?: string | undefined;
}

/** What a token says of its lives. Another discovery server's has no ids. */
export interface Lives {
  life: number;
  clusterLife: number;
  clusterLifeId?: string | undefined;
  isAdopted: boolean;
  /** The lives that the adopted cluster's running members have named. */
  adoptedLifeIds: string[];
  lineage: readonly { lifeId?: string | undefined }[];
}

/**
 * `earlier`: the token has ended that life. `other`: it never had it, as when its path was deleted
 * and made again. `forgotten`: the service's database was restored from before it.
 */
export type LifeRelation = "current" | "earlier" | "other" | "forgotten";

const digest = (...parts: unknown[]): string => hash("sha256", parts.join(" ")).slice(0, 16);

/** The half of a life's id that all lives of one token share. */
export const tokenHalf = (lifeId: string): string => lifeId.slice(0, 16);

/** The id of a new token's first life. */
export function firstLifeId(random: string): string {
  return `${digest(random)}-${digest(random, 1)}`;
}

/** The id of the life that follows another. The time keeps it from recurring after a restore. */
export function nextLifeId(lifeId: string, now: number): string {
  return `${tokenHalf(lifeId)}-${digest(lifeId, now)}`;
}

/** How a noted life stands to the life of the token's cluster. */
export function relateLife({ life, lifeId }: NotedLife, lives: Lives): LifeRelation {
  const { clusterLifeId } = lives;
  if (lifeId === undefined || clusterLifeId === undefined) {
    if (life === lives.clusterLife) return "current";
    return life < lives.life ? "earlier" : "forgotten";
  }
  if (lifeId === clusterLifeId) return "current";
  if (lives.lineage.some((ancestor) => ancestor.lifeId === lifeId)) return "earlier";
  // Whoever adopted the cluster vouched for it, wherever it formed. Its running members tell where.
  const { isAdopted, adoptedLifeIds } = lives;
  if (isAdopted && (adoptedLifeIds.length === 0 || adoptedLifeIds.includes(lifeId)))
    return "current";
  return tokenHalf(lifeId) === tokenHalf(clusterLifeId) && life > lives.life
    ? "forgotten"
    : "other";
}
