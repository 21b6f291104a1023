import { hash } from "node:crypto";
import type { Token } from "./token.ts";

// A life's id is `TOKEN-LIFE`. The first half tells a name that was deleted and made again.

/** The life that a data dir or a heartbeat names. Released agents know only the number. */
export interface NotedLife {
  life: number;
  lifeId?: string | undefined;
}

/** What a token says of its lives. A released service gives no ids. */
export interface Lives {
  life: number;
  clusterLife: number;
  clusterLifeId?: string | undefined;
  isAdopted?: boolean | undefined;
  /** The lives that the adopted cluster's running members have named. */
  adoptedLifeIds?: string[] | undefined;
  lineage: readonly { lifeId?: string | undefined }[];
}

/**
 * `earlier`: the token has ended that life. `other`: it never had it, as when its name was deleted
 * and made again. `forgotten`: the service's database was restored from before it.
 */
export type LifeRelation = "current" | "earlier" | "other" | "forgotten";

const digest = (...parts: unknown[]): string => hash("sha256", parts.join(" ")).slice(0, 16);

/** The half of a life's id that all lives of one token share. */
export const tokenHalf = (lifeId: string): string => lifeId.slice(0, 16);

/** The id of a new token's first life, from 32 random hex digits. */
export function firstLifeId(random: string): string {
  return `${random.slice(0, 16)}-${random.slice(16)}`;
}

/** The id of one of a token's lives, where none is stored. A minted name is random already. */
function impliedLifeId({ name, createdAt }: Token, life: number): string {
  return `${digest(name, createdAt)}-${digest(name, createdAt, life)}`;
}

/** The id of the token's present life. */
export function lifeIdOf(token: Token): string {
  return token.lifeId ?? impliedLifeId(token, token.life);
}

/** The id of the life that begins now. The time keeps it from recurring after a restore. */
export function nextLifeId(token: Token, now: number): string {
  return `${tokenHalf(lifeIdOf(token))}-${digest(lifeIdOf(token), now)}`;
}

/** A token's lives, with an id for each. */
export function livesOf(token: Token): Lives {
  const { life, founding, ancestors, name } = token;
  const clusterLife = founding?.life ?? life;
  return {
    life,
    clusterLife,
    clusterLifeId:
      founding?.lifeId ??
      (clusterLife === life ? lifeIdOf(token) : impliedLifeId(token, clusterLife)),
    isAdopted: founding?.adopted ?? false,
    adoptedLifeIds: founding?.adoptedLifeIds ?? [],
    lineage: ancestors.map((ancestor) => ({
      lifeId:
        ancestor.lifeId ??
        (ancestor.name === name ? impliedLifeId(token, ancestor.life) : undefined),
    })),
  };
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
  const { isAdopted, adoptedLifeIds = [] } = lives;
  if (isAdopted && (adoptedLifeIds.length === 0 || adoptedLifeIds.includes(lifeId)))
    return "current";
  return tokenHalf(lifeId) === tokenHalf(clusterLifeId) && life > lives.life
    ? "forgotten"
    : "other";
}
