import { createHmac } from "node:crypto";
import { hashKey, keyMatches } from "../../discovery/keys.ts";
import type { SignedLineage } from "../../etcd/data-dir/signed-lineage.ts";
import type { TokenAndCluster } from "../cluster.ts";

// Agents stop a cluster that their token has given up. So a service that was restored from a backup
// believes only its own earlier word on that, which the holder of a URL cannot forge.

type Lineage = Omit<SignedLineage, "signatures">;

/** One for each secret that a backup may have: a token's key can change, and it may have none. */
function signaturesOf({ token, cluster }: TokenAndCluster, lineage: Lineage): string[] {
  const earlier = lineage.earlier.map((each) => [
    ...[each.life, each.lifeId, each.clusterId],
    ...[each.recoveryId ?? null, each.completedAt, each.endedAt],
  ]);
  const text = JSON.stringify([token.id, lineage.life, lineage.lifeId, lineage.clusterId, earlier]);
  return [cluster.lineageKey, token.keyHash].flatMap((key) =>
    key ? createHmac("sha256", key).update(text).digest("base64url") : [],
  );
}

/** What agents keep beside their data. Nothing unless the token's cluster began after its first life. */
export function signLineage(records: TokenAndCluster): SignedLineage | undefined {
  const { id, life, lifeId, founding, ancestors } = records.token;
  if (life === 1 || !founding?.clusterId || founding.life !== undefined) return undefined;
  const earlier = ancestors.flatMap((ancestor) => {
    const { token, life, lifeId, clusterId, recoveryId, completedAt, endedAt } = ancestor;
    return token === id && lifeId
      ? { life, lifeId, clusterId, ...(recoveryId && { recoveryId }), completedAt, endedAt }
      : [];
  });
  const lineage = { life, lifeId, clusterId: founding.clusterId, earlier };
  return { ...lineage, signatures: signaturesOf(records, lineage) };
}

/** Whether this token has signed a lineage. */
export function isSignedBy(records: TokenAndCluster, lineage: SignedLineage): boolean {
  return signaturesOf(records, lineage).some((own) =>
    lineage.signatures.some((given) => keyMatches(given, hashKey(own))),
  );
}
