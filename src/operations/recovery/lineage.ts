import type { TokenView } from "../../api/token-view.ts";
import { recoveredLives } from "../../cluster/recovery/recovery.ts";
import { relateLife, tokenHalf } from "../../discovery/life-id.ts";
import {
  furthestFirst,
  isSameOwner,
  type Label,
  labelOf,
  latestFirst,
  ownerOf,
  type SnapshotOwner,
} from "../../snapshots/label.ts";

/**
 * How data stands to a token's cluster.
 *
 * - A number: so many recoveries ago its cluster was the token's.
 * - `unrelated`: it is another token's, or a reset or rotation gave it up.
 * - `untraced`: it may be the token's, and of any age. A service that was restored from a backup knows no later life.
 */
export type Descent = number | "unrelated" | "untraced";

type Life = Pick<TokenView["lineage"][number], "clusterId" | "life" | "lifeId">;

const asOwners = (lives: readonly Life[]): SnapshotOwner[] =>
  lives.flatMap(({ clusterId, life, lifeId }) =>
    clusterId ? ownerOf(clusterId, life, lifeId) : [],
  );

/** The token's cluster, and those that it was recovered from, the latest first. */
export function ownersOf(view: TokenView): SnapshotOwner[] {
  const { clusterId, clusterLife, clusterLifeId, lineage } = view;
  return asOwners([
    { clusterId, life: clusterLife, lifeId: clusterLifeId },
    ...recoveredLives(lineage),
  ]);
}

/** Whether a life has gone back to older data, so that its snapshots and dirs may hold what was undone. */
export function hasGoneBack(
  view: TokenView | undefined,
  owner: SnapshotOwner | undefined,
): boolean {
  return view?.forkedLifeIds?.some((id) => id === owner?.lifeId) ?? false;
}

/** Sorts an owner's snapshots, the newest first. Where it has gone back to older data, what was undone can be furthest in the log, and only dates tell. */
export function inOrder<Snapshot extends Label>(
  snapshots: readonly Snapshot[],
  view: TokenView | undefined,
): Snapshot[] {
  const isForked = snapshots.some((snapshot) => hasGoneBack(view, snapshot));
  return snapshots.toSorted(isForked ? latestFirst : furthestFirst);
}

/** Traces data by the lives that `fits` accepts. Nothing if the token has had no such life. */
function traceBy(view: TokenView, fits: (owner: SnapshotOwner) => boolean): Descent | undefined {
  const age = ownersOf(view).findIndex(fits);
  const isGivenUp = asOwners(view.lineage.slice(recoveredLives(view.lineage).length)).some(fits);
  if (age === -1) return isGivenUp ? "unrelated" : undefined;
  return isGivenUp ? "untraced" : age;
}

function traceOwner(view: TokenView, owner: SnapshotOwner): Descent | undefined {
  const isAdopted =
    owner.clusterId === view.clusterId && view.adoptedLifeIds.includes(owner.lifeId);
  return traceBy(view, (each) => isSameOwner(each, owner)) ?? (isAdopted ? 0 : undefined);
}

/** A dir is at an agent of this token, so nothing but the lineage rules it out. */
export function traceDir(view: TokenView, clusterId: string, lifeId: string | undefined): Descent {
  if (lifeId === undefined)
    return traceBy(view, (owner) => owner.clusterId === clusterId) ?? "untraced";
  if (clusterId === view.clusterId && relateLife({ life: 0, lifeId }, view) === "current") return 0;
  return traceOwner(view, { clusterId, lifeId }) ?? "untraced";
}

/** A store may be shared, so a snapshot is another's if its name says so. */
export function traceSnapshot(view: TokenView, name: string): Descent {
  const label = labelOf(name);
  if (!label) return "untraced";
  // An adopted cluster had another token before. A life that has only a number tells no token.
  const mayBeOwn =
    tokenHalf(label.lifeId) === tokenHalf(view.clusterLifeId ?? "") ||
    (label.clusterId === view.clusterId && (view.isAdopted || label.lifeId.startsWith("life")));
  return traceOwner(view, label) ?? (mayBeOwn ? "untraced" : "unrelated");
}
