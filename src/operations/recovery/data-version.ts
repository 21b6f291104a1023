import type { TokenView } from "../../api/token-view.ts";
import { isAtLeast, minorNumber, minorOf, oldestOf } from "../../etcd/version.ts";

// A snapshot's name does not tell which etcd wrote it, and no older etcd starts on it.

/** Whether one version of etcd is older than the one that wrote some data. */
export function isOlderThanData(version: string | null, dataVersion: string | undefined): boolean {
  return dataVersion !== undefined && !isAtLeast(version, minorNumber(dataVersion));
}

/** What a founder reports when the data does not start for that reason. `neededVersion` reads it back. */
export function describeTooOld(version: string, dataVersion: string): string {
  return `the data needs etcd ${minorOf(dataVersion)}, and this node has ${minorOf(version)}`;
}

/** The version that the token's last recovery found a snapshot to need. */
export function neededVersion({ recovery }: TokenView, name: string): string | undefined {
  if (recovery?.snapshot !== name) return undefined;
  return /the data needs etcd (\d+\.\d+)/.exec(recovery.failure ?? "")?.[1];
}

/** The version of the token's cluster as last reported, which is that of its oldest member. */
export function lastClusterVersion({ health }: TokenView): string | undefined {
  return oldestOf((health?.members ?? []).flatMap(({ version }) => version ?? []));
}
