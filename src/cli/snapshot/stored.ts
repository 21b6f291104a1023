import { existsSync } from "node:fs";
import type { TokenClient } from "../../api/token-client.ts";
import type { TokenView } from "../../api/token-view.ts";
import { inOrder, ownersOf } from "../../operations/recovery/lineage.ts";
import type { Holder } from "../../operations/recovery/sources.ts";
import { allOwnedBy, type StoredSnapshot } from "../../snapshots/label.ts";
import { bucketOf } from "../../snapshots/location.ts";
import { withStore } from "../../snapshots/with-store.ts";
import { tell } from "../output.ts";
import { askHoldings } from "../remote/ask-agents.ts";

/** The snapshots in a store, as seen from here. */
export function listFromHere(location: string): Promise<StoredSnapshot[]> {
  if (!bucketOf(location) && !existsSync(location))
    throw new Error(`the folder ${location} does not exist`);
  return withStore(location, (store) => store.list());
}

/** The agents and their stores. It warns of those that cannot be listed, and throws if none can. */
export async function askForStores(token: TokenClient, named?: string): Promise<Holder[]> {
  const { holders, faults } = await askHoldings(token, undefined, { named });
  const stores = holders.flatMap(({ store }) => store ?? []);
  const failures = new Set([...stores.flatMap(({ failure }) => failure ?? []), ...faults]);
  if (stores.every(({ failure }) => failure))
    throw new Error(
      [...failures][0] ??
        "no running agent has a store. To look into one from here, give --snapshot-to to this command",
    );
  for (const failure of failures) tell(`warning: ${failure}`);
  return holders;
}

/** Each snapshot that some agent lists, once. */
export function listedBy(holders: readonly Holder[]): StoredSnapshot[] {
  const listed = holders.flatMap(({ store }) => store?.snapshots ?? []);
  return [...new Map(listed.map((each) => [each.name, each])).values()];
}

/** The snapshots of a token's cluster and of those that it was recovered from, the newest first. */
export function ownAmong(stored: readonly StoredSnapshot[], view: TokenView): StoredSnapshot[] {
  return ownersOf(view).flatMap((owner) => inOrder(allOwnedBy(owner, stored), view));
}
