import { noCluster } from "../cluster/cluster.ts";
import { onceEach } from "../cluster/health/once.ts";
import { weightOf } from "../discovery/bounds.ts";
import type { AuditEvent } from "./audit-event.ts";
import { indexKeysOf } from "./index-keys.ts";
import { eventJson, tagsJson, tokenJson } from "./json.ts";
import type { Records } from "./records.ts";
import type { Stranger, Tags } from "./tags.ts";

const kibibyte = 1024;
/** For a row's other columns, and its places in the indexes. */
const rowBytes = 256;
/** A cluster is charged this from its first heartbeat on, so nothing that it does within it needs more room. */
export const clusterBytes: number = 64 * kibibyte;

/** The stranger at an address. One IPv6 host has a whole /64. */
export function strangerAt(address: string): Stranger {
  if (!address.includes(":")) return { source: address };
  const [head = [], tail = []] = address
    .replace(/\/64$/, "")
    .split("::")
    .map((half) => half.split(":").filter((group) => group !== ""));
  const zeros = Array<string>(Math.max(0, 8 - head.length - tail.length)).fill("0");
  const groups = [...head, ...zeros, ...tail].slice(0, 4);
  return {
    source: `${groups.map((group) => Number.parseInt(group, 16).toString(16)).join(":")}::/64`,
  };
}

/** Whether the fleet's metrics and Prometheus targets cover a token. */
export function isMonitored({ stranger }: Tags): boolean {
  return !stranger || stranger.isMonitored === true;
}

/** Whether a token stands for a cluster under agents, or is between two lives of one. */
export function isUnderAgents({ token, cluster }: Records): boolean {
  return cluster.hadAgents === true && !token.tombstone;
}

function measure(records: Records): number {
  const { token, tags, cluster } = records;
  const idBytes = Buffer.byteLength(token.id);
  const ofCluster =
    cluster === noCluster
      ? 0
      : weightOf(cluster) + (cluster.agents.length + 1) * (rowBytes + idBytes);
  const ofKeys = indexKeysOf(records).reduce(
    (sum, key) => sum + Buffer.byteLength(key) + idBytes + 8,
    0,
  );
  const own = Buffer.byteLength(tokenJson(token)) + Buffer.byteLength(tagsJson(tags));
  const bytes = own + rowBytes + 4 * idBytes + ofCluster + ofKeys;
  return Math.max(
    Math.ceil(bytes / kibibyte) * kibibyte,
    isUnderAgents(records) ? clusterBytes : 0,
  );
}

// What one write stores is what the next has before it.
const measureOnce = onceEach(measure);

/** The bytes of the strangers' room that a token takes: none unless it is a stranger's. */
export function strangerBytes(records: Records | null | undefined): number {
  return records?.tags.stranger ? measureOnce(records) : 0;
}

/** The same for an audit event. */
export function eventBytes(event: AuditEvent): number {
  return event.isStrangers ? Buffer.byteLength(eventJson(event)) + rowBytes : 0;
}
