import { setImmediate as nextTurn } from "node:timers/promises";
import { hasHadCluster } from "../discovery/expiry.ts";
import type { Moment } from "../discovery/policy.ts";
import { type Author, auditEvent, auditOf } from "../fleet/audit.ts";
import type { Records } from "../fleet/records.ts";
import { mayHaveLiveAgents } from "../fleet/room.ts";
import type { StrangerFilter } from "../fleet/stranger-store.ts";
import { isMonitored, strangerBytes } from "../fleet/strangers.ts";
import { batchBytes } from "../store/sql.ts";
import type { Registry } from "./registry.ts";

/** Which of the strangers' tokens to delete. */
export interface Purge extends StrangerFilter {
  dryRun?: boolean | undefined;
  /** Also those that are in use or monitored. */
  force?: boolean | undefined;
  /** So that no token goes that a dry run did not count. */
  madeBy?: number | undefined;
  cursor?: string | undefined;
}

/** What one request has deleted, or would, and where the next goes on. */
export interface Purged {
  tokens: number;
  bytes: number;
  clusters: number;
  spared: number;
  next: string | null;
}

const batchSize = 100;
const longestPurge = 2000;

/** The ids of strangers' tokens after one, in batches that are light enough to be read at once. */
export async function* strangerBatches(
  { store }: Registry,
  filter: StrangerFilter,
  start = "",
): AsyncGenerator<string[]> {
  for (let after: string | undefined = start; after !== undefined; await nextTurn()) {
    const found = await store.strangers.findAfter(filter, after, batchSize);
    let room = batchBytes;
    const ids: string[] = [];
    for (const { id, bytes } of found) {
      if (room > 0) ids.push(id);
      room -= bytes;
    }
    if (ids.length > 0) yield ids;
    after = ids.at(-1);
  }
}

/** Whether a token has live agents, or a node that waits on it here. */
export function isInUse({ watchers }: Registry, records: Records, moment: Moment): boolean {
  return watchers.count(records.token.id) > 0 || mayHaveLiveAgents(records, moment);
}

/** Deletes strangers' tokens for about two seconds. An event for each would fill the disk that this is to empty, so only clusters get their own. */
export async function purge(registry: Registry, order: Purge, author: Author): Promise<Purged> {
  const { dryRun, force, madeBy = Number.POSITIVE_INFINITY, cursor, ...filter } = order;
  const deadline = performance.now() + longestPurge;
  const purged: Purged = { tokens: 0, bytes: 0, clusters: 0, spared: 0, next: null };
  const isMeant = (records: Records | undefined): records is Records =>
    records?.tags.stranger !== undefined && records.token.createdAt <= madeBy;
  // Deleting a monitored cluster that is down would end its alert.
  const goes = (records: Records, moment: Moment): boolean =>
    force === true || !(isMonitored(records.tags) || isInUse(registry, records, moment));
  const described = Object.entries({ ...filter, force }).flatMap(([name, value]) =>
    value ? `${name} ${value}` : [],
  );
  const detail = `strangers' tokens, in bulk: ${described.join(", ") || "all"}`;

  async function purgeOne(id: string): Promise<void> {
    const found = await registry.store.get(id);
    if (!isMeant(found)) return;
    const isFirst = purged.tokens === 0;
    const isGone = dryRun
      ? goes(found, registry.moment())
      : (
          await registry.apply(id, (records, moment) => {
            if (!isMeant(records) || !goes(records, moment)) return { result: false };
            const audit = [
              ...(isFirst ? [auditEvent("deleted", { tags: {} }, detail, author, moment.now)] : []),
              ...(hasHadCluster(records.token)
                ? auditOf({ token: null }, records, "deleted", author, moment.now)
                : []),
            ];
            return { result: true, token: null, audit };
          })
        ).result;
    if (!isGone) return void purged.spared++;
    purged.tokens++;
    purged.bytes += strangerBytes(found);
    purged.clusters += Number(hasHadCluster(found.token));
  }

  for await (const ids of strangerBatches(registry, filter, cursor)) {
    // The first to go carries the order's event.
    const rest = [...ids];
    while (purged.tokens === 0 && rest.length > 0) await purgeOne(rest.shift() ?? "");
    await Promise.all(rest.map(purgeOne));
    if (performance.now() > deadline) return { ...purged, next: ids.at(-1) ?? null };
  }
  return purged;
}
