import type { TokenView } from "../../api/token-view.ts";
import {
  isSameOwner,
  type LabelledSnapshot,
  labelOf,
  type SnapshotOwner,
} from "../../snapshots/label.ts";
import { traceSnapshot } from "../recovery/lineage.ts";

/** What is known of the cluster that is to be rewound. Without the service there is no token. */
export interface Identity {
  view: TokenView | undefined;
  owner: SnapshotOwner;
  memberIds: readonly string[];
}

/**
 * The snapshots that may hold a revision, in the order to try them. The first that was taken after it
 * has lost the least history. A name's revision is read before its snapshot, so the last before may hold it too.
 */
export function candidatesFor<Snapshot extends LabelledSnapshot>(
  revision: number,
  own: readonly Snapshot[],
): Snapshot[] {
  const sorted = own.toSorted((a, b) => a.revision - b.revision || a.index - b.index);
  const later = sorted.filter((each) => each.revision >= revision);
  return [...later, ...sorted.filter((each) => each.revision < revision).slice(-1)];
}

/** How a snapshot stands to the cluster, by its name, or where that does not tell by its members. */
export function relateSnapshot(
  { view, owner, memberIds }: Identity,
  name: string,
  savedMemberIds: readonly string[],
): "own" | "earlier" | "foreign" {
  const label = labelOf(name);
  if (label && isSameOwner(label, owner)) return "own";
  const descent = view ? traceSnapshot(view, name) : "untraced";
  if (descent === "unrelated") return "foreign";
  if (descent !== "untraced") return descent === 0 ? "own" : "earlier";
  // Two lives of a token can have the same members, so these do not overrule a name.
  return !label && savedMemberIds.some((id) => memberIds.includes(id)) ? "own" : "foreign";
}
