import { inOrder, ownersOf } from "../../operations/recovery/lineage.ts";
import {
  isSameOwner,
  type LabelledSnapshot,
  ownedBy,
  type StoredSnapshot,
} from "../../snapshots/label.ts";
import { withStore } from "../../snapshots/with-store.ts";
import { tell } from "../output.ts";
import { askHoldings } from "../remote/ask-agents.ts";
import type { Target } from "./target.ts";

/** A snapshot, and where it is. */
export interface Placed extends StoredSnapshot {
  location: string;
  /** The node whose agent lists it, if it is not in a store that is read from here. */
  node?: string;
}

/** One of the cluster, or of one that it was recovered from. */
export interface Choice extends Placed, LabelledSnapshot {
  isBeforeRecovery: boolean;
}

/** What the stores that are read from here hold. */
export async function listHere({ stores }: Target): Promise<Placed[]> {
  const found: Placed[] = [];
  for (const location of stores)
    await withStore(location, (store) => store.list()).then(
      (stored) => found.push(...stored.map((each) => ({ ...each, location }))),
      (error: Error) => tell(`warning: ${error.message}`),
    );
  return found;
}

/** What the agents list beyond that. Nothing is lost but advice if they cannot be asked. */
export async function listElsewhere(
  { token, view }: Target,
  here: readonly Placed[],
): Promise<Placed[]> {
  if (!view?.agents.some(({ isLive }) => isLive)) return [];
  const { holders } = await askHoldings(token).catch((error: Error) => {
    tell(`warning: the agents cannot be asked for their snapshots: ${error.message}`);
    return { holders: [] };
  });
  const listed = holders.flatMap(({ name: node, store }) =>
    store ? store.snapshots.map((each) => ({ ...each, location: store.location, node })) : [],
  );
  const names = new Set(here.map(({ name }) => name));
  return listed.filter(({ name }) => !names.has(name) && names.add(name));
}

/** The cluster's own among them, the newest first. */
export function choicesAmong({ view, owner }: Target, placed: readonly Placed[]): Choice[] {
  return (view ? ownersOf(view) : [owner]).flatMap((each) =>
    inOrder(
      placed
        .flatMap((snapshot) => ownedBy(each, [snapshot]).map((own) => ({ ...snapshot, ...own })))
        .map((choice) => ({ ...choice, isBeforeRecovery: !isSameOwner(each, owner) })),
      view,
    ),
  );
}
