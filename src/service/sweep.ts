import { setTimeout as sleep } from "node:timers/promises";
import { expire, lifetimeOf } from "../discovery/expiry.ts";
import { tokenStates } from "../discovery/token.ts";
import { audited, firstIdAt, theService } from "../fleet/audit.ts";
import { inBatches } from "./in-batches.ts";
import type { Registry } from "./registry.ts";

const auditBatch = 500;
const auditRest = 20;

/** Expires what is due, and drops or shrinks old tombstones, and drops old audit events. It is in no hurry, and requests run between its batches. */
export async function sweep(registry: Registry, signal?: AbortSignal): Promise<void> {
  const { now, policy } = registry.moment();
  for (const state of tokenStates) {
    const lifetime = lifetimeOf(state, policy);
    if (lifetime === undefined) continue;
    await inBatches(
      (limit) => registry.store.findIdle(state, now - lifetime, limit),
      (name) =>
        registry.apply(name, (token, moment) => {
          if (!token) return { result: undefined };
          const outcome = expire(token, registry.watchers.count(name) > 0, moment);
          return token.tombstone
            ? outcome
            : audited(outcome, token, "expired", theService, moment.now);
        }),
      { restFactor: 4, signal },
    );
  }
  if (!policy.keepAudit) return;
  const oldest = firstIdAt(now - policy.keepAudit);
  while (!signal?.aborted && (await registry.store.audit.drop(oldest, auditBatch)) === auditBatch)
    await sleep(auditRest);
}
