import { TokenClient } from "../../api/token-client.ts";
import { type CertificateEnd, heartbeatInterval } from "../../cluster/agents/agent.ts";
import type { SharedSettings } from "../../cluster/agents/shared-settings.ts";
import type { Access } from "../../etcd/live/access.ts";
import type { Peer } from "../../etcd/peer.ts";

/** Where a node's snapshots go. */
export interface SnapshotSettings {
  location: string;
  /** It is the folder beside the data dir, which no other node uses. */
  isDefault: boolean;
  /** In milliseconds. */
  every: number;
  /** `--snapshot-keep`, if it was given. */
  keep: number | undefined;
}

/** The node that an agent looks after. */
export interface NodeSettings extends Peer {
  /** The token's URL, as typed. */
  url: string;
  clientUrls: string[];
  /** The port that its etcd opens for `/metrics`, as others reach it. */
  metricsUrl?: string | undefined;
  zone?: string | undefined;
  /** Muster's own version. */
  agentVersion?: string;
  dataDir: string;
  walDir: string | undefined;
  /** How long a member must be dead before it is replaced, in milliseconds. */
  deadAfter: number;
  onStale: "refuse" | "archive";
  access: Access;
  /** For the service, which etcd's own `--auto-tls` says nothing about. */
  serviceAccess: Access;
  /** The etcd program's version; null if it prints none. */
  version: string | null;
  /** The size at which its db takes no more writes; 0 if there is none. */
  dbQuota: number;
  /** `--keep-history`, in milliseconds, if it was given. */
  keepHistory?: number | undefined;
  /** Its etcd has been given a rule of its own for compacting. */
  compactsItself?: boolean;
  certificate: CertificateEnd | undefined;
  /** Its certificates that do not name its addresses, each in a sentence. */
  misnamed: readonly string[];
  snapshots?: SnapshotSettings | undefined;
  shared?: SharedSettings | undefined;
  /** The secrets that it holds, the newest first. */
  heldSecretIds: readonly string[];
  /** The oldest of them that its etcd lets in. None, while that serves in plain text. */
  secretId: string | undefined;
  /** Other machines reach it without a certificate, and nobody has asked for that. */
  isOpenByDefault: boolean;
}

/** Every interval, in milliseconds. They scale with `--dead-after`. */
export interface Timing {
  /** Between heartbeats, while nothing is happening. */
  tick: number;
  /** Between turns, while something is. */
  busyTick: number;
  request: number;
  /** Longer than any one request, so that a change ends before its lease does. */
  lease: number;
}

function clamp(value: number, least: number, most: number): number {
  return Math.round(Math.min(Math.max(value, least), most));
}

/** The intervals for a `--dead-after`. */
export function timingOf(deadAfter: number): Timing {
  const tick = heartbeatInterval(deadAfter);
  const request = clamp(deadAfter / 3, 1000, 5000);
  return {
    tick,
    busyTick: Math.min(tick, 1000),
    request,
    lease: clamp(deadAfter / 5, 3 * request, 60_000),
  };
}

/** A client of the node's token. */
export function tokenClientOf({ url, serviceAccess }: NodeSettings): TokenClient {
  return new TokenClient(url, serviceAccess, { timeout: serviceAccess.timeout });
}
