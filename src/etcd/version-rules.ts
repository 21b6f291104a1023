import type { DataDirReport } from "./data-dir/report.ts";
import type { LiveCluster } from "./live/clusters.ts";
import { namesOf } from "./member.ts";
import { isAtLeast, minorNumber, minorOf, oldestOf } from "./version.ts";

// Which version of etcd may join a cluster, start on a dir, or be defragmented while it runs.

/** The first patch of 3.5 that puts right the member list in its db, which 3.6 goes by. */
const soundPatch = 26;
const soundVersion = `3.5.${soundPatch}`;

/** How a cluster of 3.5 gets fit for 3.6. A member's entry is rewritten when it starts, and only by those that are patched by then. */
export const stepsBefore36 = `Run etcd ${soundVersion} or a later 3.5 on every member, and when all have it, restart each once more, one at a time. Only then go to 3.6`;

/** Why a cluster whose oldest member has this version is not fit for 3.6. Nothing is said of an unknown patch. */
function whyNotFitFor36(version: string): string | undefined {
  const patch = /^3\.5\.(\d+)/.exec(version)?.[1];
  return Number(patch) < soundPatch
    ? `the cluster runs etcd ${version}, whose db can list promoted members as learners, and etcd 3.6 crashes on that. ${stepsBefore36}`
    : undefined;
}

/** Why a node with this version of etcd may not join a cluster of that. etcd supports one minor step, and itself checks only downwards. */
export function whyVersionCannotJoin(
  version: string | null,
  clusterVersion: string | null,
): string | undefined {
  if (version === null || clusterVersion === null) return undefined;
  const step = minorNumber(version) - minorNumber(clusterVersion);
  if (step < 0 || step > 1)
    return `this node has etcd ${minorOf(version)} and the cluster ${minorOf(clusterVersion)}, and a member may be only of that version or the next`;
  return step === 1 ? whyNotFitFor36(clusterVersion) : undefined;
}

/** A live cluster's version is its oldest member's. */
function versionOf({ nodes }: LiveCluster): string | null {
  return oldestOf(nodes.map(({ version }) => version)) ?? null;
}

/** The same for a live cluster. */
export function whyNotJoin(version: string | null, cluster: LiveCluster): string | undefined {
  return whyVersionCannotJoin(version, versionOf(cluster));
}

/** Why no member of a live cluster may go to the next minor version yet. */
export function whyNotUpgrade(cluster: LiveCluster): string | undefined {
  return whyNotFitFor36(versionOf(cluster) ?? "");
}

/** Why this version of etcd must not start on a dir. With two false learners 3.6 exits, and with fewer it runs on a wrong member list. */
export function whyVersionCannotStart(
  version: string | null,
  { path, misrecorded = [] }: DataDirReport,
): string | undefined {
  return version !== null && isAtLeast(version, 6) && misrecorded.length > 0
    ? `etcd ${minorOf(version)} must not start on ${path}: 3.5 left its db with an outdated entry for ${namesOf(misrecorded)}, on which 3.6 crashes or gets its members wrong. ${stepsBefore36}`
    : undefined;
}

/** Why this version of etcd cannot replay a dir. A cluster says 3.0 until it has heard from all its members. */
export function whyVersionCannotReplay(
  version: string | null,
  dir: DataDirReport,
): string | undefined {
  if (version !== null && isAtLeast(version, 6) && dir.snapshot?.hasV2Keys)
    return "it holds v2 keys, which etcd refuses from 3.6 on";
  const minor = minorOf(dir.clusterVersion ?? "3.0");
  return (
    whyVersionCannotJoin(version, minor === "3.0" ? null : minor) ??
    whyVersionCannotStart(version, dir)
  );
}

/** Whether a version of etcd is older than the one that wrote some data, and so cannot start on it. */
export function isOlderThanData(version: string | null, dataVersion: string | undefined): boolean {
  return dataVersion !== undefined && !isAtLeast(version, minorNumber(dataVersion));
}

/** By minor version, the first patches whose db outlives a crash while it is defragmented, and a raft snapshot that arrives then. */
const defragmentPatches: Record<number, { crash: number; snapshot: number }> = {
  4: { crash: 4, snapshot: 38 },
  5: { crash: 6, snapshot: 23 },
  6: { crash: 0, snapshot: 5 },
};

/** Whether a running member can be defragmented safely. Of one or two voters none can fall behind and be sent a snapshot. */
export function mayDefragmentLive(version: string, voters: number): boolean {
  const patches = defragmentPatches[minorNumber(version)];
  const patch = Number.parseInt(version.split(".")[2] ?? "", 10);
  return !patches || patch >= (voters < 3 ? patches.crash : patches.snapshot);
}
