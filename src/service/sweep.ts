import { setTimeout as sleep } from "node:timers/promises";
import { factsOf, startOver } from "../cluster/cluster.ts";
import { expire, lifetimeOf } from "../discovery/expiry.ts";
import type { Moment } from "../discovery/policy.ts";
import { tokenStates } from "../discovery/states.ts";
import { auditOf, firstIdAt, theService } from "../fleet/audit.ts";
import type { Changes, Records } from "../fleet/records.ts";
import { sweepCrowded } from "../fleet/room.ts";
import { inBatches } from "./in-batches.ts";
import { strangerBatches } from "./purge.ts";
import type { Registry } from "./registry.ts";

const auditBatch = 500;
const batchRest = 20;

function sweepOne(records: Records, hasWaiters: boolean, moment: Moment): Changes {
  const { token, cluster, tags } = records;
  const isInUse = hasWaiters || factsOf(cluster, moment.now).isLive;
  const swept = expire(token, { isNamed: tags.name !== undefined, isInUse }, moment);
  if (token.tombstone)
    return { token: swept.token, cluster: swept.forgetsNodes ? startOver(cluster) : cluster };
  return { token: swept.token, audit: auditOf(swept, records, "expired", theService, moment.now) };
}

/** Takes from strangers what their pins and tombstones would keep, if their room is crowded. */
async function relieveRoom(registry: Registry, signal?: AbortSignal): Promise<void> {
  if (!registry.room.isCrowded) return;
  const { now, policy } = registry.moment();
  const relieve = (id: string): Promise<unknown> =>
    registry.apply(id, (records, moment) => {
      if (!records || registry.watchers.count(id) > 0) return {};
      const changes = sweepCrowded(records, moment);
      const kind = changes.token ? "unpinned" : "deleted";
      const audit = records.token.tombstone
        ? []
        : auditOf(changes, records, kind, theService, moment.now);
      return { ...changes, audit, needsNoRoom: true };
    });
  for await (const ids of strangerBatches(registry, { sweptBy: now - policy.minAge })) {
    if (signal?.aborted) return;
    await Promise.all(ids.map(relieve));
    await sleep(batchRest);
  }
}

/** Expires what is due, and drops or shrinks old tombstones, and drops old audit events. It is in no hurry, and requests run between its batches. */
export async function sweep(registry: Registry, signal?: AbortSignal): Promise<void> {
  const { now, policy } = registry.moment();
  for (const state of tokenStates) {
    const lifetime = lifetimeOf(state, policy);
    if (lifetime === undefined) continue;
    await inBatches(
      (limit) => registry.store.findIdle(state, now - lifetime, limit),
      (id) =>
        registry.apply(id, (records, moment) =>
          records
            ? { ...sweepOne(records, registry.watchers.count(id) > 0, moment), needsNoRoom: true }
            : {},
        ),
      { restFactor: 4, signal },
    );
  }
  await relieveRoom(registry, signal);
  if (!policy.keepAudit) return;
  const oldest = firstIdAt(now - policy.keepAudit);
  while (!signal?.aborted && (await registry.store.audit.drop(oldest, auditBatch)) === auditBatch)
    await sleep(batchRest);
}
