import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { addressesOf } from "../../api/addresses.ts";
import { ownRecord } from "../../api/token-url.ts";
import type { TokenView } from "../../api/token-view.ts";
import type { HeldDir, Holdings } from "../../cluster/recovery/holdings.ts";
import type { Subject } from "../../cluster/recovery/inquiry.ts";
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
import { parseReference } from "../../snapshots/reference.ts";
import { shortlist } from "../../snapshots/shortlist.ts";
import { short } from "../report/short.ts";
import { atFullSpeed } from "../settings/frugality.ts";
import type { NodeSettings } from "../settings/node.ts";
import { withOwnStore } from "../snapshots/own-store.ts";
import { freeBytesAt, sizesOf } from "./disk.ts";
import { findLeaderSigns, withShortProbes } from "./leader-signs.ts";
import { readNamedSnapshot } from "./named-snapshot.ts";

/** What an agent knows already of where to look. */
export interface HoldingsQuery extends Subject {
  node: NodeSettings;
  view: TokenView;
  clusterId: string | null;
  members: readonly ClusterMember[];
  /** Made since the question came. */
  survey: Survey;
  etcdPath: string;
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
        const revision = Math.max(...cluster.nodes.map((each) => each.revision));
        return { leader: { clusterId: cluster.clusterId, isEmpty: revision <= 1, revision } };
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
    ...{ clusterId: wal.clusterId, term: wal.lastTerm, index: wal.lastIndex, commit: wal.commit },
    ...(await sizesOf(dir)),
    lifeId: ownRecord(dir, url)?.lifeId,
    revision: standing?.revision ?? 0,
    fault: fault && short(fault),
    isCorrupt: standing?.corruptIds.includes(wal.memberId),
  };
  return { dir: held };
}

function inTime<Result>(location: string, work: Promise<Result>): Promise<Result | Error> {
  const late = sleep(listTimeout, new Error(`${location} does not answer`), { ref: false });
  return Promise.race([work.catch((error: Error) => error), late]);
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
  const all = await inTime(location, listing);
  if (all instanceof Error)
    return { location: short(location), snapshots: [], total: 0, failure: short(all.message) };
  const snapshots = shortlist(all, ownersOf(view), limits.listedSnapshots, {
    named,
    mayBeOwn: (name) => traceSnapshot(view, name) !== "unrelated",
  });
  return { location: short(location), snapshots, total: all.length };
}

/** A bare name comes from whoever has the URL, so it counts only if the store lists it. */
async function readNamed(
  { node, named, outside }: HoldingsQuery,
  { store, doubt }: Pick<Holdings, "store" | "doubt">,
): Promise<Pick<Holdings, "named" | "namedFailure">> {
  const listed = store?.snapshots.find(({ name }) => name === named);
  const { location, name } = outside
    ? parseReference(outside)
    : { location: node.snapshots?.location, name: listed?.name };
  if (location === undefined || name === undefined) return {};
  const found = await inTime(location, readNamedSnapshot(node, location, name, !!doubt));
  return found instanceof Error ? { namedFailure: short(found.message) } : { named: found };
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
    ...{ keepsV2Keys: true, canRollBack: true, canVerify: true },
    ...(await readNamed(query, { store, ...signs })),
    ...(!signs.leader && (await readDir(node))),
  };
}
