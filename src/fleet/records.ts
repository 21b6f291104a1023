import { type Cluster, noCluster, type TokenAndCluster } from "../cluster/cluster.ts";
import { requireLive, requireToken, type Token } from "../discovery/token.ts";
import type { AuditEvent } from "./audit-event.ts";
import type { Tags } from "./tags.ts";

/** All that is stored under a token's id. */
export interface Records extends TokenAndCluster {
  tags: Tags;
}

/** What a rule wants stored, in one transaction. A record that it leaves out stays as it is. */
export interface Changes {
  /** `null` deletes all three. */
  token?: Token | null;
  cluster?: Cluster;
  tags?: Tags;
  /** A new token, by rotation. */
  successor?: Records;
  audit?: AuditEvent[];
}

/** The records after some changes: `null` if they are deleted, and the same object if none differs. */
export function recordsAfter(
  before: Records | undefined,
  changes: Changes,
): Records | null | undefined {
  const { token = before?.token, tags = before?.tags } = changes;
  const { cluster = before?.cluster ?? noCluster } = changes;
  if (token === null) return null;
  if (!token || !tags) return undefined;
  const isSame = token === before?.token && cluster === before.cluster && tags === before.tags;
  return isSame ? before : { token, cluster, tags };
}

/** The records, unless their token is unknown or a tombstone. */
export function whileLive(records: Records | undefined): Records {
  requireLive(records?.token);
  return requireToken(records);
}
