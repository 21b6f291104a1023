import { setTimeout as sleep } from "node:timers/promises";
import type { Pulse } from "../../cluster/agents/pulse.ts";
import type { Query } from "../sql.ts";
import type { Store } from "../store.ts";

interface Waiting {
  pulse: Pulse;
  resolve(stamp: string | undefined): void;
  reject(error: unknown): void;
}

// A statement costs far more than a row of it, and no agent is in a hurry.
const gatherTime = 20;

/** Up to `$2` tokens with an agent that `needsReview` at the time `$1`. */
export const dueByPulses = `SELECT DISTINCT token AS id FROM muster_pulses
  WHERE fingerprint IS NOT NULL AND CASE WHEN missed_at IS NULL THEN at + late_after <= $1 ELSE at > missed_at END LIMIT $2`;

// The condition is `follows`. Waiting for a locked row could deadlock with a cluster's write.
// A crash may lose a pulse, so this one commit waits for no sync.
const takeAll = `
  WITH taken AS (
    SELECT given.*, stamp FROM set_config('synchronous_commit', 'off', true),
    unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[])
      WITH ORDINALITY AS given (fingerprint, at, mark_index, raft_index, db_size, place),
    LATERAL (
      SELECT stamp FROM muster_pulses AS last JOIN muster_clusters USING (token) WHERE last.fingerprint = given.fingerprint
        AND given.at > last.at AND given.at < least(pulses_until, last.at + dead_after)
        AND given.mark_index >= last.mark_index AND given.raft_index >= last.raft_index
      FOR NO KEY UPDATE OF last SKIP LOCKED
    ) AS free
  )
  UPDATE muster_pulses AS agent
  SET (at, mark_index, raft_index, db_size) = (taken.at, taken.mark_index, taken.raft_index, taken.db_size)
  FROM taken WHERE agent.fingerprint = taken.fingerprint AND agent.fingerprint = ANY ($1)
  RETURNING place::integer, stamp`;

/** Takes pulses, many to a statement. Each is stored before it is answered, so replicas agree. */
export function gatherPulses(send: Query): Store["takePulse"] {
  let waiting: Waiting[] = [];
  let isGathering = false;

  async function store(batch: readonly Waiting[]): Promise<void> {
    const fields = ["fingerprint", "at", "markIndex", "raftIndex", "dbSize"] as const;
    const columns = fields.map((field) => batch.map(({ pulse }) => pulse[field]));
    const rows = await send<{ place: number; stamp: string }>(takeAll, columns);
    const stamps = new Map(rows.map(({ place, stamp }) => [place - 1, stamp]));
    for (const [place, { resolve }] of batch.entries()) resolve(stamps.get(place));
  }

  async function gather(): Promise<void> {
    for (isGathering = true; waiting.length > 0; await sleep(gatherTime)) {
      const batch = waiting;
      waiting = [];
      store(batch).catch((error: unknown) => {
        for (const { reject } of batch) reject(error);
      });
    }
    isGathering = false;
  }

  return (_id, pulse) =>
    new Promise((resolve, reject) => {
      waiting.push({ pulse, resolve, reject });
      if (!isGathering) void gather();
    });
}
