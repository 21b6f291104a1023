import { type Peer, urlTest } from "../etcd/peer.ts";
import { type Lives, nextLifeId } from "./life-id.ts";
import { limits } from "./limits.ts";
import { membersOf, seedOf } from "./members.ts";
import type { Requester } from "./policy.ts";
import { nextSizes } from "./size.ts";
import { record } from "./timeline.ts";
import {
  type Ancestor,
  type ClusterFacts,
  listedEntries,
  type Member,
  memberEntries,
  type Token,
} from "./token.ts";

type Nodes = Pick<ClusterFacts, "members" | "agents">;

/** What a token says of its lives. */
export function livesOf({ life, lifeId, founding, ancestors }: Token): Required<Lives> {
  return {
    life,
    clusterLife: founding?.life ?? life,
    clusterLifeId: founding?.lifeId ?? lifeId,
    isAdopted: founding?.adopted ?? false,
    adoptedLifeIds: founding?.adoptedLifeIds ?? [],
    lineage: ancestors,
  };
}

/** Notes how each node was started, which the steps that start it again must know. */
function withStarter(token: Token, nodes: readonly Member[], agents: readonly Peer[]): Member[] {
  const entries = token.founding?.entries ?? token.entries;
  // Only v2 has a URL in its seed. A node that joined later goes with the founders.
  const isV3 = seedOf(entries)?.includes("://") === false;
  const hasAgent = urlTest(agents);
  return nodes.map((node) => {
    if (hasAgent(node)) return { ...node, startedBy: "agent" };
    return isV3 ? { ...node, startedBy: "v3" } : node;
  });
}

/** The token's lineage, once its present life has ended too. */
export function ancestorsAfter(
  token: Token,
  { members, agents }: Nodes,
  endedBy: Ancestor["endedBy"],
  now: number,
): Ancestor[] {
  const overflow = listedEntries(token).filter((entry) => entry.overflow);
  const founders = membersOf(token.founding?.entries ?? []);
  // Where the members are known, founders that are not among them have long been replaced.
  const joined = members.map(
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
  const nodes = joined.length > 0 ? joined : [...founders, ...later];
  const { clusterLife, clusterLifeId } = livesOf(token);
  const ended: Ancestor = {
    token: token.id,
    life: clusterLife,
    lifeId: clusterLifeId,
    endedBy,
    endedAt: now,
    completedAt: token.founding?.at ?? null,
    clusterId: token.founding?.clusterId ?? null,
    members: withStarter(token, nodes.slice(0, 2 * limits.maxSize), agents),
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

/** Empties the token and keeps its URL. */
export function beginNextLife(token: Token, nodes: Nodes, { source, now }: Requester): Token {
  const { founding, tombstone, targetSize, begunBy, ...kept } = token;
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
    lifeId: nextLifeId(token.lifeId, now),
    revision,
    resetRevision: revision,
    usedAt: now,
    changedAt: now,
    entries: [],
    past: [],
    ancestors: ancestorsAfter(token, nodes, "reset", now),
    timeline: record(token.timeline, { at: now, kind: "reset", message, source }),
  };
}

/** What is left of a token that has ended: enough to explain errors and data dirs. */
export function toTombstone(token: Token, tombstone: NonNullable<Token["tombstone"]>): Token {
  return {
    ...token,
    tombstone,
    pinned: false,
    revision: token.revision + 1,
    usedAt: tombstone.at,
    changedAt: tombstone.at,
    entries: listedEntries(token),
    past: [],
  };
}
