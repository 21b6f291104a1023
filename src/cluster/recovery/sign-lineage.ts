import { createHmac } from "node:crypto";
import { hashKey, keyMatches } from "../../discovery/keys.ts";
import { lifeIdOf, livesOf } from "../../discovery/life-id.ts";
import type { Token } from "../../discovery/token.ts";
import type { SignedLineage } from "../../etcd/data-dir/signed-lineage.ts";

// Agents stop a cluster that their token has given up. So a service that was restored from a backup
// believes only its own earlier word on that, which the holder of a URL cannot forge.

type Lineage = Omit<SignedLineage, "signatures">;

/** One for each secret that a backup may have: a token's key can change, and it may have none. */
function signaturesOf({ name, lineageKey, keyHash }: Token, lineage: Lineage): string[] {
  const earlier = lineage.earlier.map((each) => [
    ...[each.life, each.lifeId, each.clusterId],
    ...[each.recoveryId ?? null, each.completedAt, each.endedAt],
  ]);
  const text = JSON.stringify([name, lineage.life, lineage.lifeId, lineage.clusterId, earlier]);
  return [lineageKey, keyHash].flatMap((key) =>
    key ? createHmac("sha256", key).update(text).digest("base64url") : [],
  );
}

/** What agents keep beside their data. Nothing unless the token's cluster began after its first life. */
export function signLineage(token: Token): SignedLineage | undefined {
  const { life, founding, ancestors } = token;
  if (life === 1 || !founding?.clusterId || founding.life !== undefined) return undefined;
  const lives = livesOf(token).lineage;
  const earlier = ancestors.flatMap((ancestor, place) => {
    const { name, life, clusterId, recoveryId, completedAt, endedAt } = ancestor;
    const lifeId = lives[place]?.lifeId;
    return name === token.name && lifeId
      ? { life, lifeId, clusterId, ...(recoveryId && { recoveryId }), completedAt, endedAt }
      : [];
  });
  const lineage = { life, lifeId: lifeIdOf(token), clusterId: founding.clusterId, earlier };
  return { ...lineage, signatures: signaturesOf(token, lineage) };
}

/** Whether this token has signed a lineage. */
export function isSignedBy(token: Token, lineage: SignedLineage): boolean {
  return signaturesOf(token, lineage).some((own) =>
    lineage.signatures.some((given) => keyMatches(given, hashKey(own))),
  );
}
