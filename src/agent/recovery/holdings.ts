import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { addressesOf } from "../../api/addresses.ts";
import { ownRecord } from "../../api/token-url.ts";
import type { TokenView } from "../../api/token-view.ts";
import type { HeldDir, Holdings } from "../../cluster/recovery/holdings.ts";
import { limits } from "../../discovery/limits.ts";
import { whyNotRebuildFrom } from "../../etcd/cluster.ts";
import { readDbStanding } from "../../etcd/data-dir/db/db.ts";
import { inspectDataDir } from "../../etcd/data-dir/inspect.ts";
import { snapDirOf } from "../../etcd/data-dir/layout.ts";
import { isServingAt } from "../../etcd/live/client.ts";
import type { Survey } from "../../etcd/live/clusters.ts";
import { findClusters } from "../../etcd/live/survey.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { findSnapshotTool } from "../../etcd/snapshot-tool.ts";
import { ownersOf, traceSnapshot } from "../../operations/recovery/lineage.ts";
import type { StoredSnapshot } from "../../snapshots/label.ts";
import { shortlist } from "../../snapshots/shortlist.ts";
import { withOwnStore } from "../act/own-store.ts";
import { short } from "../report/short.ts";
import { atFullSpeed } from "../settings/frugality.ts";
import type { NodeSettings } from "../settings/node.ts";
import { freeBytesAt, sizesOf } from "./disk.ts";
import { findLeaderSigns, withShortProbes } from "./leader-signs.ts";

/** What an agent knows already of where to look. */
export interface HoldingsQuery {
  node: NodeSettings;
  view: TokenView;
  clusterId: string | null;
  members: readonly ClusterMember[];
  /** Made since the question came. */
  survey: Survey;
  etcdPath: string;
  /** A snapshot that a person has named. */
  named?: string | undefined;
}

const leaderLooks = 8;
// An etcd that is just stopping or crashing drops connections, as one that turns us away does.
const doubtLooks = 3;
const listTimeout = 15_000;

/** A member goes on naming a lost leader until its election time-out, so only a read through that leader counts at once. */
async function lookForLeader({
  node,
  view,
  clusterId,
  members,
  survey: last,
}: HoldingsQuery): Promise<Pick<Holdings, "leader" | "doubt">> {
  const { access } = withShortProbes(node);
  const addresses = addressesOf(view, members);
  // Lost machines make each look last until its time-out.
  const wereAllAsked = [...addresses.peerUrls, ...addresses.clientUrls].every((url) =>
    last.probes.some((probe) => probe.url === url),
  );
  for (let look = 1; ; look++) {
    const survey = look === 1 && wereAllAsked ? last : await findClusters(addresses, access);
    const { cluster, doubt } = findLeaderSigns(survey, view, clusterId);
    if (cluster) {
      const reads = await Promise.all(cluster.nodes.map(({ url }) => isServingAt(url, access)));
      if (reads.includes(true) || look >= leaderLooks) {
        const isEmpty = cluster.nodes.every(({ revision }) => revision <= 1);
        return { leader: { clusterId: cluster.clusterId, isEmpty } };
      }
    } else if (!doubt || look >= doubtLooks) return { doubt: doubt && short(doubt) };
    await sleep(500);
  }
}

async function readDir({
  url,
  dataDir,
  walDir,
}: NodeSettings): Promise<Pick<Holdings, "dir" | "unreadable">> {
  const dir = await atFullSpeed(() => inspectDataDir(dataDir, walDir));
  const { wal, db } = dir;
  const fault = whyNotRebuildFrom(dir) ?? (db ? undefined : "it has no db");
  if (!wal) return dir.mayHoldData && fault ? { unreadable: short(fault) } : {};
  const standing = await readDbStanding(join(snapDirOf(dir), "db")).catch(() => null);
  const held: HeldDir = {
    ...{ clusterId: wal.clusterId, term: wal.lastTerm, index: wal.lastIndex },
    ...(await sizesOf(dir)),
    lifeId: ownRecord(dir, url)?.lifeId,
    revision: standing?.revision ?? 0,
    fault: fault && short(fault),
    isCorrupt: standing?.corruptIds.includes(wal.memberId),
  };
  return { dir: held };
}

/** Listings that have not ended. One that hangs on a dead mount is not begun again. */
const listings = new Map<string, Promise<StoredSnapshot[]>>();

async function readStore({ node, view, named }: HoldingsQuery): Promise<Holdings["store"]> {
  if (!node.snapshots) return undefined;
  const { location } = node.snapshots;
  const listing =
    listings.get(location) ??
    withOwnStore(location, node.dataDir, (store) => store.list()).finally(() =>
      listings.delete(location),
    );
  listings.set(location, listing);
  const late = sleep(listTimeout, new Error(`${location} does not answer`), { ref: false });
  const all = await Promise.race([listing.catch((error: Error) => error), late]);
  if (all instanceof Error)
    return { location: short(location), snapshots: [], total: 0, failure: short(all.message) };
  const snapshots = shortlist(all, ownersOf(view), limits.listedSnapshots, {
    named,
    mayBeOwn: (name) => traceSnapshot(view, name) !== "unrelated",
  });
  return { location: short(location), snapshots, total: all.length };
}

/** Looks, by this node's own means, at all that a recovery is planned from. It changes nothing. */
export async function readHoldings(query: HoldingsQuery): Promise<Holdings> {
  const { node, etcdPath } = query;
  const [signs, store, tool, freeBytes] = await Promise.all([
    lookForLeader(query),
    readStore(query),
    findSnapshotTool(etcdPath, node.version).catch((error: Error) => error),
    freeBytesAt(node.dataDir),
  ]);
  return {
    ...{ ...signs, store, freeBytes, version: node.version, dbQuota: node.dbQuota },
    ...(tool instanceof Error
      ? { toolFault: short(tool.message), canBump: false }
      : { canBump: tool.canBump }),
    keepsV2Keys: true,
    ...(!signs.leader && (await readDir(node))),
  };
}
